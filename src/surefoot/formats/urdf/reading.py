"""What every part of the URDF reader shares: the builder, the report, and numbers."""

import copy
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from surefoot.formats.options import Options
from surefoot.formats.xml_tree import Element, are_numbers, quoted
from surefoot.model.builder import SceneBuilder
from surefoot.model.checks import Floats
from surefoot.model.pose import ORIGIN, Pose, multiply, turn_about

VAST = 1e12  # exporters write 1e16 or the largest float for "no limit"

_OPTIONAL_VARIABLE = re.compile(r"\$\(optenv\s++(\w++)([^()$]*+)\)", re.ASCII)
_STRAY_ENDING = re.compile(r"([-+]?\d*+\.\d++)[.f]")  # of a sentence, or of a C literal


class Reading:
    def __init__(self, robot: Element, builder: SceneBuilder, options: Options) -> None:
        self.robot, self.builder, self.options = robot, builder, options
        self.note = builder.parts.note
        self._is_strict = options.strict
        builder.parts.report += robot.remarks

    def lenient(self) -> "Reading":
        """For what is only drawn, whose repairs `strict` has no reason to refuse."""
        twin = copy.copy(self)
        twin._is_strict = False
        return twin

    def repair(self, element: Element, subject: str, fault: str, remedy: str) -> None:
        """Every repair comes through here, so that `strict` misses none."""
        if self._is_strict:
            raise element.error(f"{fault}. Without strict=True, {remedy}")
        self.note("repaired", subject, f"{fault}, so {remedy}")

    def numbers(
        self, element: Element, attribute: str, count: int, default: Sequence[float] | None = None
    ) -> Floats:
        self._mend(element, attribute, count)
        values = element.numbers(attribute, count, default)
        if np.abs(values).max() > VAST:
            text = quoted(element.text(attribute))
            raise element.error(f"{attribute}={text} is beyond the limit of ±{VAST:g}")
        return values

    def number(self, element: Element, attribute: str, default: float | None = None) -> float:
        return float(self.numbers(element, attribute, 1, None if default is None else [default])[0])

    def bound(self, element: Element, attribute: str, default: float = math.inf) -> float:
        """A limit, which is infinite if it is vast."""
        self._mend(element, attribute, 1)
        value = element.bound(attribute, default)
        return value if abs(value) < VAST else math.copysign(math.inf, value)

    def origin(self, element: Element | None) -> Pose:
        if element is None or (origin := element.optional("origin")) is None:
            return Pose()
        # Roll, pitch and yaw turn about the fixed x, y and z axes, in that order.
        roll, pitch, yaw = map(turn_about, np.eye(3), self.numbers(origin, "rpy", 3, ORIGIN))
        return Pose(self.numbers(origin, "xyz", 3, ORIGIN), multiply(yaw, multiply(pitch, roll)))

    def _mend(self, element: Element, attribute: str, count: int) -> None:
        """Respell numbers that are malformed but can mean only one thing."""
        text = element.attributes.get(attribute)
        if text is None or are_numbers(text.split(), count):
            return
        words = _respelled(text, count)
        # Whichever of several equal numbers is the spare one, the rest are the same.
        if len(set(words)) == 1 and (attribute == "scale" or len(words) > count > 1):
            words = words[:1] * count
        if are_numbers(words, count):
            element.attributes[attribute] = mended = " ".join(words)
            fault = f"{attribute}={quoted(text)} is not what URDF allows"
            subject = f"<{element.tag}> on line {element.line}"
            self.repair(element, subject, fault, f"it is read as {quoted(mended)}")

    def report_unread(self) -> None:
        self.robot.text("version", "")
        for material in self.robot.all("material"):
            material.skip()
        lines = defaultdict(list)
        for what, line in self.robot.unread():
            lines[what].append(line)
        for what, (first, *others) in lines.items():
            more = f" and {len(others)} more" if others else ""
            self.note("ignored", what, f"has no effect (line {first}{more})")


def _respelled(text: str, count: int) -> list[str]:
    text = _OPTIONAL_VARIABLE.sub(lambda found: os.environ.get(found[1], found[2]), text)
    text = text.replace("\N{MINUS SIGN}", "-")
    # Commas separate only if they alone give every number. Any other may be a decimal comma.
    words = text.split(",") if count > 1 and text.count(",") == count - 1 else text.split()
    stripped = (word.strip() for word in words)
    return [found[1] if (found := _STRAY_ENDING.fullmatch(word)) else word for word in stripped]
