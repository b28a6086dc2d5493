"""The rows of tendons, of equality constraints and of ball joints' angles."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Integers
from surefoot.compiler import (
    Array,
    Flag,
    Index,
    Real,
    argument,
    branch,
    function,
    loop,
    maximum,
    real,
    scratch,
    table,
    where,
)
from surefoot.compiler.elementary import tan
from surefoot.model.analysis.transmissions import moved_dofs
from surefoot.physics.held import read_switch
from surefoot.physics.jacobians import transmissions
from surefoot.physics.jacobians.scalars import Dofs, Rows, first_rows
from surefoot.physics.jacobians.tendons import Tendons
from surefoot.physics.layout import BODY_CONSTRAINTS, Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion, point_bias
from surefoot.physics.solver import compression
from surefoot.physics.solver.woodbury import row_tables
from surefoot.physics.vectors import Quat, Vec3
from surefoot.physics.world import World

_GROUPS = {"joint": ("joint",), "tendon": ("tendon",), "body": BODY_CONSTRAINTS}


@dataclass(slots=True)
class Equality:
    constraint: Index
    first_row: Index
    end_row: Index
    first: Index  # dofs, tendons or bodies
    second: Index

    @property
    def is_weld(self) -> Flag:
        return self.end_row > self.first_row + 3


@dataclass(slots=True)
class _Quartic:
    constant: Real
    linear: Real
    square: Real
    cube: Real
    fourth: Real

    def about(self, x: Real) -> "_Quartic":
        """The same polynomial, of the distance from `x`, by Horner's scheme."""
        c = [self.constant, self.linear, self.square, self.cube, self.fourth]
        for lowest in range(4):
            for k in reversed(range(lowest, 4)):
                c[k] += x * c[k + 1]
        return _Quartic(*c)


@dataclass(slots=True)
class _Moves:
    """For each body of a connect or a weld, 1 if a joint moves it, and else 0."""

    first: Real
    second: Real


@dataclass(slots=True)
class _Anchors:
    first: Vec3
    second: Vec3


def tables(layout: Layout) -> Tables:
    model, rows, found = layout.model, first_rows(layout), Tendons.tables(layout)
    # A coupling with no second member names its first again, and keeps only its constant term.
    has_leader = model.constraint_members[:, 1:] >= 0
    members = np.where(has_leader, model.constraint_members, model.constraint_members[:, :1])
    owns = {n: np.flatnonzero([x in _GROUPS[n] for x in model.constraint_types]) for n in _GROUPS}
    for name, own in owns.items():
        ends = model.joint_v_start[members[own]] if name == "joint" else members[own]
        found[f"{name}_equalities"] = len(own)
        found[f"{name}_equality_table"] = np.c_[own, rows[own], rows[own + 1], ends]
    moves = np.zeros((len(owns["body"]), layout.rigid_bodies, 2))
    for (number, end), body in np.ndenumerate(members[owns["body"]]):
        rigid = layout.body_rigid[body]
        while rigid:
            moves[number, rigid, end], rigid = 1, layout.rigid_parent[rigid]
    balls = layout.limited_balls
    return found | {
        **transmissions.tables(layout),
        "limited_balls": len(balls),
        "equality_quartic": model.constraint_coefficients * (has_leader | (np.arange(5) == 0)),
        **_sparsity(layout, owns, members, moves.sum(axis=2) > 0),
        "equality_is_hard": 1.0 - model.constraint_solref.any(axis=1),
        "equality_moves": moves,
        "equality_rotation": model.constraint_rotation,
        "first_ball_row": int(rows[-1]),
        "ball_first_dof": model.joint_v_start[balls],
    }


def _sparsity(
    layout: Layout, groups: dict[str, Integers], members: Integers, moves: NDArray[np.bool]
) -> Tables:
    """Which dofs each row has. `moves` has the joints that move each connect's or weld's bodies."""
    model, rows, balls = layout.model, first_rows(layout), layout.limited_balls
    pattern = np.zeros((rows[-1] + len(balls), model.nv), bool)
    pattern[: model.ntendon] = Tendons.pattern(layout)
    for k in groups["joint"]:
        pattern[rows[k], model.joint_v_start[members[k]]] = True
    for k in groups["tendon"]:
        pattern[rows[k]] = pattern[members[k]].any(axis=0)
    is_triple = np.zeros(len(pattern), bool)
    for k, moved in zip(groups["body"], moves, strict=True):
        pattern[rows[k] : rows[k + 1]] = moved[layout.joint_rigid[model.dof_joint]]
        is_triple[rows[k] : rows[k + 1]] = True
    for row, first in enumerate(model.joint_v_start[balls], rows[-1]):
        pattern[row, first : first + 3] = True
    own = moved_dofs(model)[layout.transmission_kinds != ""]
    pattern, is_triple = np.r_[pattern, own], np.r_[is_triple, np.zeros(len(own), bool)]
    return row_tables(pattern, is_triple) | (compression.tables(pattern) if model.nspan else {})


