"""How a model's bodies fuse into the rigid bodies that the step moves. `rigid` numbers those."""

from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Integers
from surefoot.model.analysis.touching import Touching
from surefoot.model.default_pose import body_trees, first_joints
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.model.subjects import measured_shapes
from surefoot.model.types import LOOSE_JOINTS
from surefoot.physics.held import default_held, held_size

Tables: TypeAlias = dict[str, NDArray[np.generic] | int]
BODY_CONSTRAINTS = "connect", "weld"  # the others couple joints or tendons
_SIZES = {"nq", "na", *(spec.rows for spec in PARAMETERS.values() if spec.rows)}

_ACTUATOR_FAMILIES = {
    "muscle": "muscles",
    "pid": "pids",
    "pid_plugin": "pids",
    "dcmotor": "dcmotors",
    "orientation": "orientations",
}


class Layout:
    """The numbering of the rigid bodies, and what else follows from the model on the host.

    Rigid body 0 is all that is static, and one for each mocap body follows. Each other one is the
    links that one joint moves together, with its origin at the joint's anchor. It has no links if
    another joint of the same body follows.

    Rigid bodies are in order of depth, so that a sweep meets independent ones in a row and the
    processor can overlap them. Loose ones, which are on a free or translational joint, come first,
    so that an inward sweep ends with them. The nodes of cloth and solids come after all the
    `tree_bodies`.
    """

    def __init__(self, model: Model, overridden: Iterable[str] = ()) -> None:
        self.model = model
        self.overridden = frozenset(overridden)  # parameters that may differ from the model's

        self.first_joint = first = first_joints(model)
        # The last joint on the way from the world to each body, and to each joint. Where there is
        # none it is −1, or −1 − k on the k-th mocap body.
        last, above = np.full(model.nbody, -1), np.arange(len(model.joint_body)) - 1
        self.first_jointed = fixed = 1 + model.nmocap  # the first rigid body with dofs
        last[model.mocap_bodies] = -2 - np.arange(model.nmocap)
        for body in np.flatnonzero(model.body_mocap == 0)[1:]:
            last[body] = last[model.body_parent[body]]
            if first[body] < first[body + 1]:
                above[first[body]], last[body] = last[body], first[body + 1] - 1
        depth = np.zeros(len(above) + fixed, np.int64)
        for joint, parent in enumerate(above):
            depth[joint] = depth[parent] + 1
        is_loose = np.isin(np.array(model.joint_types, str), LOOSE_JOINTS)
        # Both have an entry for each vertex. A node is one that moves freely and carries nothing.
        self.is_of_mesh = np.array(model.deformable_types, str)[model.vertex_deformable] != "cable"
        self.is_node = self.is_of_mesh & _is_bare_particle(model)
        of_node = np.isin(model.joint_body, model.vertex_body[self.is_node])
        # The joint of each rigid body that has dofs.
        self.joints = np.lexsort((~is_loose, depth[:-fixed], of_node))

        rigid = np.append(fixed + np.argsort(self.joints), np.arange(fixed)[::-1])
        self.joint_rigid, self.body_rigid = rigid[:-fixed], rigid[last]
        self.rigid_parent = self.by_rigid(rigid[above])
        self.rigid_bodies = len(self.joints) + fixed
        self.tree_bodies = self.rigid_bodies - int(of_node.sum())
        self.rigid_root = self.by_rigid(rigid[first[body_trees(model)[model.joint_body]]])
        self.rigid_root[:fixed] = np.arange(fixed)
        self.rigid_is_loose = self.by_rigid(is_loose & ~of_node)

        has_child = np.isin(np.arange(self.rigid_bodies), self.rigid_parent)
        self.rigid_is_alone = self.by_rigid(is_loose).astype(bool) & ~has_child
        self.touching = touching = Touching(model)
        self.is_static_plane = (np.array(model.shape_types, str) == "plane") & (
            touching.shape_piece == 0
        )
        # `paired_shapes` may touch more than static planes. The first `swept` of them may touch
        # convex shapes.
        is_swept = touching.has_partner(~touching.is_surface)
        is_paired = touching.has_partner(~self.is_static_plane)
        self.paired_shapes = np.r_[np.flatnonzero(is_swept), np.flatnonzero(is_paired & ~is_swept)]
        self.swept = int(is_swept.sum())

    @cached_property
    def plane_pairs(self) -> Integers:
        """Rows of a static plane and a shape that may touch it, by plane and then rigid body."""
        planes = np.flatnonzero(self.is_static_plane)
        shapes = np.argsort(self.body_rigid[self.model.shape_body], kind="stable")
        plane, shape = np.nonzero(self.touching.allows(planes[:, None], shapes))
        return np.asarray(np.c_[planes[plane], shapes[shape]])

    @cached_property
    def measured_shapes(self) -> Integers:
        return measured_shapes(self.model)

    def by_rigid(self, of_joints: NDArray[np.generic], mocap: int = 0) -> NDArray[np.generic]:
        """A table with one row for each joint, as one with a row for each rigid body."""
        fixed = np.zeros((self.first_jointed, *of_joints.shape[1:]), of_joints.dtype)
        fixed[1:] = mocap
        return np.concatenate([fixed, of_joints[self.joints]])

    def uses(self, name: str, unused: float = 0.0) -> NDArray[np.bool]:
        """Which entries of a parameter differ in size from `unused`, or may be overridden."""
        return np.asarray((np.abs(getattr(self.model, name)) != unused) | (name in self.overridden))

    def scalars_using(self, on: str, *quantities: str, unused: float = 0.0) -> Integers:
        """The dofs or tendons that use any of these parameters.

        `on` is "joint" or "tendon". If one dof of a joint uses it, all of that joint's dofs count.
        """
        entries = np.column_stack([self.uses(f"{on}_{each}", unused) for each in quantities])
        used = entries.any(axis=1)
        joints = self.model.dof_joint
        return np.flatnonzero(np.isin(joints, joints[used]) if on == "joint" else used)

    @property
    def has_sticky_materials(self) -> bool:
        return bool(self.uses("shape_adhesion").any() or self.uses("pair_adhesion").any())

    @property
    def limited_balls(self) -> Integers:
        """The ball joints whose angle may have a limit, which their first dof holds."""
        is_ball = np.array(self.model.joint_types, str) == "ball"
        return np.flatnonzero(is_ball & self.uses("joint_upper", np.inf)[self.model.joint_v_start])

    @cached_property
    def in_fluid(self) -> tuple[Integers, Integers]:
        """The bodies on whose inertia boxes a fluid may act, and the ellipsoids on which it may."""
        is_wet = self.uses("fluid_density") | self.uses("fluid_viscosity")
        moves, owners = is_wet & (self.body_rigid >= self.first_jointed), self.model.ellipsoid_body
        boxes = np.setdiff1d(np.flatnonzero(moves & self.uses("body_mass")), owners)
        return boxes, np.flatnonzero(moves[owners])

    @cached_property
    def transmission_kinds(self) -> NDArray[np.str_]:
        """Each actuator's kind in `transmissions.py`, or "" if it needs no row of its own."""
        model, ways = self.model, np.array(self.model.actuator_transmission, str)
        joints = np.array([*model.joint_types, ""])[np.r_[model.dof_joint, -1][model.actuator_dof]]
        sites = np.where(model.actuator_sites[:, 1] < 0, "site", "reference")
        cases = np.char.startswith(ways, "joint"), ways == "site", ways == "slider_crank"
        return np.asarray(np.select(cases, [joints, sites, ways], ""))

    def actuator_groups(self) -> dict[tuple[str, str], Integers]:
        """The actuators, by their family of laws and by what they act along.

        That is "joint" for a dof, and "tendon" for a tendon or any other of the `Rows`.
        """
        model, groups = self.model, dict[tuple[str, str], list[int]]()
        on_row = (model.actuator_tendon >= 0) | (self.transmission_kinds != "")
        for k in np.flatnonzero(on_row | (model.actuator_dof >= 0)).tolist():
            family = _ACTUATOR_FAMILIES.get(model.actuator_types[k], "servos")
            groups.setdefault((family, "tendon" if on_row[k] else "joint"), []).append(k)
        return {key: np.array(own, np.int64) for key, own in groups.items()}

    def tables(self) -> Tables:
        model = self.model
        sizes = {name: getattr(model, name) for name in _SIZES}
        reference, turns = model.joint_reference, np.array(model.joint_types, str) == "revolute"
        return {
            **sizes,
            "nmocap": model.nmocap,
            "nheld": held_size(model),
            "default_held": default_held(model),
            "body_mocap": model.body_mocap,
            "mocap_body": model.mocap_bodies,
            "nv_squared": model.nv**2,
            "nrigid": self.rigid_bodies,
            "tree_bodies": self.tree_bodies,
            "rigid_parent": self.rigid_parent,
            "rigid_root": self.rigid_root,
            "body_parent": model.body_parent,
            "body_rigid": self.body_rigid,
            "body_first_joint": self.first_joint,
            "joint_rigid": self.joint_rigid,
            "joint_anchor": model.joint_anchor,
            "njoint": len(model.joint_types),
            "joint_reference_turn": np.where(turns, reference, 0),
            "joint_reference_shift": np.where(turns, 0, reference)[:, None] * model.joint_axis,
            "shape_body": model.shape_body,
            "shape_body_number": model.contact_bodies.astype(float),
            "dof_rigid": self.joint_rigid[model.dof_joint],
        }


def _is_bare_particle(model: Model) -> NDArray[np.bool]:
    """For each vertex, whether it is a translational body that no other part refers to."""
    is_joined = np.isin(np.array(model.constraint_types, str), BODY_CONSTRAINTS)
    driven = model.joint_body[model.dof_joint[model.actuator_dof[model.actuator_dof >= 0]]]
    used = model.body_parent, model.shape_body, model.site_body, model.wrap_body, driven
    joined = model.spring_bodies, model.junction_bodies, model.constraint_members[is_joined]
    particles = model.joint_body[np.array(model.joint_types, str) == "translational"]
    bodies, is_taken = model.vertex_body, np.bincount(model.vertex_body, minlength=model.nbody) > 1
    is_bare = ~np.isin(bodies, np.concatenate([*used, *(each.ravel() for each in joined)]))
    return np.asarray(
        np.isin(bodies, particles) & is_bare & ~is_taken[bodies] & ~model.vertex_offset.any(axis=1)
    )
