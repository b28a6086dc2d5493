"""Couple each `<mimic>` joint to the one that it follows, so that limits and defaults agree."""

from collections import defaultdict
from dataclasses import replace
from math import inf
from typing import NamedTuple

from surefoot.formats.urdf.reading import VAST, Reading
from surefoot.formats.xml.tree import Element

_ROUNDING = 1e-3  # of a range: files give limits and multipliers to about four digits


class _Mimic(NamedTuple):
    """position = offset + multiplier × driver. A driver of None is a fixed joint, and so is 0."""

    element: Element
    driver: str | None
    offset: float
    multiplier: float


def couple_mimics(reading: Reading, moving: dict[str, Element], fixed: set[str]) -> set[str]:
    """Returns the joints that follow another."""
    mimics = {}
    for name, joint in moving.items():
        element = joint.optional("mimic")
        if element and (mimic := _read(reading, element, name, moving, fixed)):
            mimics[name] = mimic
    families: dict[str | None, dict[str, _Mimic]] = defaultdict(dict)
    for name, mimic in _through_chains(mimics).items():
        families[mimic.driver][name] = mimic
    for driver, family in families.items():
        _reconcile(reading, driver, family)
    for name, (element, driver, offset, multiplier) in mimics.items():
        with element.in_errors():
            reading.builder.add_coupling(name, driver, (offset, multiplier if driver else 0.0))
    return set(mimics)


def _read(
    reading: Reading, mimic: Element, name: str, moving: dict[str, Element], fixed: set[str]
) -> _Mimic | None:
    driver, subject = mimic.text("joint"), f"joint {name!r}"
    offset, multiplier = reading.number(mimic, "offset", 0), reading.number(mimic, "multiplier", 1)
    if mimic.owner.text("type") in ("planar", "spherical"):
        raise mimic.error("only a joint with one axis can mimic")
    if driver in moving and driver != name:
        return _Mimic(mimic, driver, offset, multiplier)
    if driver in fixed and driver != name:
        reading.note(
            "assumed", subject, f"mimics the fixed joint {driver!r}, so it stays at {offset:g}"
        )
        return _Mimic(mimic, None, offset, 0.0)
    if driver == name:
        fault = "it mimics itself"
    elif any(joint.text("name", "") == driver for joint in reading.robot.all("joint")):
        raise mimic.error(f"joint {driver!r} has more than one axis, and cannot be mimicked")
    else:
        fault = f"it mimics {driver!r}, but there is no such joint"
    reading.repair(mimic, subject, fault, "it moves on its own and has an actuator")
    return None


def _through_chains(mimics: dict[str, _Mimic]) -> dict[str, _Mimic]:
    """Each mimic joint in terms of the joint at the head of its chain."""
    direct: dict[str, _Mimic] = {}
    for first in mimics:
        chain: dict[str, _Mimic] = {}
        name: str | None = first
        while name is not None and name in mimics and name not in direct:
            if name in chain:
                cycle = [*list(chain)[list(chain).index(name) :], name]
                raise mimics[name].element.error(f"the mimics form a cycle: {' -> '.join(cycle)}")
            chain[name], name = mimics[name], mimics[name].driver
        for name, mimic in reversed(chain.items()):
            if mimic.driver is not None and (above := direct.get(mimic.driver)):
                offset = mimic.offset + mimic.multiplier * above.offset
                mimic = _Mimic(
                    mimic.element, above.driver, offset, mimic.multiplier * above.multiplier
                )
            if max(abs(mimic.offset), abs(mimic.multiplier)) > VAST:
                raise mimic.element.error(f"its chain of mimics multiplies to more than {VAST:g}")
            direct[name] = mimic
    return direct


def _reconcile(reading: Reading, driver: str | None, mimics: dict[str, _Mimic]) -> None:
    """Drop limits that would jam the driver, and start every joint where all limits hold."""
    joints = reading.builder.parts.joints
    low, high = (joints[driver].lower, joints[driver].upper) if driver else (0.0, 0.0)
    for name, mimic in mimics.items():
        joint, subject = joints[name], f"joint {name!r}"
        least, most = _driver_range(mimic, joint.lower, joint.upper)
        least, most = max(low, least), min(high, most)
        rounding = _ROUNDING * (high - low) if high - low < inf else 0.0
        if most < least or (most - least <= rounding and low < high):
            held = "out the position it is held at"
            whom = f"joint {driver!r} no room to move" if driver else held
            fault = f"its limits from {joint.lower:g} to {joint.upper:g} leave {whom}"
            reading.repair(mimic.element, subject, fault, "it has no limits of its own")
            joints[name] = replace(joint, lower=-inf, upper=inf)
            continue
        if least > low + rounding or most < high - rounding:
            message = f"its limits keep joint {driver!r} between {least:g} and {most:g}"
            reading.note("assumed", subject, message)
        low, high = least, most
    start = min(max(0.0, low), high)
    positions = {name: each.offset + each.multiplier * start for name, each in mimics.items()}
    for name, position in (positions | ({driver: start} if driver else {})).items():
        joint = joints[name]  # rounding can put the position just outside
        joints[name] = replace(joint, default=min(max(position, joint.lower), joint.upper))


def _driver_range(mimic: _Mimic, lower: float, upper: float) -> tuple[float, float]:
    """The positions of the driver at which the mimic joint is within these limits."""
    if mimic.multiplier == 0:
        return (-inf, inf) if lower <= mimic.offset <= upper else (inf, -inf)
    ends = [(limit - mimic.offset) / mimic.multiplier for limit in (lower, upper)]
    return min(ends), max(ends)
