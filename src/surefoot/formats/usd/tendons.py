"""Read MuJoCo's tendon prims. Their numbers are MJCF's own, in SI units."""

from typing import Any

import numpy as np

from surefoot.formats.usd.geometry import Geometries
from surefoot.formats.usd.links import Links
from surefoot.formats.usd.materials import read_softness
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.tree import Dof
from surefoot.model.types import WRAP_TYPES


class Tendons:
    def __init__(
        self, reading: Reading, links: Links, dofs: list[Dof], sites: dict[Prim, str]
    ) -> None:
        self._reading, self._links, self._sites = reading, links, sites
        self._joints = {x.prim: x.joint for x in dofs if x.axis.is_alone}
        self._wraps: dict[Prim, str] = {}

    def add(self) -> dict[Prim, str]:
        """Add the tendons, and return each prim's name."""
        reading = self._reading
        for prim, name in (names := reading.names("tendon", reading.of_type("MjcTendon"))).items():
            stops = reading.referred(prim, "mjc:path")
            stops = _picked(prim, "mjc:path:indices", stops) or [*stops]
            is_fixed = prim.choice("mjc:type", ("fixed", "spatial"), "spatial") == "fixed"
            route = (
                {"joints": self._terms(prim, stops)}
                if is_fixed
                else {"path": self._path(prim, stops)}
            )
            with prim.in_errors():
                reading.builder.add_tendon(name, **route, **_passive(prim, is_fixed))
            if limits := prim.range("mjc:actuatorfrcrange", "mjc:actuatorfrclimited"):
                with prim.in_errors():
                    reading.builder.limit_actuators(limits, tendon=name)
        return names

    def _terms(self, prim: Prim, stops: list[Any]) -> Any:
        terms: dict[str, float] = {}
        for stop, share in zip(stops, prim.numbers("mjc:path:coef", [1] * len(stops)), strict=True):
            if (joint := self._joints.get(stop)) is None:
                raise prim.error("a fixed tendon's path must be hinges and slides of a tree")
            terms[joint] = terms.get(joint, 0) + float(share)
        return terms

    def _path(self, prim: Prim, stops: list[Any]) -> Any:
        """The `path` for `add_tendon`. Each segment is a branch, after a pulley."""
        sides = _picked(
            prim, "mjc:sideSites:indices", self._reading.referred(prim, "mjc:sideSites")
        )
        divisors = _picked(
            prim, "mjc:path:segments", [[x] for x in prim.array("mjc:path:divisors").ravel()]
        )
        if {len(sides), len(divisors)} - {0, len(stops)}:
            raise prim.error("its segments and side sites must have one entry for each of its path")
        path: list[Any] = []
        for k, stop in enumerate(stops):
            if divisors and (not k or divisors[k] is not divisors[k - 1]):
                path += divisors[k] or []
            side = self._sites.get(sides[k]) if sides else None
            path.append(self._sites.get(stop) or (self._wrap(prim, stop), side))
        return path

    def _wrap(self, tendon: Prim, prim: Prim | None) -> str:
        if prim is None or prim.type.lower() not in WRAP_TYPES:
            raise tendon.error("a spatial tendon's path must be sites, spheres and cylinders")
        if prim not in self._wraps:
            link, name = self._links.owner(prim), self._reading.names("wrap", [prim])[prim]
            kind, pose, size, *_ = Geometries(self._reading).read(prim, link.pose)
            with prim.in_errors():
                self._wraps[prim] = self._reading.builder.add_wrap(
                    name, link.name, kind, size[0], position=pose.position, rotation=pose.rotation
                )
        return self._wraps[prim]


def _picked(prim: Prim, name: str, choices: list[Any]) -> list[Any]:
    """The choices that an attribute's indices name, with None for −1."""
    indices = prim.array(name).ravel()
    if not np.isin(indices, range(-1, len(choices))).all():
        raise prim.error(f"{name} must be whole numbers below {len(choices)}")
    return [[*choices, None][int(index)] for index in indices]


def _passive(prim: Prim, is_fixed: bool) -> dict[str, Any]:
    found: dict[str, Any] = {
        x: prim.amount(f"mjc:{x}") for x in ("stiffness", "damping", "armature")
    }
    found |= {"friction": prim.amount("mjc:frictionloss")}
    if limits := prim.range("mjc:range", "mjc:limited"):
        found |= {"limits": limits, **read_softness(prim, "mjc:{}limit", "limit_")}
    if ((lengths := prim.array("mjc:springlength").ravel()) != -1).any():
        lower, upper = lengths[[0, -1]].tolist()
        is_cable = not is_fixed and lower == 0 < upper
        found |= {"rest": upper, "cable": is_cable, "slack": 0 if is_cable else upper - lower}
    return found
