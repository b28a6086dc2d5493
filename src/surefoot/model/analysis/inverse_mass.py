"""The acceleration that a unit force gives, with every joint loose and at its reference."""

import dataclasses
from collections import defaultdict

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.analysis.tendons import tendon_geometry
from surefoot.model.default_pose import (
    body_trees,
    first_joints,
    frames,
    joint_axes,
    reference_q,
    spatial_inertia,
)
from surefoot.model.model import Model
from surefoot.model.softness import SOFT_PARTS
from surefoot.model.types import LOOSE_JOINTS


class Mobility:
    """The inverse of each tree's mass matrix. It raises `LinAlgError` if one is singular."""

    def __init__(self, model: Model) -> None:
        q = reference_q(model)
        self._model, self._dof_joint = model, model.dof_joint
        self._poses, joint_frames = frames(model, q)
        self._trees, owners = body_trees(model), model.joint_body[self._dof_joint]
        self._dof_tree = self._trees[owners]
        self._first_dof = np.searchsorted(owners, np.arange(model.nbody + 1))
        # Each tree has its own origin, so that it loses no digits by standing far away.
        self._origins = np.array([pose.position for pose in self._poses])[self._trees]
        motions = [np.zeros((0, 6))]
        for joint, frame in enumerate(joint_frames):
            axes = joint_axes(model.joint_types[joint], model.joint_axis[joint], frame.matrix).T
            arm = frame.position - self._origins[model.joint_body[joint]]
            motions.append(np.c_[axes[:, :3], axes[:, 3:] + np.cross(arm, axes[:, :3])])
        self._motions = np.concatenate(motions)  # angular, then linear at the origin
        self._moved_by = [np.zeros(0, np.int64)]  # each body's dofs and its ancestors'
        for body in range(1, model.nbody):
            own = np.arange(*self._first_dof[body : body + 2])
            self._moved_by.append(np.r_[self._moved_by[model.body_parent[body]], own])
        # Here a loose joint slides along its body's axes, and not along the world's.
        self._loose = [
            (start, frame.matrix)
            for kind, start, frame in zip(
                model.joint_types, model.joint_v_start, joint_frames, strict=True
            )
            if kind in LOOSE_JOINTS
        ]
        self._tendon_arms = tendon_geometry(model, q)[1]
        self._inverses = {tree: np.linalg.inv(x) for tree, x in self._mass_matrices().items()}

    def along(self, dofs: Integers, shares: Floats) -> float:
        """The inverse mass for a force that is spread over `dofs` in these `shares`."""
        trees = self._dof_tree[dofs]
        parts = ((dofs[trees == tree], shares[trees == tree]) for tree in np.unique(trees))
        return float(sum(share @ self._block(own) @ share for own, share in parts))

    def of_rows(self, jacobian: Floats) -> Floats:
        """The inverse mass J M⁻¹ Jᵀ for each row J of a (rows, nv) Jacobian."""
        rows, found = self._in_own_axes(jacobian), np.zeros(len(jacobian))
        for tree, inverse in self._inverses.items():
            own = rows[:, self._dof_tree == tree]
            found += np.vecdot(own @ inverse, own)
        return found

    def accelerations(self, jacobian: Floats) -> Floats:
        """The size of the dofs' acceleration, under the force along each row of a Jacobian."""
        rows, squares = self._in_own_axes(jacobian), np.zeros(len(jacobian))
        for tree, inverse in self._inverses.items():
            squares += np.square(rows[:, self._dof_tree == tree] @ inverse).sum(axis=1)
        return np.sqrt(squares)

    def of_tendons(self) -> Floats:
        model, found = self._model, self.of_rows(self._tendon_arms)
        for tendon in np.unique(model.term_tendon):  # this order of summing keeps models' digests
            own = model.term_tendon == tendon
            found[tendon] = self.along(model.term_dof[own], model.term_coefficient[own])
        return found

    def of_dofs(self) -> Floats:
        """The diagonal of M⁻¹, averaged over a ball or free joint's turns, and over its slides."""
        each: Floats = np.concatenate([np.zeros(0), *map(np.diag, self._inverses.values())])
        for kind, start in zip(self._model.joint_types, self._model.joint_v_start, strict=True):
            for at in {"ball": [start], "free": [start, start + 3]}.get(kind, []):
                each[at : at + 3] = each[at : at + 3].mean()
        return each

    def of_bodies(self) -> Floats:
        """(nbody, 2): the inverse mass and inverse inertia, each as a mean over three axes."""
        each = np.zeros((self._model.nbody, 2))
        for body in np.flatnonzero(self._trees).tolist():
            turns, slides = np.hsplit(self._motions[self._moved_by[body]], 2)
            jacobian = np.c_[slides + np.cross(turns, self._centre(body)), turns]
            diagonal = (jacobian * (self._block(self._moved_by[body]) @ jacobian)).sum(axis=0)
            each[body] = diagonal.reshape(2, 3).mean(axis=1)
        return each

    def _in_own_axes(self, jacobian: Floats) -> Floats:
        rows = jacobian.copy()
        for start, turn in self._loose:
            rows[:, start : start + 3] = rows[:, start : start + 3] @ turn
        return rows

    def _centre(self, body: int) -> Floats:
        return np.asarray(self._poses[body].apply(self._model.body_com[body]) - self._origins[body])

    def _block(self, dofs: Integers) -> Floats:
        tree = self._dof_tree[dofs[0]]
        local = dofs - self._first_dof[tree]
        return np.asarray(self._inverses[tree][np.ix_(local, local)])

    def _mass_matrices(self) -> dict[int, Floats]:
        """The composite-rigid-body algorithm."""
        model = self._model
        trees, starts = np.unique(self._dof_tree, return_index=True)
        armatures = np.split(model.joint_armature, starts)[1:]
        matrices = dict(zip(trees.tolist(), map(np.diag, armatures), strict=True))
        composite: dict[int, Floats] = defaultdict(lambda: np.zeros((6, 6)))
        for body in np.flatnonzero(self._trees)[::-1].tolist():
            composite[body] += spatial_inertia(model, body, self._poses[body], self._centre(body))
            composite[model.body_parent[body]] += composite[body]
            own, above = np.arange(*self._first_dof[body : body + 2]), self._moved_by[body]
            block = self._motions[own] @ composite[body] @ self._motions[above].T
            matrix, start = matrices[self._trees[body]], self._first_dof[self._trees[body]]
            matrix[np.ix_(own - start, above - start)] += block
            ancestors = len(above) - len(own)
            matrix[np.ix_(above[:ancestors] - start, own - start)] += block[:, :ancestors].T
        arms = self._in_own_axes(self._tendon_arms)
        for tree in matrices if model.tendon_armature.any() else ():
            rows = arms[:, self._dof_tree == tree]
            matrices[tree] += rows.T @ (model.tendon_armature[:, None] * rows)
        return matrices


def with_inverse_masses(model: Model) -> Model:
    """Fill in MuJoCo's `invweight0` for each row, if anything in the model has a `solref`."""
    if not any(getattr(model, f"{part}_solref").any() for part in SOFT_PARTS):
        return model
    mobility = Mobility(model)
    bodies, dofs = np.maximum(mobility.of_bodies(), 0), mobility.of_dofs()
    sliders, owners = _plain_sliders(model), model.joint_body[model.dof_joint]
    bodies[sliders, 0] = 1 / model.body_mass[sliders]
    dofs = np.where(np.isin(owners, sliders), bodies[owners, 0], dofs)
    tendons = np.maximum(mobility.of_tendons(), 0)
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
        own = slice(*first[body : body + 2])
        parent, inertia = parents[body], model.body_inertia[body]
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