def equalities(group: str) -> Iterator[tuple[Index, Equality]]:
    for number in loop(0, argument(f"{group}_equalities")):
        yield number, table(f"{group}_equality_table", Equality)[number]


def anchors(
    kinematics: Kinematics, parameters: dict[str, Array[Any]], equality: Equality, held: Array[Real]
) -> list[tuple[Index, Vec3]]:
    """For each body of a connect or a weld: its rigid body, and its anchor's arm from that."""
    first, second = (
        parameters[f"constraint_{end}_anchor"][equality.constraint] for end in ("first", "second")
    )
    switch = read_switch(held, equality.constraint)
    second = where(switch.has_latched, switch.anchor, second)
    return [
        (kinematics.rigid_bodies.of_body[body], kinematics.arm(body, anchor))
        for body, anchor in ((equality.first, first), (equality.second, second))
    ]


@function
def describe_rows(
    world: World, kinematics: Kinematics, bias: Array[Motion], dofs: Dofs, held: Array[Real]
) -> Rows:
    """Compute every row. `bias` is each rigid body's acceleration while v stays."""
    tendons, parameters = Tendons(world, kinematics), world.parameters
    rows, types = Rows(tendons), world.features.constraint_types
    joins_bodies = world.features.joins_bodies
    for tendon in tendons.lengths.each():
        rows.position[tendon] = tendons.lengths[tendon]
    for tendon, dof, coefficient in tendons.entries():
        rows.add(tendon, dof, coefficient)
    if tendons.has_spans:
        tendons.add_biases(kinematics.velocity, bias, rows.biases)
    if "joint" in types:
        for _, equality in equalities("joint"):
            for dof, slope in _mimic(rows, equality, dofs.position, dofs.velocity):
                rows.add(equality.first_row, dof, slope)
    if "tendon" in types:
        _couple_tendons(rows)
    if joins_bodies:
        _join_bodies(rows, kinematics, parameters, bias, held)
    if "ball" in world.features.joint_types:
        _ball_angles(rows, dofs)
    if world.features.transmissions:
        transmissions.describe_transmissions(world, rows, dofs)
    rows.finish(dofs)
    if "mocap" in world.features.joint_types and (joins_bodies or tendons.has_spans):
        still, motions = scratch(Real, "nv"), scratch(Motion, "nrigid")
        still.clear()
        kinematics.propagate(still, motions, is_driven=True)
        if joins_bodies:
            _add_mocap_rates(rows, kinematics, parameters, held, motions)
        if tendons.has_spans:
            _add_mocap_pulls(rows, motions)
    return rows


def coupled_tendons(rows: Rows, equality: Equality) -> list[tuple[Index, Real]]:
    """A coupling's two tendons, each with its coefficient in the coupling's row."""
    leader = rows.tendons.lengths[equality.second]
    law = table("equality_quartic", _Quartic)[equality.constraint].about(leader)
    return [(equality.first, real(1)), (equality.second, -law.linear)]


def _couple_tendons(rows: Rows) -> None:
    tendons = rows.tendons
    rates = tendons.rates()
    for _, equality in equalities("tendon"):
        for tendon, slope in _mimic(rows, equality, tendons.lengths, rates):
            if tendons.has_spans:
                # MuJoCo's soft law does not know that a tendon's length curves.
                is_hard = table("equality_is_hard", Real)[equality.constraint]
                rows.biases.add(equality.first_row, is_hard * slope * rows.biases[tendon])
                entries = rows.entries(tendon)
            else:
                entries = tendons.terms(tendon)
            for dof, coefficient in entries:
                rows.add(equality.first_row, dof, slope * coefficient)


def _mimic(
    rows: Rows, equality: Equality, position: Array[Real], velocity: Array[Real]
) -> list[tuple[Index, Real]]:
    """Set the row that holds one scalar to a polynomial of another.

    Returns both scalars, each with its coefficient in that row.
    """
    law = table("equality_quartic", _Quartic)[equality.constraint].about(position[equality.second])
    rate = velocity[equality.second]
    rows.position[equality.first_row] = position[equality.first] - law.constant
    rows.biases[equality.first_row] = -2 * law.square * rate * rate
    return [(equality.first, real(1)), (equality.second, -law.linear)]


