"""The rows of actuators on sites, on slider-cranks, and along an axis of a ball or free joint.

Lengths and moment arms are MuJoCo's. For a site whose reference site turns, the moment arm is not
the length's derivative.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import Index, Real, argument, branch, function, loop, sqrt, table, where
from surefoot.model.analysis.transmissions import moved_dofs
from surefoot.physics.jacobians.dof_axes import DofAxes
from surefoot.physics.jacobians.scalars import Dofs, Rows, first_rows
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.spatial import Force
from surefoot.physics.sensors.mounts import Frame
from surefoot.physics.vectors import ZERO, Quat, Vec3
from surefoot.physics.world import World

_KINDS = "ball", "free", "site", "reference", "slider_crank"


@dataclass(slots=True)
class _Ends:
    row: Index
    actuator: Index
    first: Index  # a site, or a joint's first dof
    second: Index


@dataclass(slots=True)
class _Axis:
    force: Vec3
    torque: Vec3
    is_local: Real  # 1 if it turns with the joint or the site, and 0 if with its reference
    rod_length: Real


def transmission_rows(layout: Layout) -> Integers:
    """(nu,): the row of each actuator, which is its tendon's or its own, or else −1."""
    rows, own = layout.model.actuator_tendon.copy(), layout.transmission_kinds != ""
    rows[own] = first_rows(layout)[-1] + len(layout.limited_balls) + np.arange(own.sum())
    return rows


def tables(layout: Layout) -> Tables:
    model, kinds = layout.model, layout.transmission_kinds
    first = np.maximum(model.actuator_dof, model.actuator_sites[:, 0])
    ends = np.c_[transmission_rows(layout), np.arange(model.nu), first, model.actuator_sites[:, 1]]
    is_local = np.equal(np.array(model.actuator_transmission, str), "joint")
    is_local |= np.equal(np.array(model.actuator_types, str), "orientation")
    found: Tables = {
        "transmission_axis": np.c_[model.actuator_axis, is_local, model.actuator_rod_length],
        "transmission_moves": moved_dofs(model).astype(np.int64),
    }
    for kind in _KINDS:
        found[f"{kind}_transmissions"] = int((kinds == kind).sum())
        found[f"{kind}_transmissions.ends"] = ends[kinds == kind]
    return found | (DofAxes.tables(layout) if (kinds != "").any() else {})


@function
def describe_transmissions(world: World, rows: Rows, dofs: Dofs) -> None:
    kinds = world.features.transmissions
    for kind in sorted(kinds & {"ball", "free"}):
        for ends, axis in _each(kind):
            _along_joint(rows, dofs, ends, axis, is_free=kind == "free")
    if kinds <= {"ball", "free"}:
        return
    axes = DofAxes(dofs.kinematics)
    for kind in sorted(kinds - {"ball", "free"}):
        for ends, axis in _each(kind):
            sites = (ends.first,) if kind == "site" else (ends.first, ends.second)
            frames = [Frame.of(world, site, dofs.kinematics) for site in sites]
            rows.position[ends.row], forces = _ON_SITES[kind](axis, *frames)
            for site, frame, force in zip(sites, frames, forces, strict=True):
                rigid = world.rigid_bodies.of_body[table("site_body", Index)[site]]
                for dof, motion in axes.columns(rigid, frame.arm):
                    moves = table("transmission_moves", Index)[ends.actuator * argument("nv") + dof]
                    with branch(moves > 0):
                        rows.add(ends.row, dof, motion.dot(force))


def _each(kind: str) -> Iterator[tuple[_Ends, _Axis]]:
    for number in loop(0, argument(f"{kind}_transmissions")):
        ends = table(f"{kind}_transmissions.ends", _Ends)[number]
        yield ends, table("transmission_axis", _Axis)[ends.actuator]


def _along_joint(rows: Rows, dofs: Dofs, ends: _Ends, axis: _Axis, *, is_free: bool) -> None:
    turn = Vec3.at(dofs.position, ends.first + 3 * is_free)
    in_child = Quat.of_rotation_vector(turn).matrix.transposed @ axis.torque
    torque = where(axis.is_local > 0, axis.torque, in_child)
    rows.position[ends.row] = 0.0 if is_free else turn.dot(axis.torque)
    for k, arm in enumerate([*axis.force, *torque] if is_free else torque):
        rows.add(ends.row, ends.first + k, arm)


def _turned(axis: _Axis, rotation: Quat) -> Force:
    return Force(rotation.matrix @ axis.torque, rotation.matrix @ axis.force)


def _thrust(axis: _Axis, site: Frame) -> tuple[Real | float, list[Force]]:
    return 0.0, [_turned(axis, site.pose.rotation)]


def _relative(axis: _Axis, site: Frame, reference: Frame) -> tuple[Real, list[Force]]:
    offset = reference.own(site.pose.position - reference.pose.position)
    turn = (reference.pose.rotation.inverse * site.pose.rotation).log()
    force = _turned(axis, where(axis.is_local > 0, site.pose.rotation, reference.pose.rotation))
    return offset.dot(axis.force) + turn.dot(axis.torque), [force, -1.0 * force]


def _slider_crank(axis: _Axis, crank: Frame, slider: Frame) -> tuple[Real, list[Force]]:
    """The slider goes along z. Where the rod cannot reach, it stays abreast of the crank."""
    rail = slider.pose.rotation.matrix @ Vec3.of(0, 0, 1)
    offset = crank.pose.position - slider.pose.position
    across = offset.across(rail)
    square = axis.rod_length * axis.rod_length - across.dot(across)
    reaches = square > 1e-18
    along = sqrt(where(reaches, square, 1))
    force = rail + where(reaches, 1 / along, 0) * across
    length = rail.dot(offset) - where(reaches, along, 0)
    return length, [Force(ZERO, force), -1.0 * Force(offset.cross(force), force)]


_ON_SITES: dict[str, Callable[..., tuple[Real | float, list[Force]]]] = {
    "site": _thrust,
    "reference": _relative,
    "slider_crank": _slider_crank,
}
