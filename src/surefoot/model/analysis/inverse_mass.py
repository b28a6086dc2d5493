"""The acceleration that a unit force gives, with every joint loose and at its reference."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.default_pose import (
    body_trees,
    first_joints,
    frames,
    joint_axes,
    spatial_inertia,
)
from surefoot.model.model import Model
from surefoot.model.softness import SOFT_PARTS
from surefoot.model.types import SINGLE_AXIS_JOINTS


class InverseMass:
    """M⁻¹, in one block for each tree. It raises `LinAlgError` if a block of M is singular."""

    def __init__(self, model: Model) -> None:
        q, is_single = model.default_q.copy(), np.isin(model.joint_types, SINGLE_AXIS_JOINTS)
        q[model.joint_q_start[is_single]] = model.joint_reference[is_single]
        self._model, self._blocks = model, dict[int, tuple[slice, Floats]]()
        self._dof_tree = body_trees(model)[model.joint_body[model.dof_joint]]
        # (nbody, 2): of the centre of mass and of the rotation, as means over three axes.
        self.of_bodies = np.zeros((model.nbody, 2))
        for bodies, dofs, jacobians, inertias in _trees(model, q):
            mass = np.tensordot(jacobians, inertias @ jacobians, ([0, 1], [0, 1]))  # Σ Jᵀ I J
            inverse = np.asarray(np.linalg.inv(mass + np.diag(model.joint_armature[dofs])), float)
            diagonal = np.vecdot(np.tensordot(jacobians, inverse, 1), jacobians)  # of J M⁻¹ Jᵀ
            self.of_bodies[bodies] = diagonal.reshape(-1, 2, 3).mean(axis=2)[:, ::-1]
            self._blocks[bodies[0]] = dofs, inverse

    def along(self, dofs: Integers, shares: Floats) -> float:
        """For a force that is shared out like this among these dofs."""
        force = np.bincount(dofs, shares, self._model.nv)
        blocks = (self._blocks[tree] for tree in np.unique(self._dof_tree[dofs]))
        return float(sum(force[own] @ inverse @ force[own] for own, inverse in blocks))

    def of_dofs(self) -> Floats:
        """The three turns of a ball or free joint share their mean, as do a free joint's slides."""
        each: Floats = np.concatenate(
            [np.zeros(0), *(np.diag(x) for _, x in self._blocks.values())]
        )
        for kind, start in zip(self._model.joint_types, self._model.joint_v_start, strict=True):
            for at in {"ball": [start], "free": [start, start + 3]}.get(kind, []):
                each[at : at + 3] = each[at : at + 3].mean()
        return each


def _trees(model: Model, q: Floats) -> Iterator[tuple[Integers, slice, Floats, Floats]]:
    """Each tree's bodies and dofs, and the bodies' Jacobians (bodies, 6, dofs) and inertias.

    Both are at the centres of mass, in world axes, and angular before linear.
    """
    (poses, joint_frames), joints = frames(model, q), model.dof_joint
    spans = map(joint_axes, model.joint_types, model.joint_axis, (x.matrix for x in joint_frames))
    turns, slides = np.hsplit(np.hstack([np.zeros((6, 0)), *spans]).T, 2)
    pivots, owners = np.array([x.position for x in joint_frames])[joints], model.joint_body[joints]
    centres = np.array([*map(Pose.apply, poses, model.body_com)])
    ends = np.arange(model.nbody) + 1  # of each body's subtree, since bodies run depth first
    for body in range(model.nbody - 1, 0, -1):
        ends[model.body_parent[body]] = max(ends[model.body_parent[body]], ends[body])
    for root in np.unique(body_trees(model))[1:]:
        bodies, dofs = np.arange(root, ends[root]), slice(*owners.searchsorted([root, ends[root]]))
        linear = slides[dofs] + np.cross(turns[dofs], centres[bodies, None] - pivots[dofs])
        moves = (owners[dofs] <= bodies[:, None]) & (bodies[:, None] < ends[owners[dofs]])
        jacobians = np.dstack([turns[dofs] * moves[..., None], linear * moves[..., None]]).mT
        inertias = [spatial_inertia(model, body, poses[body], np.zeros(3)) for body in bodies]
        yield bodies, dofs, jacobians, np.array(inertias)


def with_inverse_masses(model: Model) -> Model:
    """With MuJoCo's `invweight0` for each row, if anything in the model has a `solref`."""
    if not any(getattr(model, f"{part}_solref").any() for part in SOFT_PARTS):
        return model
    inverse = InverseMass(model)
    bodies, dofs = np.maximum(inverse.of_bodies, 0), inverse.of_dofs()
    sliders, owners = _plain_sliders(model), model.joint_body[model.dof_joint]
    bodies[sliders, 0] = 1 / model.body_mass[sliders]
    dofs = np.where(np.isin(owners, sliders), bodies[owners, 0], dofs)
    terms = (model.term_tendon == tendon for tendon in range(model.ntendon))
    tendons = np.array(
        [inverse.along(model.term_dof[own], model.term_coefficient[own]) for own in terms], float
    )
    single = {"joint": dofs[model.joint_v_start], "tendon": tendons}
    constraints = np.zeros((model.nconstraint, 2))
    for k, kind in enumerate(model.constraint_types):
        members = model.constraint_members[k][model.constraint_members[k] >= 0]
        constraints[k, 0] = single.get(kind, bodies[:, 0])[members].sum()
        if kind == "weld":  # MuJoCo's error is half the angle times the torque scale
            constraints[k, 1] = bodies[members, 1].sum() * 4 / model.constraint_torque_scale[k] ** 2
    return dataclasses.replace(
        model,
        shape_inverse_mass=bodies[model.shape_body, 0],
        joint_limit_inverse_mass=dofs,
        tendon_limit_inverse_mass=tendons,
        constraint_inverse_mass=constraints,
    )


def _plain_sliders(model: Model) -> list[int]:
    """The bodies for which MuJoCo takes 1 / mass, whatever their armature and number of axes."""
    first, parents, found = first_joints(model), model.body_parent, []
    for body in np.setdiff1d(model.joint_body, parents).tolist():
        own, parent, inertia = (
            slice(*first[body : body + 2]),
            parents[body],
            model.body_inertia[body],
        )
        if (
            {*model.joint_types[own]} <= {"prismatic", "translational"}
            and (parent == 0 or (parents[parent] == 0 and first[parent] == first[parent + 1]))
            and (np.count_nonzero(model.joint_axis[own].round(12), axis=1) == 1).all()
            and not np.r_[model.body_com[body], model.joint_anchor[own].ravel()].round(12).any()
            and np.abs(np.triu(inertia, 1)).max() <= 1e-12 * np.trace(inertia)
            and model.body_mass[body] > 0
        ):
            found.append(body)
    return found
