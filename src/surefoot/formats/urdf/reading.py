"""What every part of the URDF reader shares: the builder, the report, and numbers."""

import copy
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.formats.messages import and_more
from surefoot.formats.options import Options
from surefoot.formats.xml.tree import Element, as_numbers, quoted
from surefoot.geometry.pose import ORIGIN, Pose, from_euler
from surefoot.model.builder.scene import SceneBuilder
from surefoot.model.report import ReportEntry

VAST = 1e12  # exporters write 1e16 or the largest float for "no limit"
NEWEST_VERSION = (1, 2)
XACRO_ADVICE = "to expand it, which can run code, name the file *.xacro or pass xacro_args={}"

_VERSION = re.compile(r"\s*(\d{1,9})\.(\d{1,9})\s*", re.ASCII)
_OPTIONAL_VARIABLE = re.compile(r"\$\(optenv\s++(\w++)([^()$]*+)\)", re.ASCII)
_STRAY_ENDING = re.compile(r"^([-+]?\d*+\.\d++)[.f]$")  # of a sentence, or of a C literal


class Reading:
    def __init__(self, robot: Element, builder: SceneBuilder, options: Options) -> None:
        self.robot, self.builder, self.options = robot, builder, options
        self.note = builder.parts.note
        self._for_visuals = False
        found = _VERSION.fullmatch(robot.text("version", ""))
        self.version = (int(found[1]), int(found[2])) if found else (1, 0)
        if self.version > NEWEST_VERSION:
            self.unsupported(robot, "whatever URDF has added since version 1.2")

    def lenient(self) -> "Reading":
        """A copy for reading visuals, whose repairs neither warn nor are refused by `strict`."""
        twin = copy.copy(self)
        twin._for_visuals = True
        return twin

    def repair(
        self, element: Element, subject: str, fault: str, remedy: str, *, cosmetic: bool = False
    ) -> None:
        """Every repair comes through here, so that `strict` misses none."""
        if self.options.strict and not self._for_visuals:
            raise element.error(f"{fault}. Without strict=True, {remedy}")
        entry = ReportEntry(
            "repaired", subject, f"{fault}, so {remedy}", cosmetic or self._for_visuals
        )
        self.builder.parts.report.append(entry)

    def unsupported(self, element: Element, what: str) -> None:
        """Refuse a force or a part that is not simulated, or report it if it may be skipped."""
        if self.options.unsupported != "skip":
            raise element.error(f'{what} is not simulated; unsupported="skip" loads without it')
        self.note("ignored", located(element), f"{what} is not simulated")

    def numbers(
        self, element: Element, attribute: str, count: int, default: Sequence[float] | None = None
    ) -> Floats:
        if default is not None and attribute not in element.attributes:
            return np.array(default, np.float64)
        values = self._parse(element, attribute, count)
        if np.abs(values).max() > VAST:
            rule = f"is beyond the limit of ±{VAST:g}"
            rule = rule if np.isfinite(values).all() else "must be finite"
            raise element.error(f"{attribute}={quoted(element.text(attribute))} {rule}")
        return values

    def number(self, element: Element, attribute: str, default: float | None = None) -> float:
        return float(self.numbers(element, attribute, 1, None if default is None else [default])[0])

    def bound(self, element: Element, attribute: str, default: float = math.inf) -> float:
        """Read a limit. One beyond `VAST` is infinite."""
        if attribute not in element.attributes:
            return default
        value = float(self._parse(element, attribute, 1)[0])
        return value if abs(value) < VAST else math.copysign(math.inf, value)

    def origin(self, element: Element | None) -> Pose:
        if element is None or (origin := element.optional("origin")) is None:
            return Pose()
        return Pose(self.numbers(origin, "xyz", 3, ORIGIN), self._rotation(origin))

    def _rotation(self, origin: Element) -> Floats:
        has_quaternion, has_angles = (name in origin.attributes for name in ("quat_xyzw", "rpy"))
        if has_quaternion and has_angles and self.version >= (1, 1):
            raise origin.error("has both rpy and quat_xyzw; give one")
        if has_angles or not has_quaternion:
            # Roll, pitch and yaw turn about the fixed x, y and z axes, in that order.
            return from_euler(self.numbers(origin, "rpy", 3, ORIGIN), "XYZ")
        if self.version < (1, 1):
            fault = 'quat_xyzw needs <robot version="1.1">, and ROS ignores it here'
            self.repair(origin, located(origin), fault, "it is read as in that version")
        with origin.in_errors():
            return checks.unit("quat_xyzw", np.roll(self.numbers(origin, "quat_xyzw", 4), 1), 4)

    def _parse(self, element: Element, attribute: str, count: int) -> Floats:
        """Numbers that are malformed, but can mean only one thing, are repaired."""
        text = element.text(attribute)
        if len(values := as_numbers(text.split()) or []) != count:
            words = _repaired_words(attribute, text, count)
            if len(values := as_numbers(words) or []) != count:
                raise element.error(f"{attribute}={quoted(text)} must be {_wanted(text, count)}")
            element.attributes[attribute] = mended = " ".join(words)
            fault = f"{attribute}={quoted(text)} is not what URDF allows"
            remedy = f"it is read as {quoted(mended)}"
            self.repair(element, located(element), fault, remedy, cosmetic=True)
        return np.array(values)

    def read_mujoco_options(self) -> None:
        """Read the time step and gravity of a `<mujoco>` element, since URDF has neither."""
        for option in (x for mujoco in self.robot.all("mujoco") for x in mujoco.all("option")):
            self.builder.gravity = self.numbers(option, "gravity", 3, list(self.builder.gravity))
            if "timestep" in option.attributes:
                self.builder.parts.timestep = timestep = self.number(option, "timestep")
                if timestep <= 0:
                    raise option.error(f"timestep must be positive, not {timestep:g}")

    def report_unread(self) -> None:
        for material in self.robot.all("material"):
            material.skip()
        lines = defaultdict(list)
        for gazebo in self.robot.all("gazebo"):
            for each in gazebo.children or [gazebo]:
                lines[f"Gazebo's {_start_tag(each)}"].append(each.line)
            gazebo.skip()
        for what, line in self.robot.unread():
            lines[what].append(line)
        for what, (first, *others) in lines.items():
            self.note("ignored", what, f"has no effect (line {first}{and_more(others)})")


