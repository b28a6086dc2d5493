"""Add tendons along joints, and springs between bodies."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN
from surefoot.model.builder.parts import Parts, Spring, Tendon, checked_stiffness, require_new
from surefoot.model.softness import checked_softness


class Tendons:
    """The methods of `SceneBuilder` that add those parts."""

    parts: Parts

    def add_tendon(
        self,
        name: str,
        joints: Mapping[str, float],
        *,
        limits: ArrayLike | None = None,
        damping: float = 0.0,
        friction: float = 0.0,
        stiffness: float = 0.0,
        rest: float | None = None,
        limit_stiffness: float | None = None,
        limit_solref: ArrayLike | None = None,
        limit_solimp: ArrayLike | None = None,
        **parameters: ArrayLike,
    ) -> str:
        """Add a length that is the sum of some joints' positions, each times a coefficient.

        Units are those of a length in m.

        Args:
            name: A new one among the tendons.
            joints: The coefficient for the name of each revolute or prismatic joint, in m/rad or
                m/m.
            limits: (lower, upper) of the length, in m.
            damping: Viscous, in N s/m.
            friction: The largest dry friction, in N.
            stiffness: Of a spring, in N/m.
            rest: In m: where that spring is at rest. By default it is the default pose's length.
            limit_stiffness: In N/m. By default it suits the load that its joints may have to carry.
            limit_solref: (2,), as in MJCF. This or `limit_solimp` asks for MuJoCo's soft law at the
                limits, in the place of a stiffness.
            limit_solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a tendon that the schema declares, named without
                its prefix `tendon_`.

        Returns:
            The tendon's name.
        """
        subject = f"tendon {name!r}"
        require_new("tendon", name, self.parts.tendons)
        if not isinstance(joints, Mapping) or not joints:
            raise ArgumentError(f"{subject}: joints must map at least one name to a coefficient")
        for joint in joints:
            self.parts.require_single_axis(subject, joint)
        self.parts.tendons[name] = Tendon.of(
            name,
            {n: checks.number(f"{subject}: joints[{n!r}]", each) for n, each in joints.items()},
            *checks.limits(f"{subject}: limits", limits),
            limit_stiffness=checked_stiffness(f"{subject}: limit_stiffness", limit_stiffness),
            softness=checked_softness(f"{subject}: limit_", limit_solref, limit_solimp),
            **Tendon.checked(
                subject,
                parameters,
                damping=damping,
                friction=friction,
                stiffness=stiffness,
                rest=rest,
            ),
        )
        return name

    def add_spring(
        self,
        first: str,
        second: str,
        stiffness: float,
        *,
        damping: float = 0.0,
        length: float | None = None,
        anchors: ArrayLike = (ORIGIN, ORIGIN),
        **parameters: ArrayLike,
    ) -> int:
        """Join a point of each of two bodies by a spring and a damper.

        Args:
            first: A body's name, or "world".
            second: Another's.
            stiffness: In N/m.
            damping: In N s/m.
            length: At rest, in m. By default it is that of the default pose.
            anchors: (2, 3), in m: the point in each body's frame.
            **parameters: Any further parameter of a spring that the schema declares, named without
                its prefix `spring_`.

        Returns:
            The spring's number.
        """
        subject = f"spring from {first!r} to {second!r}"
        self.parts.require_two_bodies(subject, first, second)
        values = Spring.checked(
            subject,
            parameters,
            anchors=anchors,
            stiffness=stiffness,
            damping=damping,
            length=length,
        )
        self.parts.springs.append(Spring.of((first, second), **values))
        return len(self.parts.springs) - 1
