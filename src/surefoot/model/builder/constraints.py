"""Add equality constraints: couplings, connects and welds."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED
from surefoot.model.builder.parts import Constraint, Parts, checked_stiffness, require_new
from surefoot.model.softness import checked_softness


class Constraints:
    """The methods of `SceneBuilder` that add those parts."""

    parts: Parts

    def add_coupling(
        self,
        first: str,
        second: str | None = None,
        coefficients: ArrayLike | None = None,
        *,
        type: str = "joint",
        name: str | None = None,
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
        constraint = Constraint(
            self._constraint_name(name, type, first),
            type,
            (first, second),
            checked_stiffness(f"{subject}: stiffness", stiffness),
            polynomial,
            np.zeros(3),
            np.zeros(3),
            np.array(UNTURNED),
            checked_softness(f"{subject}: ", solref, solimp),
            **Constraint.checked(subject, parameters),
        )
        self.parts.constraints[constraint.name] = constraint
        return constraint.name

    def add_connect(
        self,
        first: str,
        second: str,
        anchor: ArrayLike = ORIGIN,
        *,
        second_anchor: ArrayLike | None = None,
        name: str | None = None,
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
            stiffness: In N/m. By default it suits the load that the constraint may have to carry.
            solref: (2,), as in MJCF. This or `solimp` asks for MuJoCo's soft law in the place of a
                stiffness.
            solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a constraint that the schema declares, named
                without its prefix `constraint_`.

        Returns:
            The constraint's name.
        """
        anchors, soft = (anchor, second_anchor), (solref, solimp)
        return self._join(
            "connect", first, second, anchors, UNTURNED, name, stiffness, soft, parameters
        )

    def add_weld(
        self,
        first: str,
        second: str,
        anchor: ArrayLike = ORIGIN,
        *,
        second_anchor: ArrayLike | None = None,
        rotation: ArrayLike | None = None,
        name: str | None = None,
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
        anchors, soft = (anchor, second_anchor), (solref, solimp)
        return self._join(
            "weld",
            first,
            second,
            anchors,
            rotation,
            name,
            stiffness,
            soft,
            parameters,
            torque_scale,
        )

    def _join(
        self,
        kind: str,
        first: str,
        second: str,
        anchors: tuple[ArrayLike, ArrayLike | None],
        rotation: ArrayLike | None,
        name: str | None,
        stiffness: float | None,
        soft: tuple[ArrayLike | None, ArrayLike | None],
        parameters: Mapping[str, ArrayLike],
        torque_scale: float = 1.0,
    ) -> str:
        subject, (here, there) = f"{kind} of {first!r} and {second!r}", anchors
        self.parts.require_two_bodies(subject, first, second)
        constraint = Constraint(
            self._constraint_name(name, kind, first),
            kind,
            (first, second),
            checked_stiffness(f"{subject}: stiffness", stiffness),
            np.zeros(5),
            checks.finite(f"{subject}: anchor", here, (3,)),
            None if there is None else checks.finite(f"{subject}: second_anchor", there, (3,)),
            None if rotation is None else checks.unit(f"{subject}: rotation", rotation, 4),
            checked_softness(f"{subject}: ", *soft),
            checks.positive(f"{subject}: torque_scale", torque_scale),
            **Constraint.checked(subject, parameters),
        )
        self.parts.constraints[constraint.name] = constraint
        return constraint.name

    def _constraint_name(self, name: str | None, kind: str, first: str) -> str:
        if name is None:
            name = f"{first}_{kind}"
            while name in self.parts.constraints:
                name += "_"
        require_new("constraint", name, self.parts.constraints)
        return name