def _wanted(text: str, count: int) -> str:
    wanted = "a number" if count == 1 else f"{count} numbers with spaces between"
    if "$" in text:
        return f"{wanted}, and is xacro; {XACRO_ADVICE}"
    hint = "; a comma is ambiguous, so write decimals with a point and no grouping"
    return wanted + hint * ("," in text)


def located(element: Element) -> str:
    """An element's tag and line, as the subject of an entry in the report."""
    return f"<{element.tag}> on line {element.line}"


def _start_tag(element: Element) -> str:
    """An element's start tag and its text, for the report."""
    attributes = "".join(f" {name}={quoted(text)}" for name, text in element.attributes.items())
    text = element.content.strip()
    return f"<{element.tag}{attributes}>" + (f" {quoted(text)}" if text else "")


def _repaired_words(attribute: str, text: str, count: int) -> list[str]:
    """Split malformed numbers into words, mending the slips that can mean only one thing."""
    text = _OPTIONAL_VARIABLE.sub(lambda found: os.environ.get(found[1], found[2]), text)
    text = text.replace("\N{MINUS SIGN}", "-")
    # Commas separate only if they alone give every number. Any other may be a decimal comma.
    words = text.split(",") if count > 1 and text.count(",") == count - 1 else text.split()
    words = [_STRAY_ENDING.sub(r"\1", word.strip()) for word in words]
    # Whichever of several equal numbers is the spare one, the rest are the same.
    if len(set(words)) == 1 and (attribute == "scale" or len(words) > count > 1):
        return words[:1] * count
    return words
