"""Which shapes may touch which. `docs/contact.md` gives the rules."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.checks import Integers
from surefoot.model.model import Model
from surefoot.model.types import SURFACES


class Touching:
    def __init__(self, model: Model) -> None:
        self._model = model
        # A piece is a set of bodies that are fixed together. Its number is that of its first body,
        # which has a joint or is a mocap body. All static bodies are piece 0.
        piece = np.zeros(model.nbody, np.int64)
        piece[model.mocap_bodies] = model.mocap_bodies
        piece[model.joint_body] = model.joint_body
        for body in np.flatnonzero(piece == 0)[1:]:
            piece[body] = piece[model.body_parent[body]]
        # A joint's ends are two pieces, but a static end is only the parent body itself.
        self._end = np.where(piece > 0, piece, np.arange(model.nbody))
        joints = np.c_[self._end[model.body_parent[model.joint_body]], model.joint_body]
        self._joints = joints[joints[:, 0] > 0]
        robots = np.unique(np.c_[model.body_robot, piece], axis=0)[:, 0]
        has_joints = np.bincount(robots)[model.body_robot] > 1
        self._robot = np.where(has_joints, model.body_robot, 0)

        self.body_piece, self.shape_piece = piece, piece[model.shape_body]
        self.is_on_mocap = model.body_mocap[self.shape_piece] > 0  # it moves, but has no dofs
        self.has_dofs = (self.shape_piece > 0) & ~self.is_on_mocap
        types = np.array(model.shape_types, str)
        self.is_mesh, is_bottomless = types == "mesh", np.isin(types, SURFACES)
        self.is_surface = is_bottomless | self.is_mesh  # all that is not met as a convex shape
        self.is_ground = is_bottomless & (self.shape_piece == 0)

    def allows(self, first: ArrayLike, second: ArrayLike) -> NDArray[np.bool]:
        """Whether each pair may touch, for two arrays of shape numbers that broadcast."""
        a, b = np.asarray(first, np.int64), np.asarray(second, np.int64)
        return np.asarray(self._rules_allow(a, b) & (self.shape_piece[a] != self.shape_piece[b]))

    def classes(self) -> tuple[Integers, NDArray[np.bool]]:
        """A class for each shape, and which classes may touch unless they are on one piece.

        Loose bodies share a class, so the table stays small however many there are.
        """
        model, body = self._model, self._model.shape_body
        is_special = (self._robot[body] > 0) | np.isin(body, model.excluded_bodies)
        is_special |= np.isin(self._end[body], self._joints)
        traits = model.shape_group, model.shape_mask, self.is_surface, self.shape_piece > 0
        shapes = np.arange(model.nshape)
        paired = np.where(np.isin(shapes, model.pair_shapes), shapes, -1)
        keys = np.c_[
            *traits, np.where(is_special, body, -1), paired, self.is_on_mocap, self.is_mesh
        ]
        _, firsts, classes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return classes.reshape(-1), self._rules_allow(firsts[:, None], firsts)

    def has_partner(self, among: NDArray[np.bool]) -> NDArray[np.bool]:
        """Which of these shapes may touch another of them."""
        classes, allowed = self.classes()
        lowest, highest = np.full(len(allowed), 2**62), np.full(len(allowed), -1)
        np.minimum.at(lowest, classes[among], self.shape_piece[among])
        np.maximum.at(highest, classes[among], self.shape_piece[among])
        least = np.where(allowed, lowest, 2**62).min(axis=1, initial=2**62)[classes]
        greatest = np.where(allowed, highest, -1).max(axis=1, initial=-1)[classes]
        return np.asarray(among & ((least < self.shape_piece) | (greatest > self.shape_piece)))

    def _rules_allow(self, a: Integers, b: Integers) -> NDArray[np.bool]:
        model, group, mask = self._model, self._model.shape_group, self._model.shape_mask
        one, other = model.shape_body[a], model.shape_body[b]
        are_filtered = _is_among(self._end[one], self._end[other], self._joints)
        are_filtered |= (self._robot[one] == self._robot[other]) & (self._robot[one] > 0)
        is_allowed = (
            ((group[a] & mask[b] | group[b] & mask[a]) != 0)
            & (~are_filtered | self.is_ground[a] | self.is_ground[b])
            & ~_is_among(one, other, model.excluded_bodies)
        )
        is_allowed |= _is_among(a, b, model.pair_shapes)
        has_mocap = self.is_on_mocap[a] | self.is_on_mocap[b]
        is_allowed &= ~has_mocap | self.has_dofs[a] | self.has_dofs[b]
        return np.asarray(is_allowed & ~(self.is_surface[a] & self.is_surface[b]))


def _is_among(one: Integers, other: Integers, pairs: Integers) -> NDArray[np.bool]:
    count = 2**31
    return np.isin(one * count + other, np.r_[pairs @ [count, 1], pairs @ [1, count]])
