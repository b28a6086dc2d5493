"""A fluid's force on a box and on an ellipsoid, as MuJoCo's manual gives them in "Fluid forces".

Each takes the velocity through the fluid, and gives the force, in the solid's own axes and about
its centre. Densities and viscosities are times the part's duration, so the force is an impulse.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import pi

from surefoot.compiler import Real, maximum, minimum, sqrt, where
from surefoot.physics.multibody.spatial import Force, Motion
from surefoot.physics.vectors import TINY, Vec3

_NEGLIGIBLE = 1e-15  # kg or kg m²


@dataclass(slots=True)
class Drag:
    """Along and about each axis, the force is −(viscous + quadratic |u|) u."""

    viscous: Force
    quadratic: Force

    @staticmethod
    def of_box(mass: Real, moments: Vec3, density: Real, viscosity: Real) -> Drag:
        """For the box of even density with this mass and these principal moments."""
        x, y, z = moments
        is_heavy = mass >= _NEGLIGIBLE
        share = 1.5 / where(is_heavy, mass, 1)
        excesses = y + z - x, z + x - y, x + y - z
        half = Vec3(*(sqrt(share * maximum(each, _NEGLIGIBLE)) for each in excesses))
        density, viscosity = where(is_heavy, density, 0), where(is_heavy, viscosity, 0)
        x, y, z = _squared(_squared(half))
        swept = half.stretched(Vec3(y + z, z + x, x + y))
        return Drag(_stokes(half, viscosity), density * Force(0.5 * swept, 2 * half.cofactors))

    @property
    def bound(self) -> Drag:
        return self

    def impulse(self, flow: Motion) -> Force:
        def resisted(viscous: Vec3, quadratic: Vec3, rate: Vec3) -> Vec3:
            return -(viscous + quadratic.stretched(abs(rate))).stretched(rate)

        return Force(
            resisted(self.viscous.angular, self.quadratic.angular, flow.angular),
            resisted(self.viscous.linear, self.quadratic.linear, flow.linear),
        )

    def slopes(self, spin: Real, speed: Real) -> Force:
        """The most that the impulse falls with the velocity on each axis, at these speeds."""
        quadratic = Force(spin * self.quadratic.angular, speed * self.quadratic.linear)
        return self.viscous + 2 * quadratic


@dataclass(slots=True)
class EllipsoidLaw:
    """Drag, Kutta's and Magnus's lift, and the velocity products of the added mass."""

    viscous: Force
    areas: Vec3  # of the cross-sections, as shares of the largest
    blunt: Real  # the drag of the largest cross-section, if it faces the flow
    slender: Real  # and if it lies along it
    angular: Vec3
    kutta: Real
    magnus: Real
    added: Force  # the moments and the masses

    @staticmethod
    def of(
        radii: Vec3,
        drag: Vec3,
        lift: tuple[Real, Real],
        added: Force,
        density: Real,
        viscosity: Real,
    ) -> EllipsoidLaw:
        (x, y, z), (blunt, slender, angular), (kutta, magnus) = radii, drag, lift
        longest, shortest = maximum(x, maximum(y, z)), minimum(x, minimum(y, z))
        middle = maximum(minimum(x, y), minimum(maximum(x, y), z))
        area = density * pi * longest * middle
        # The moments of the ellipsoid that a turn about each axis sweeps.
        widest = Vec3(maximum(y, z), maximum(z, x), maximum(x, y))
        swept = radii.stretched(_squared(_squared(widest)))
        most = middle * (longest * longest) * (longest * longest)
        turning = Vec3(*(angular * each + slender * (most - each) for each in swept))
        return EllipsoidLaw(
            _stokes(radii, viscosity),
            (1 / (longest * middle)) * radii.cofactors,
            area * blunt,
            area * slender,
            (8 / 15 * pi * density) * turning,
            area * kutta,
            4 / 3 * area * shortest * magnus,
            density * added,
        )

    @property
    def bound(self) -> Drag:
        """About the steepest that it can be along each axis."""
        facing = self.blunt - self.slender + self.kutta
        linear = Vec3(*(abs(self.slender + facing * share) for share in self.areas))
        return Drag(self.viscous, Force(abs(self.angular), linear))

    def impulse(self, flow: Motion) -> Force:
        spin, velocity, speed = flow.angular, flow.linear, flow.linear.length
        heading = (1 / speed) * velocity
        normal = _squared(self.areas).stretched(heading)  # of the section that casts the outline
        along, square = normal.dot(heading) + TINY, normal.dot(normal) + TINY
        outline = sqrt(square / along)  # its area across the flow, as a share of the largest
        drag = speed * (outline * self.blunt + (1 - outline) * self.slender)
        circulation = (self.kutta * speed / outline) * normal.cross(heading)
        momentum = self.added.linear.stretched(velocity)
        force = (circulation + self.magnus * spin).cross(velocity) + momentum.cross(spin)
        torque = momentum.cross(velocity) + self.added.angular.stretched(spin).cross(spin)
        # Relative to their sum, so that an insect's squares are within float32's range.
        scale = sum(abs(self.angular), TINY)
        turning = scale * ((1 / scale) * self.angular).stretched(spin).length
        return Force(
            torque - (self.viscous.angular.x + turning) * spin,
            force - (self.viscous.linear.x + drag) * velocity,
        )


def _stokes(radii: Vec3, viscosity: Real) -> Force:
    """The resistance of a sphere with the mean radius."""
    radius = (radii.x + radii.y + radii.z) / 3
    linear = 6 * pi * viscosity * radius
    angular = 4 / 3 * linear * radius * radius
    return Force(Vec3(angular, angular, angular), Vec3(linear, linear, linear))


def _squared(vector: Vec3) -> Vec3:
    return vector.stretched(vector)
