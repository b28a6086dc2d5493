"""What an actuator is attached to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.model.builder.parts import WORLD, Parts
from surefoot.model.types import JOINT_COORDINATES


class Target(NamedTuple):
    """The arguments of `add_actuator` that say what it drives."""

    joint: str | None
    dof: int | None
    tendon: str | None
    site: str | None
    reference: str | None
    slider: str | None
    rod_length: float | None
    body: str | None
    axis: ArrayLike | None
    in_parent: bool

    def name(self, parts: Parts) -> str:
        """The default name of the actuator."""
        given = {x: getattr(self, x) for x in ("joint", "tendon", "site", "body")}
        if len(kinds := [kind for kind, name in given.items() if name is not None]) != 1:
            raise ArgumentError("an actuator needs one of a joint, a tendon, a site and a body")
        known = [WORLD, *parts.bodies] if kinds == ["body"] else getattr(parts, f"{kinds[0]}s")
        driven = checks.one_of(kinds[0], given[kinds[0]], known)
        return driven if self.dof is None else f"{driven}_{self.dof}"

    @property
    def has_length(self) -> bool:
        return self.body is None and (self.site is None or bool(self.reference or self.slider))

    def fields(self, subject: str, parts: Parts) -> dict[str, Any]:
        """The fields of an `Actuator` that describe this transmission."""
        way, takes = self._kind(parts)
        for name, value in self._asdict().items():
            if name not in takes and value is not None and value is not False:
                raise ArgumentError(f"{subject}: {name} does not go with {' and '.join(takes[:2])}")
        found: dict[str, Any] = {"joint": self.joint, "dof": 0, "tendon": self.tendon}
        if way == "direct":
            dofs = JOINT_COORDINATES[parts.joints[self.joint].type].v if self.joint else 1
            if self.dof is not None or dofs > 1:
                found["dof"] = checks.whole(f"{subject}: dof", self.dof, 0, dofs - 1)
            return found
        second = self.reference or self.slider
        found |= {"transmission": way, "body": self.body, "sites": (self.site, second)}
        if second is not None:
            checks.one_of("site", second, parts.sites)
        if way == "slider_crank":
            found["rod_length"] = checks.positive(f"{subject}: rod_length", self.rod_length or 0)
        elif way != "body":
            is_ball = self.joint is not None and parts.joints[self.joint].type == "ball"
            if self.axis is None:
                raise ArgumentError(f"{subject}: one on a site needs an axis")
            axis = checks.padded(f"{subject}: axis", self.axis, 3 if is_ball else 6)
            found["axis"] = np.r_[np.zeros(3 * is_ball), axis]
        return found

    def _kind(self, parts: Parts) -> tuple[str, tuple[str, ...]]:
        """Its transmission, and the arguments that go with that."""
        if self.joint is None:
            if self.site is None:
                return ("body", ("body",)) if self.body else ("direct", ("tendon",))
            if self.slider is None:
                return "site", ("site", "axis", "reference")
            return "slider_crank", ("site", "slider", "rod_length")
        if self.axis is None or parts.joints[self.joint].type not in ("ball", "free"):
            return "direct", ("joint", "dof")
        return "joint_in_parent" if self.in_parent else "joint", ("joint", "axis", "in_parent")
