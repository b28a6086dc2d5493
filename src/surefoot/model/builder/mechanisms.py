"""Add what joins parts besides joints and tendons: springs and equality constraints."""

from typing import Any

from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN
from surefoot.model.builder.parts import (
    Constraint,
    Parts,
    Spring,
    checked_stiffness,
    require_new,
)
from surefoot.model.softness import checked_softness


class Mechanisms:
    """The methods of `SceneBuilder` that add springs and constraints."""

    parts: Parts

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

    def add_coupling(
        self,
        first: str,
        second: str | None = None,
        coefficients: ArrayLike | None = None,
        *,
        type: str = "joint",
        name: str | None = None,
        active: bool = True,
        stiffness: float | None = None,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
        **parameters: ArrayLike,
    ) -> str:
        """Hold a joint or a tendon to a polynomial of another.

        Args:
            first: The name of a revolute or prismatic joint, or of a tendon.
            second: Another's. Without it, first = c₀.
            coefficients: Up to 5, in first = c₀ + c₁ second + ... + c₄ second⁴. By default first =
                second, or 0 without a second.
            type: What both are: "joint" or "tendon".
            name: By default it is made from `first`.
            active: Whether it starts switched on.
            stiffness: In N m/rad or N/m. By default it suits the load that the constraint may have
                to carry.
            solref: (2,), as in MJCF. This or `solimp` asks for MuJoCo's soft law in the place of a
                stiffness.
            solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a constraint that the schema declares, named
                without its prefix `constraint_`.

        Returns:
            The constraint's name.
        """
        checks.one_of("coupling type", type, ["joint", "tendon"])
        subject = f"coupling of {type} {first!r}"
        for member in (first,) if second is None else (first, second):
            if type == "joint":
                self.parts.require_single_axis(subject, member)
            else:
                checks.one_of("tendon", member, self.parts.tendons)
        if first == second:
            raise ArgumentError(f"{subject}: a {type} cannot follow itself")
        given = (0, int(second is not None)) if coefficients is None else coefficients
        polynomial = checks.padded(f"{subject}: coefficients", given, 5)
        if second is None and polynomial[1:].any():
            raise ArgumentError(f"{subject}: without a second {type} it takes one coefficient")
        values = Constraint.checked(subject, parameters, coefficients=polynomial)
        values["active"] = checks.flag(f"{subject}: active", active)
        return self._add(subject, name, type, (first, second), stiffness, solref, solimp, values)

    def add_connect(
        self,
        first: str,
        second: str,
        anchor: ArrayLike = ORIGIN,
        *,
        second_anchor: ArrayLike | None = None,
        name: str | None = None,
        active: bool = True,
        stiffness: float | None = None,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
        **parameters: ArrayLike,
    ) -> str:
        """Hold a point of one body to a point of another, like a ball joint.

        Args:
            first: A body's name, or "world".
            second: Another's.
            anchor: (3,), in m: the point in the first body's frame.
            second_anchor: (3,), in m: the point in the second's. By default the two points coincide
                in the default pose.
            name: By default it is made from `first`.
            active: Whether it starts switched on.
            stiffness: In N/m. By default it suits the load that the constraint may have to carry.
            solref: (2,), as in MJCF. This or `solimp` asks for MuJoCo's soft law in the place of a
                stiffness.
            solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a constraint that the schema declares, named
                without its prefix `constraint_`.

        Returns:
            The constraint's name.
        """
        subject, bodies = f"connect of {first!r} and {second!r}", (first, second)
        self.parts.require_two_bodies(subject, *bodies)
        values = Constraint.checked(subject, parameters, second_anchor=second_anchor)
        values["first_anchor"] = checks.finite(f"{subject}: anchor", anchor, (3,))
        values["active"] = checks.flag(f"{subject}: active", active)
        return self._add(subject, name, "connect", bodies, stiffness, solref, solimp, values)

    def add_weld(
        self,
        first: str,
        second: str,
        anchor: ArrayLike = ORIGIN,
        *,
        second_anchor: ArrayLike | None = None,
        rotation: ArrayLike | None = None,
        name: str | None = None,
        active: bool = True,
        stiffness: float | None = None,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
        torque_scale: float = 1.0,
        **parameters: ArrayLike,
    ) -> str:
        """Hold a point of one body to a point of another, and keep them from turning.

        Args:
            first: A body's name, or "world".
            second: Another's.
            anchor: (3,), in m: the point in the first body's frame.
            second_anchor: (3,), in m: the point in the second's. By default the two points coincide
                in the default pose.
            rotation: (4,): the quaternion of the second body in the first. By default it is that of
                the default pose.
            name: By default it is made from `first`.
            active: Whether it starts switched on.
            stiffness: In N/m. By default it suits the load that the constraint may have to carry.
            solref: (2,), as in MJCF. This or `solimp` asks for MuJoCo's soft law in the place of a
                stiffness.
            solimp: Up to 5 numbers, as in MJCF.
            torque_scale: MJCF's `torquescale`, in m. It counts only with a `solref` or a `solimp`.
            **parameters: Any further parameter of a constraint that the schema declares, named
                without its prefix `constraint_`.

        Returns:
            The constraint's name.
        """
        subject, bodies = f"weld of {first!r} and {second!r}", (first, second)
        self.parts.require_two_bodies(subject, *bodies)
        turn = None if rotation is None else checks.unit(f"{subject}: rotation", rotation, 4)
        values = Constraint.checked(subject, parameters, second_anchor=second_anchor, rotation=turn)
        values["first_anchor"] = checks.finite(f"{subject}: anchor", anchor, (3,))
        values["active"] = checks.flag(f"{subject}: active", active)
        values["torque_scale"] = checks.positive(f"{subject}: torque_scale", torque_scale)
        return self._add(subject, name, "weld", bodies, stiffness, solref, solimp, values)

    def _add(
        self,
        subject: str,
        name: str | None,
        kind: str,
        members: tuple[str, str | None],
        stiffness: float | None,
        solref: ArrayLike | None,
        solimp: ArrayLike | None,
        values: dict[str, Any],
    ) -> str:
        if name is None:
            name = f"{members[0]}_{kind}"
            while name in self.parts.constraints:
                name += "_"
        require_new("constraint", name, self.parts.constraints)
        stiffness = checked_stiffness(f"{subject}: stiffness", stiffness)
        softness = checked_softness(f"{subject}: ", solref, solimp)
        self.parts.constraints[name] = Constraint.of(
            name, kind, members, softness, stiffness=stiffness, **values
        )
        return name