def _join_bodies(
    rows: Rows,
    kinematics: Kinematics,
    parameters: dict[str, Array[Any]],
    bias: Array[Motion],
    held: Array[Real],
) -> None:
    position, places = kinematics.position, scratch(_Anchors, "body_equalities")
    for number, equality in equalities("body"):
        (one, first), (other, second) = ends = anchors(kinematics, parameters, equality, held)
        places[number] = _Anchors(position[one] + first, position[other] + second)
        near, far = (point_bias(kinematics.velocity[s].angular, bias[s], arm) for s, arm in ends)
        gap = position[other] - position[one] + (second - first)
        _set_three(rows, equality.first_row, gap, far - near)
        with branch(equality.is_weld):
            switch = read_switch(held, equality.constraint)
            aim = table("equality_rotation", Quat)[equality.constraint]
            aim = where(switch.has_latched, switch.rotation, aim)
            aim = kinematics.body_pose(equality.first).rotation * aim
            twist = kinematics.body_pose(equality.second).rotation * aim.inverse
            error = where(twist.w < 0, -2, 2) * twist.vector
            _set_three(rows, equality.first_row + 3, error, bias[other].angular - bias[one].angular)
        for joint in kinematics.outward():
            moves = table("equality_moves", _Moves)[number * argument("nrigid") + joint.rigid]
            place, origin = places[number], position[joint.rigid]
            lever = moves.second * (place.second - origin) - moves.first * (place.first - origin)
            for dof, axis in zip(joint.dofs, joint.axes(), strict=True):
                own = (moves.second - moves.first) * axis
                for k, slope in enumerate(own.linear + axis.angular.cross(lever)):
                    rows.add(equality.first_row + k, dof, slope)
                with branch(equality.is_weld):
                    for k, slope in enumerate(own.angular):
                        rows.add(equality.first_row + (3 + k), dof, slope)


def _add_mocap_rates(
    rows: Rows,
    kinematics: Kinematics,
    parameters: dict[str, Array[Any]],
    held: Array[Real],
    motions: Array[Motion],
) -> None:
    """Add to connects' and welds' rates the share of `motions`, which mocap bodies alone give."""
    for _, equality in equalities("body"):
        near, far = (
            motions[s].at(arm) for s, arm in anchors(kinematics, parameters, equality, held)
        )
        for k, rate in enumerate(far.linear - near.linear):
            rows.velocity.add(equality.first_row + k, rate)
        with branch(equality.is_weld):
            for k, rate in enumerate(far.angular - near.angular, 3):
                rows.velocity.add(equality.first_row + k, rate)


def _add_mocap_pulls(rows: Rows, motions: Array[Motion]) -> None:
    """As `_add_mocap_rates`, for spatial tendons and their couplings."""
    rates = scratch(Real, "ntendon")
    rates.clear()
    rows.tendons.add_spatial_rates(motions, rates)
    for tendon in rates.each():
        rows.velocity.add(tendon, rates[tendon])
    for _, equality in equalities("tendon"):
        for tendon, slope in coupled_tendons(rows, equality):
            rows.velocity.add(equality.first_row, slope * rates[tendon])


def _set_three(rows: Rows, first: Index, errors: Vec3, biases: Vec3) -> None:
    for k in range(3):
        rows.position[first + k], rows.biases[first + k] = errors[k], biases[k]


def _ball_angles(rows: Rows, dofs: Dofs) -> None:
    for ball in loop(0, argument("limited_balls")):
        row, first = argument("first_ball_row") + ball, table("ball_first_dof", Index)[ball]
        turn = Vec3.at(dofs.position, first)
        rows.position[row], axis = turn.length, turn.normalised()
        rows.biases[row] = _ball_bias(turn, Vec3.at(dofs.velocity, first))
        for k, slope in enumerate(axis):
            rows.add(row, first + k, slope)


def _ball_bias(turn: Vec3, spin: Vec3) -> Real:
    """The acceleration of a ball joint's angle, while it keeps its spin."""
    across = spin.cross(turn.normalised())
    angle = maximum(turn.length, 0.02)  # rad; near no turn the axis, and so this, is singular
    return across.dot(across) / (2 * tan(angle / 2))
