"""What the scaled frames round an element do to its numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.geometry.pose import Pose
from surefoot.model.softness import SOLIMP

_ALIGNED = np.cos(np.radians(2))


class Units(NamedTuple):
    """The factors by which one coordinate's positions and forces are scaled."""

    position: float = 1.0
    force: float = 1.0
    # The factor on a position where it multiplies a gain. scaling="geometry" keeps it at 1.
    gauge: float = 1.0

    def gains(self, first: int, count: int = 1) -> Floats:
        """The factors for `count` coefficients of a force, from the position's power `first`."""
        return np.asarray(self.force / self.gauge ** np.arange(first, first + count))


@dataclass(frozen=True, eq=False)
class Scale:
    stretch: Floats = field(default_factory=lambda: np.eye(3))  # in the element's own axes
    mass: float = 1.0
    # The units of length and mass that forces follow.
    metre: float = 1.0
    kilogram: float = 1.0
    frames: tuple[Scale, ...] = ()  # those of the scaled frames, from the outermost in

    @property
    def length(self) -> float:
        """The mean factor on lengths, for a quantity that has no direction."""
        return float(np.cbrt(np.linalg.det(self.stretch)))

    def within(self, frame: Attributes) -> Scale:
        """The scale inside a `<frame>` that stands at this one."""
        factors, mass = frame.array("scale"), frame.number("massscale", 0)
        if len(factors) not in (0, 1, 3) or (factors <= 0).any() or mass < 0:
            raise frame.error("scale must be 1 or 3 positive numbers, and massscale not negative")
        factors = np.resize(factors if len(factors) else 1.0, 3)
        mass = mass or float(factors.prod())
        is_similar = frame.choice("scaling", ("similar", "geometry"), "similar") == "similar"
        if is_similar and np.ptp(factors):
            raise frame.error('a scale that differs by axis needs scaling="geometry"')
        if mass == 1 and (factors == 1).all():
            return self
        metre, kilogram = (factors[0], mass) if is_similar else (1, 1)
        own = Scale(
            self.stretch * factors, self.mass * mass, self.metre * metre, self.kilogram * kilogram
        )
        if not all(1e-12 < x < 1e12 for x in (own.mass, *np.linalg.norm(own.stretch, axis=0))):
            raise frame.error("with the frames round it, it scales by more than 1e12")
        return replace(own, frames=(*self.frames, own))

    def turned(self, rotation: Floats) -> Scale:
        """The same scale in the axes of an element with this quaternion."""
        if np.array_equal(self.stretch, self.stretch[0, 0] * np.eye(3)):
            return self
        axes = Pose(rotation=rotation).matrix
        return replace(self, stretch=axes.T @ self.stretch @ axes)

    def along(self, axis: Floats) -> tuple[float, bool]:
        """The factor along a unit vector, and whether the stretch leaves its direction alone."""
        factor = float(np.linalg.norm(image := self.stretch @ axis))
        return factor, bool(image @ axis >= _ALIGNED * factor)

    def sliding(self, factor: float | None = None) -> Units:
        return Units(factor or self.length, self.kilogram * self.metre, self.metre)

    def turning(self) -> Units:
        return Units(force=self.kilogram * self.metre**2)


def shared(scales: Iterable[Scale]) -> Scale:
    """The scale of the innermost frame that encloses all of these."""
    common = [x[0] for x in zip(*(each.frames for each in scales), strict=False) if len({*x}) == 1]
    return common[-1] if common else Scale()


def write(attributes: Attributes, name: str, values: ArrayLike) -> None:
    """Set an attribute on the element itself, where it overrides its class's."""
    attributes.element.attributes[name] = " ".join(map(repr, np.ravel(values).tolist()))


def multiply(
    attributes: Attributes,
    name: str,
    factors: float | Sequence[float] | Floats,
    default: Sequence[float] | None = None,
) -> None:
    """Scale an attribute's numbers. An absent one stays absent, unless it has a `default`."""
    if default is not None:
        write(attributes, name, attributes.leading(name, default) * factors)
    elif attributes.has(name) and name.endswith("range"):
        write(attributes, name, np.multiply(attributes.span(name), factors))
    elif attributes.has(name) and np.ndim(factors):
        write(attributes, name, attributes.leading(name, np.zeros(np.size(factors))) * factors)
    elif attributes.has(name):
        write(attributes, name, attributes.array(name) * factors)


def scale_solimp(attributes: Attributes, factor: float, suffix: str = "") -> None:
    """Scale the width in `solimp`. A hard element gets none, and so stays hard."""
    if attributes.has(f"solref{suffix}") or attributes.has(f"solimp{suffix}"):
        multiply(attributes, f"solimp{suffix}", [1, 1, factor, 1, 1], SOLIMP)


def scale_coordinate(attributes: Attributes, units: Units) -> None:
    """Scale the attributes of a joint or a tendon."""
    for name in ("range", "margin", "ref", "springref", "springyield"):
        multiply(attributes, name, units.position)
    if (attributes.array("springlength") != -1).any():
        multiply(attributes, "springlength", units.position)
    for name in ("frictionloss", "actuatorfrcrange"):
        multiply(attributes, name, units.force)
    multiply(attributes, "stiffness", units.gains(1, 3))
    scale_rotor(attributes, units)
    scale_solimp(attributes, units.position, "limit")


def scale_rotor(attributes: Attributes, units: Units) -> None:
    multiply(attributes, "damping", units.gains(1, 3))
    multiply(attributes, "armature", units.gains(1))
