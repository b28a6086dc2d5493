"""What a state holds from one control to the next: its mocap bodies, and its constraints' switches.

They are one row of reals: each mocap body's `MocapBody`, and then each constraint's `Switch`.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.checks import Floats
from surefoot.compiler import Array, Index, Mask, Real, argument, real
from surefoot.model.model import Model
from surefoot.physics.vectors import Pose, Quat, Vec3

LATCH = 2
"""As an entry of `active`: a weld or connect is on, and holds its bodies as it found them."""

MOCAP_SIZE, SWITCH_SIZE = 13, 8


@dataclass(slots=True)
class MocapBody:
    pose: Pose  # its quaternion may have any length
    linear: Vec3  # the velocity of its origin over the last control, in world axes
    angular: Vec3


@dataclass(slots=True)
class Switch:
    active: Real  # 0, 1 or `LATCH`
    # Once it has latched, these replace the second body's anchor, and its rotation in the first.
    anchor: Vec3
    rotation: Quat  # all zeros until then

    @property
    def has_latched(self) -> Mask:
        return sum(map(abs, self.rotation), real(0)) > 0


def default_held(model: Model, mocap: Floats | None = None) -> Floats:
    """The held row with the model's switches, and the mocap bodies at rest.

    `mocap` is their (nmocap, 7) poses, which by default are the model's.
    """
    bodies = np.zeros((model.nmocap, MOCAP_SIZE))
    bodies[:, :7] = model.default_mocap if mocap is None else mocap
    switches = np.zeros((model.nconstraint, SWITCH_SIZE))
    switches[:, 0] = model.constraint_active
    return np.concatenate([bodies.ravel(), switches.ravel()])


def held_size(model: Model) -> int:
    return MOCAP_SIZE * model.nmocap + SWITCH_SIZE * model.nconstraint


def mocap_bodies(held: Array[Real]) -> Array[MocapBody]:
    return Array(MocapBody, held.buffer)


def read_switch(held: Array[Real], constraint: Index) -> Switch:
    start = _start(constraint)
    rotation = Quat(held[start + 4], Vec3.at(held, start + 5))
    return Switch(held[start], Vec3.at(held, start + 1), rotation)


def write_switch(held: Array[Real], constraint: Index, switch: Switch) -> None:
    start = _start(constraint)
    for k, value in enumerate((switch.active, *switch.anchor, *switch.rotation)):
        held[start + k] = value


def _start(constraint: Index) -> Index:
    return argument("nmocap") * MOCAP_SIZE + constraint * SWITCH_SIZE
