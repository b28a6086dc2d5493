"""Springs that yield. How far the rest of each has moved is in the state's `act`.

A dof has one entry. A tendon has two: for its rest, and for the other end of its slack.
"""

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    branch,
    maximum,
    minimum,
    scratch,
    table,
    where,
)
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.joints import Ball
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.vectors import Quat, Vec3
from surefoot.physics.world import World

ENDLESS = 1e12  # m or rad: a stretch that nothing reaches


def tables(layout: Layout) -> Tables:
    model = layout.model
    counts = np.r_[model.joint_plastic, 2 * model.tendon_plastic]
    first = model.na - model.nsoil_state - model.nplastic
    entries = np.where(counts > 0, first + np.cumsum(counts) - counts, -1)
    keeps_zero = (model.tendon_rest == model.tendon_slack) & (model.tendon_slack > 0)
    return {
        "joint_plastic_entry": entries[: model.nv],
        "tendon_plastic_entry": entries[model.nv :],
        "tendon_keeps_zero": keeps_zero.astype(float),
    }


class Rests:
    """Where the springs of all dofs or all tendons now rest, and how far they can stretch."""

    def __init__(self, world: World, owner: str) -> None:
        self._world, self._owner, self._entry = world, owner, table(f"{owner}_plastic_entry", Index)
        self.yields = owner in world.features.plastic_springs
        self.rest: Array[Real] = world.parameters[f"{owner}_rest"]
        self.slack: Array[Real] = world.parameters["tendon_slack"]
        if self.yields:
            self._read_state()

    def _read_state(self) -> None:
        act, rest, slack = self._world.act, self.rest, self.slack
        self.rest, self.limit = (
            scratch(Real, "nv" if self._owner == "joint" else "ntendon") for _ in range(2)
        )
        self.slack = scratch(Real, "ntendon")
        for k in self.rest.each():
            self.rest[k], entry = rest[k], self._entry[k]
            if self._owner == "tendon":
                self.slack[k] = slack[k]
            with branch(entry < 0):
                self.limit[k] = ENDLESS
            with branch(entry > -1):
                self.limit[k] = maximum(0, self._world.parameters[f"{self._owner}_spring_yield"][k])
                self.rest.add(k, act[entry])
                if self._owner == "tendon":
                    self.slack.add(k, act[entry] - act[entry + 1])

    def flow_joints(self, kinematics: Kinematics, q: Array[Real], next_act: Array[Real]) -> None:
        """Drag each rest along, until it is within the yield of `q`."""
        for joint in kinematics.outward():
            if joint.dof_count == 1 or type(joint) is Ball:
                with branch((entry := self._entry[joint.dofs[0]]) > -1):
                    rest, limit = joint.read(self.rest), self.limit[joint.dofs[0]]
                    for k, move in enumerate(_dragged(rest, joint.errors(q, rest), limit)):
                        next_act[entry + k] = self._world.act[entry + k] + move

    def flow_tendon(self, tendon: Index, stretch: Real, next_act: Array[Real]) -> None:
        """Drag a tendon's rest along. As in MuJoCo, slack that starts at length 0 still does."""
        with branch((entry := self._entry[tendon]) > -1):
            move = _excess(stretch, self.limit[tendon])
            lower = self._world.act[entry + 1]
            stays = (table("tendon_keeps_zero", Real)[tendon] > 0) & (lower == 0) & (move > 0)
            next_act[entry] = self._world.act[entry] + move
            next_act[entry + 1] = lower + where(stays, 0, move)


def _excess(stretch: Real, limit: Real) -> Real:
    return stretch - minimum(limit, maximum(-limit, stretch))


def _dragged(rest: list[Real], stretch: list[Real], limit: Real) -> list[Real]:
    """How far a rest moves: a number, or a rotation vector."""
    if len(stretch) == 1:
        return [_excess(stretch[0], limit)]
    before, error = Vec3(*rest), Vec3(*stretch)
    turn = (1 - limit / maximum(error.length, limit)) * error
    after = (Quat.of_rotation_vector(before) * Quat.of_rotation_vector(turn)).log()
    return [where(error.length > limit, move, 0) for move in after - before]
