"""Each world's parameters, and the rigid bodies that they add up to."""

from typing import Any

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    batch,
    branch,
    detach,
    function,
    loop,
    scratch,
    table,
    when,
    where,
    zero,
)
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.multibody.spatial import Inertia
from surefoot.physics.vectors import HOME, Mat3, Pose, Quat, Sym3, Vec3

_ENTRY_TYPES: dict[tuple[int, ...], type] = {(): Real, (3,): Vec3, (4,): Quat, (3, 3): Mat3}
VAST = 1e12  # kg: the mass of what is static


@function
def read_parameters() -> dict[str, Array[Any]]:
    """Copy in every parameter, whether the worlds share it or each has its own."""
    arrays: dict[str, Array[Any]] = {}
    for name, spec in PARAMETERS.items():
        arrays[name] = scratch(_ENTRY_TYPES[spec.entry], spec.rows or 1)
        arrays[name].copy_from(batch(f"params.{name}"))
    return arrays


class RigidBodies:
    """Fuses the bodies that are fixed to one another, once a call and differentiably."""

    def __init__(self, parameters: dict[str, Array[Any]]) -> None:
        self._parameters = parameters
        self.of_body = table("body_rigid", Index)
        self.body_pose = scratch(Pose, "nbody")  # in its rigid body
        self.body_inertia = scratch(Inertia, "nbody")  # likewise
        self.placement = scratch(Pose, "nrigid")  # in the parent rigid body, at joint position 0
        self.inertia = scratch(Inertia, "nrigid")  # in the rigid body's own axes
        self.centre = scratch(Vec3, "nrigid")  # of mass, likewise; the origin if there is none
        # Of each rigid body with all that hangs on it. They are `VAST` if it has no dofs.
        self.moved_mass, self.moved_inertia = scratch(Real, "nrigid"), scratch(Real, "nrigid")
        self.tree_mass = scratch(Real, "nrigid")
        self.inverse_moved_mass = scratch(Real, "nv")  # 1/kg

    @function
    def fuse(self) -> None:
        self._place_bodies()
        self._sum_inertias()
        self._sum_moved_masses()
        self._sum_tree_masses()

    def _place_bodies(self) -> None:
        offset, orientation = self._parameters["body_offset"], self._parameters["body_orientation"]
        first, rigid_of = table("body_first_joint", Index), table("joint_rigid", Index)
        anchor = table("joint_anchor", Vec3)
        self.body_pose[0] = HOME
        for body in loop(1, argument("nbody")):
            above = self.body_pose[table("body_parent", Index)[body]]
            pose = above @ Pose(offset[body], orientation[body].normalised())
            is_jointed = first[body + 1] > first[body]
            is_mocap = table("body_mocap", Index)[body] > 0
            with branch(~is_jointed & ~is_mocap):
                self.body_pose[body] = pose
            with branch(is_mocap):
                self.body_pose[body] = HOME
            with branch(is_jointed):
                self.placement[rigid_of[first[body]]] = pose @ _joint_frame(first[body])
                for joint in loop(first[body] + 1, first[body + 1]):
                    frame = _joint_frame(joint)
                    from_last = Pose(frame.position - anchor[joint - 1], frame.rotation)
                    self.placement[rigid_of[joint]] = from_last
                self.body_pose[body] = Pose(-anchor[first[body + 1] - 1], HOME.rotation)

    def _sum_inertias(self) -> None:
        mass, com, inertia = (self._parameters[f"body_{n}"] for n in ("mass", "com", "inertia"))
        for rigid in loop(0, argument("nrigid")):
            self.inertia[rigid] = zero(Inertia)
        for body in loop(1, argument("nbody")):
            pose, given = self.body_pose[body], inertia[body]
            turn = pose.rotation.matrix
            symmetric = 0.5 * Sym3.upper(given + given.transposed)
            own = Inertia.about_com(mass[body], pose.apply(com[body]), symmetric.rotated(turn))
            self.body_inertia[body] = own
            rigid = self.of_body[body]
            # No force moves a mocap body, so it gets no inertia.
            with branch(rigid.equals(0) | (rigid > argument("nmocap"))):
                self.inertia.add(rigid, own)
        for rigid in loop(0, argument("nrigid")):
            whole = self.inertia[rigid]
            self.centre[rigid] = where(whole.mass > 1e-15, 1 / whole.mass, 0) * whole.moment

    def _sum_moved_masses(self) -> None:
        """Find the masses to which the solver's tolerance and its stiffest terms are relative.

        Armature counts as mass at 1 m, and for a dof so does rotational inertia, so that a massless
        link or rotor moves some.
        """
        mass, inertia, parent = self.moved_mass, self.moved_inertia, table("rigid_parent", Index)
        for array in (mass, inertia):
            array.clear()
            for rigid in loop(0, argument("nmocap") + 1):
                array[rigid] = VAST
        for rigid in loop(1, argument("nrigid"), reverse=True):
            own = self.inertia[rigid]
            mass.add(rigid, own.mass)
            inertia.add(rigid, (own.rotational.xx + own.rotational.yy + own.rotational.zz) / 2)
            mass.add(parent[rigid], mass[rigid])
            inertia.add(parent[rigid], inertia[rigid])
        for dof in loop(0, argument("nv")):
            mass.add(table("dof_rigid", Index)[dof], self._parameters["joint_armature"][dof])
        for dof in loop(0, argument("nv")):
            rigid = table("dof_rigid", Index)[dof]
            self.inverse_moved_mass[dof] = detach(1 / (mass[rigid] + inertia[rigid]))

    def _sum_tree_masses(self) -> None:
        totals, root = scratch(Real, "nrigid"), table("rigid_root", Index)
        totals.clear()
        for rigid in loop(0, argument("nmocap") + 1):
            totals[rigid] = VAST
        for rigid in loop(1, argument("nrigid")):
            totals.add(root[rigid], self.inertia[rigid].mass)
        for rigid in loop(0, argument("nrigid")):
            self.tree_mass[rigid] = totals[root[rigid]]


def _joint_frame(joint: Index) -> Pose:
    """In its body, and moved back by its reference position."""
    axis = table("rigid_axis", Vec3)[table("joint_rigid", Index)[joint]]
    position = table("joint_anchor", Vec3)[joint] - table("joint_reference_shift", Vec3)[joint]
    rotation, angle = Variable(HOME.rotation), table("joint_reference_turn", Real)[joint]
    with when(angle != 0):
        rotation.set(Quat.about(axis, -angle))
    frame = scratch(Pose, "njoint")  # the backward pass reads it again
    frame[joint] = Pose(position, rotation.get())
    return frame[joint]
