"""Add tendons, and the spheres and cylinders that spatial ones go round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.model.builder.parts import (
    WORLD,
    Idler,
    Parts,
    Span,
    Tendon,
    Wrap,
    checked_stiffness,
    require_new,
)
from surefoot.model.softness import checked_softness
from surefoot.model.types import MAX_IDLERS, WRAP_TYPES


class Tendons:
    """The methods of `SceneBuilder` that add tendons and wraps."""

    parts: Parts

    def add_wrap(
        self,
        name: str,
        body: str,
        type: str,
        radius: float,
        *,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        **parameters: ArrayLike,
    ) -> str:
        """Add a surface for tendons to go round. It has no mass, and nothing else touches it.

        Args:
            name: A new one among the wraps.
            body: The body's name, or "world".
            type: "sphere", or "cylinder", which is endless along its z axis.
            radius: In m.
            position: (3,), in m: its centre in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the body's frame.
            **parameters: Any further parameter of a wrap that the schema declares, named without
                its prefix `wrap_`.

        Returns:
            The wrap's name.
        """
        subject = f"wrap {name!r}"
        require_new("wrap", name, self.parts.wraps)
        self.parts.require_body(body)
        checks.one_of("wrap type", type, WRAP_TYPES)
        pose = Pose.checked(subject, position, rotation)
        values = Wrap.checked(
            subject, parameters, radius=checks.positive(f"{subject}: radius", radius)
        )
        self.parts.wraps[name] = Wrap.of(name, body, pose, type, **values)
        return name

    def add_tendon(
        self,
        name: str,
        joints: Mapping[str, float] | None = None,
        *,
        path: Sequence[Any] | None = None,
        limits: ArrayLike | None = None,
        damping: float = 0.0,
        friction: float = 0.0,
        stiffness: float = 0.0,
        rest: float | None = None,
        slack: float = 0.0,
        cable: bool = False,
        spring_yield: float | None = None,
        armature: float = 0.0,
        limit_stiffness: float | None = None,
        limit_solref: ArrayLike | None = None,
        limit_solimp: ArrayLike | None = None,
        **parameters: ArrayLike,
    ) -> str:
        """Add a length: a weighted sum of some joints' positions, or that of a path through sites.

        Units are those of a length in m.

        Args:
            name: A new one among the tendons.
            joints: The coefficient for the name of each revolute or prismatic joint, in m/rad or
                m/m.
            path: In the place of `joints`, the names of the sites that it passes. Between two sites
                there may be pairs (wrap, side): the name of a wrap, and that of a site on the side
                to pass, or None for the shorter way. A pair (wrap, turns) is a spool on a hinge,
                with that many turns of the tendon on it. A number is a pulley, which starts a new
                branch whose length is divided by it.
            limits: (lower, upper) of the length, in m.
            damping: Viscous, in N s/m.
            friction: The largest dry friction, in N.
            stiffness: Of a spring, in N/m.
            rest: In m: where that spring is at rest. By default it is the default pose's length.
            slack: In m: how far below `rest` the spring is still at rest.
            cable: Whether the spring and the damper only pull, and only beyond `rest`.
            spring_yield: In m: the stretch beyond which its rest is dragged along for good.
            armature: The inertia of its length, in kg. A path with a wrap can have none.
            limit_stiffness: In N/m. By default it suits the load that it may have to carry.
            limit_solref: (2,), as in MJCF. This or `limit_solimp` asks for MuJoCo's soft law at the
                limits, in the place of a stiffness.
            limit_solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a tendon that the schema declares, named without
                its prefix `tendon_`, such as `stiffness_polynomial`.

        Returns:
            The tendon's name.
        """
        subject = f"tendon {name!r}"
        require_new("tendon", name, self.parts.tendons)
        if path is not None and joints is not None:
            raise ArgumentError(f"{subject}: give joints or a path, and not both")
        tendon = Tendon.of(
            name,
            self._terms(subject, joints) if path is None else {},
            () if path is None else self._spans(name, path),
            *checks.limits(f"{subject}: limits", limits),
            limit_stiffness=checked_stiffness(f"{subject}: limit_stiffness", limit_stiffness),
            softness=checked_softness(f"{subject}: limit_", limit_solref, limit_solimp),
            cable=checks.flag(f"{subject}: cable", cable),
            **Tendon.checked(
                subject,
                parameters,
                damping=damping,
                friction=friction,
                stiffness=stiffness,
                rest=rest,
                slack=slack,
                spring_yield=0.0 if spring_yield is None else spring_yield,
                plastic=int(spring_yield is not None),
                armature=armature,
            ),
        )
        if tendon.armature and any(span.wrap for span in tendon.spans):
            raise ArgumentError(f"{subject}: a path that wraps can have no armature")
        self.parts.tendons[name] = tendon
        return name

    def _terms(self, subject: str, joints: Mapping[str, float] | None) -> dict[str, float]:
        if not isinstance(joints, Mapping) or not joints:
            raise ArgumentError(f"{subject}: joints must map at least one name to a coefficient")
        for joint in joints:
            self.parts.require_single_axis(subject, joint)
        return {n: checks.number(f"{subject}: joints[{n!r}]", each) for n, each in joints.items()}

    def _spans(self, name: str, path: Sequence[Any]) -> tuple[Span, ...]:
        subject = f"tendon {name!r}"
        if isinstance(path, str) or not isinstance(path, Sequence):
            raise ArgumentError(f"{subject}: path must be a list of sites, wraps and pulleys")
        branches: list[tuple[float, list[Any]]] = [(1.0, [])]
        for entry in path:
            if isinstance(entry, Real):
                branches.append(
                    (checks.positive(f"{subject}: a pulley's divisor", float(entry)), [])
                )
            else:
                branches[-1][1].append(entry)
        if len(branches) > 1 and not branches[0][1]:
            del branches[0]
        return tuple(span for branch in branches for span in self._branch(name, *branch))

    def _branch(self, name: str, divisor: float, entries: list[Any]) -> list[Span]:
        subject, spans = f"tendon {name!r}", []
        stops = [k for k, entry in enumerate(entries) if isinstance(entry, str)]
        if len(stops) < 2 or stops[0] != 0 or stops[-1] != len(entries) - 1:
            raise ArgumentError(f"{subject}: each branch must begin at a site and end at another")
        for start, end in pairwise(stops):
            first, last = (
                checks.one_of("site", entries[k], self.parts.sites) for k in (start, end)
            )
            wraps = [self._wrap(subject, first, entry) for entry in entries[start + 1 : end]]
            span = Span(name, (first, last), divisor, *(wraps[0] if wraps else ()))
            spans.append(replace(span, chain=self._chain(subject, wraps)) if wraps[1:] else span)
        return spans

    def _wrap(self, subject: str, start: str, entry: Any) -> tuple[Any, ...]:
        """Check a pair (wrap, side or turns). Give the fields of a `Span` from `wrap` onwards."""
        if not isinstance(entry, Sequence) or len(entry) != 2:
            raise ArgumentError(f"{subject}: {entry!r} is no site, pair (wrap, side) or divisor")
        wrap, side = checks.one_of("wrap", entry[0], self.parts.wraps), entry[1]
        if isinstance(side, Real):
            hinge = self._hinge(f"{subject}: the spool {wrap!r}", start, self.parts.wraps[wrap])
            return wrap, None, hinge, checks.number(f"{subject}: turns", float(side))
        return wrap, None if side is None else checks.one_of("site", side, self.parts.sites)

    def _chain(self, subject: str, wraps: list[tuple[Any, ...]]) -> tuple[Idler, ...]:
        subject, names = f"{subject}: wraps with no site between them", [x[0] for x in wraps]
        if len(wraps) > MAX_IDLERS + 1 or len({*names}) < len(names):
            raise ArgumentError(f"{subject} must differ, and be at most {MAX_IDLERS + 1}")
        if any(self.parts.wraps[name].type != "cylinder" for name in names):
            raise ArgumentError(f"{subject} must be cylinders")
        if wraps[0][1:] == (None,) or any(wrap[1] is None for wrap in wraps[1:]):
            raise ArgumentError(f"{subject} each need a side site, but the first may be a spool")
        for first, second in pairwise(self.parts.wraps[name] for name in names):
            if not _stay_parallel(self.parts, first, second):
                raise ArgumentError(
                    f"{subject} must be parallel however the joints move, "
                    f"and {first.name!r} and {second.name!r} are not"
                )
        return tuple(Idler(*wrap) for wrap in wraps[1:])

    def _hinge(self, subject: str, anchor: str, spool: Wrap) -> str:
        """The name of the joint that winds a spool. The site `anchor` must be on the spool."""
        joints = [joint for joint in self.parts.joints.values() if joint.body == spool.body]
        if spool.type != "cylinder" or not joints or joints[-1].type != "revolute":
            raise ArgumentError(f"{subject} must be a cylinder on a body whose last joint turns")
        axis, site = spool.pose.matrix[:, 2], self.parts.sites[anchor]
        if np.linalg.norm(np.cross(axis, joints[-1].extra["axis"])) > 1e-5:
            raise ArgumentError(f"{subject} must be parallel to joint {joints[-1].name!r}")
        arm = np.cross(axis, site.pose.position - spool.pose.position)
        if site.body != spool.body or np.linalg.norm(arm) < 1e-9:
            raise ArgumentError(f"{subject} must follow a site of its own body, off its axis")
        return joints[-1].name


def _stay_parallel(parts: Parts, first: Wrap, second: Wrap) -> bool:
    """Whether their axes are parallel, and every joint between them keeps them so."""
    axes, chains = [], []
    for wrap in (first, second):
        body, axis, tilting = wrap.body, wrap.pose.matrix[:, 2], set()
        while body != WORLD:
            own = parts.bodies[body]
            tilting |= {body} if own.mocap else set()
            for joint in (each for each in parts.joints.values() if each.body == body):
                is_along = np.linalg.norm(np.cross(axis, joint.extra["axis"])) < 1e-5
                if joint.type in ("ball", "free") or (joint.type == "revolute" and not is_along):
                    tilting.add(body)
            body, axis = own.parent, own.pose.matrix @ axis
        axes.append(axis)
        chains.append(tilting)
    return bool(chains[0] == chains[1] and np.linalg.norm(np.cross(axes[0], axes[1])) < 1e-5)
