"""Put the model in a fluid, and say how its bodies meet that."""

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.builder.parts import Ellipsoid, Fluid, Parts

# The 15-point Gauss-Kronrod rule on [−1, 1], from its middle outwards.
_NODES = np.array([
    0.0, 0.207784955007898, 0.405845151377397, 0.586087235467691, 0.741531185599394,
    0.864864423359769, 0.949107912342759, 0.991455371120813,
])  # fmt: skip
_WEIGHTS = np.array([
    0.209482141084728, 0.204432940075298, 0.190350578064785, 0.169004726639267, 0.140653259715525,
    0.104790010322250, 0.063092092629979, 0.022935322010529,
])  # fmt: skip
_LEAST = 1e-14  # of a divisor


class Fluids:
    """The methods of `SceneBuilder` that add a fluid."""

    parts: Parts

    def set_fluid(
        self, *, density: float = 0.0, viscosity: float = 0.0, wind: ArrayLike = ORIGIN
    ) -> None:
        """Fill all space with a fluid, which drags on every body. It gives no buoyancy.

        A body meets it as the box that has its mass and inertia, unless it has ellipsoids.

        Args:
            density: In kg/m³, for the forces that grow with the square of the speed.
            viscosity: In Pa s, for those in proportion to the speed.
            wind: (3,), in m/s: the fluid's velocity, in world axes.
        """
        given = Fluid.checked("the fluid", {}, density=density, viscosity=viscosity, wind=wind)
        self.parts.fluid = Fluid(
            given["density"], given["viscosity"], tuple(given["wind"].tolist())
        )

    def add_fluid_ellipsoid(
        self,
        body: str,
        size: ArrayLike,
        *,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        drag: ArrayLike = (0.5, 0.25, 1.5),
        kutta_lift: float = 1.0,
        magnus_lift: float = 1.0,
    ) -> int:
        """Let a body meet the fluid as an ellipsoid, with lift. It has no mass and touches nothing.

        Args:
            body: The body's name. It may have several, and then has no box.
            size: (3,), in m: the semi-axes.
            position: (3,), in m: its centre in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the body's frame.
            drag: (3,): the coefficients of blunt, slender and angular drag.
            kutta_lift: The coefficient of the lift from its angle of attack.
            magnus_lift: The coefficient of the lift from its spin.

        Returns:
            The ellipsoid's number.
        """
        self.parts.require_body(body)
        subject = f"fluid ellipsoid on body {body!r}"
        pose = Pose.checked(subject, position, rotation)
        radii = checks.finite(f"{subject}: size", size, (3,))
        if not (radii.min() >= 1e-9 and radii.max() <= 1e3):
            raise ArgumentError(f"{subject}: size must be from 1e-9 to 1000, not {radii.tolist()}")
        coefficients = Ellipsoid.checked(
            subject, {}, drag=drag, kutta_lift=kutta_lift, magnus_lift=magnus_lift
        )
        mass, inertia = _added_mass(radii)
        self.parts.ellipsoids.append(
            Ellipsoid.of(
                body, pose, radii=radii, added_mass=mass, added_inertia=inertia, **coefficients
            )
        )
        return len(self.parts.ellipsoids) - 1


def _added_mass(radii: Floats) -> tuple[Floats, Floats]:
    """The mass and the moments of the fluid that moves along, at a density of 1 (Tuckerman, 1925).

    The shape factors κ are integrals over all λ > 0. The rule and the substitution
    λ = s x³ / (1 − x)² are MuJoCo's, so that their error is the same.
    """
    x = (1 + np.r_[-_NODES[:0:-1], _NODES]) / 2
    weights = np.r_[_WEIGHTS[:0:-1], _WEIGHTS] / 2 * x**2 * (3 - x) / (1 - x) ** 3
    squares, volume = radii**2, 4 / 3 * np.pi * radii.prod()
    scales = (squares * radii.prod()) ** 0.4
    grown = 1 + np.outer(scales, x**3 / (1 - x) ** 2)[..., None] / squares  # axis, node, radius
    integrands = 1 / (grown[range(3), :, range(3)] * np.sqrt(grown.prod(axis=2)))
    kappa = scales / squares * (integrands * weights).sum(axis=1)
    a, b = np.roll(squares, -1), np.roll(squares, -2)
    spread = np.roll(kappa, -1) - np.roll(kappa, -2)
    divisor = np.maximum(np.abs(2 * (a - b) + (a + b) * spread), _LEAST)
    inertia = volume / 5 * (a - b) ** 2 * np.abs(spread) / divisor
    return volume * kappa / np.maximum(2 - kappa, _LEAST), inertia
