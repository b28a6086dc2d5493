"""Check the targets of inverse kinematics, and make a state of its answer."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot import checks
from surefoot.compiler import Array, Real, where
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.model import Model
from surefoot.physics.layout import Layout
from surefoot.physics.multibody.inverse_kinematics import InverseKinematics, Settings, Target
from surefoot.runtime.status import Status
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.engine import Engine
from surefoot.simulation.held import HeldLayout
from surefoot.simulation.kernels.control import Control
from surefoot.simulation.kernels.quantities import Computed, Quantity
from surefoot.simulation.outputs import Outputs
from surefoot.simulation.queries.evaluation import (
    ANSWER,
    Evaluation,
    ask,
    check_inputs,
    side_by_side,
)
from surefoot.simulation.state import FIELDS, State

MAX_RESTARTS = 1000


@dataclass(frozen=True)
class _JointPositions(Quantity):
    name, if_flagged = "positions", "They keep their q, and their errors are infinite."
    targets: tuple[Target, ...]

    @property
    def vector_size(self) -> int:
        return sum(each.size for each in self.targets)

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        solver = InverseKinematics(control.world, self.targets, vector, Settings(constants))
        status = where(solver.has_zero_quaternion(), float(Status.BAD_CONTROL), 0)
        return Computed(solver.solve(), [solver.q, solver.errors], status)


def inverse_kinematics(
    engine: Engine,
    state: State,
    poses: Mapping[str, AnyArray],
    joints: Iterable[str] | None,
    tolerance: float,
    restarts: int,
    params: object,
) -> State:
    model = engine.model
    targets, vector = _targets(model, poses)
    own = "targets", vector, (vector.shape[-1],)
    given, is_squeezed = check_inputs(engine, state, params, own)
    tolerance = checks.positive("tolerance", tolerance)
    attempts = 1 + checks.whole("restarts", restarts, 0, MAX_RESTARTS)
    constants = np.r_[tolerance, attempts, *_settings(model, targets, joints)]
    shape = (model.nq + 2 * len(targets),)
    question = Evaluation(engine, _JointPositions(targets), shape, tuple(constants.tolist()))
    found = ask(engine, question, given)[ANSWER]

    # An error is never exactly zero, so a zero marks a flagged world, which stays as it was.
    start = {name: arrays.convert(given[name], [found]) for name in FIELDS}
    choose, is_solved = arrays.namespace(arrays.library_of([found])).where, found[:, -1:] > 0
    errors = choose(is_solved, found[:, model.nq :], np.inf)
    errors = {"position_error": errors[:, ::2], "rotation_error": errors[:, 1::2]}
    solved = State(**start, default_q=state.default_q, held_layout=HeldLayout.of(model))
    solved = solved.replace(q=choose(is_solved, found[:, : model.nq], start["q"]))
    solved = dataclasses.replace(solved, outputs=Outputs(**errors))
    return solved.squeeze() if is_squeezed else solved


def _targets(model: Model, poses: Mapping[str, AnyArray]) -> tuple[tuple[Target, ...], AnyArray]:
    """The frame and the kind of each target, and all their poses in one array."""
    if not isinstance(poses, Mapping) or not poses:
        raise ArgumentError('targets must map names of sites or bodies to poses, as {"tcp": pose}')
    targets, values = [], []
    for name, pose in poses.items():
        names = model.site_names if name in model.site_names else model.body_names
        if name not in names:
            raise ArgumentError(unknown_name("site or body", name, model.site_names + names))
        values.append(array := arrays.as_array(label := f"targets[{name!r}]", pose))
        arrays.require_shape(label, array, *[(*n, k) for k in (7, 3, 4) for n in ((), ("worlds",))])
        size = array.shape[-1]
        targets.append(Target(names is model.site_names, names.index(name), size != 4, size != 3))
    if len(counts := sorted({len(each) for each in values if each.ndim == 2})) > 1:
        raise ArgumentError(f"targets must be for one number of worlds, not for {counts}")
    return tuple(targets), side_by_side(values, *counts)


def _settings(
    model: Model, targets: tuple[Target, ...], joints: Iterable[str] | None
) -> tuple[NDArray[np.generic], ...]:
    """For `Settings`: the dofs that may move, their strides, and the constraints that hold."""
    layout, carries = Layout(model), np.zeros(len(model.joint_names), bool)
    for target in targets:
        body = model.site_body[target.number] if target.is_site else target.number
        rigid = layout.body_rigid[body]
        while rigid >= layout.first_jointed:
            carries[layout.joints[rigid - layout.first_jointed]] = True
            rigid = layout.rigid_parent[rigid]
    is_free = np.ones_like(carries) if model.nconstraint else carries
    if joints is not None:
        names = joints if isinstance(joints, Iterable) and not isinstance(joints, str) else [joints]
        chosen = [checks.one_of("joint", name, model.joint_names) for name in names]
        is_free = np.isin(model.joint_names, chosen)
    is_limited = np.isfinite(model.joint_upper - model.joint_lower)
    turns = np.array(model.joint_types, str)[model.dof_joint] == "revolute"
    is_restarted = (is_free & carries)[model.dof_joint] & (turns | is_limited)
    strides = np.zeros(model.nv)
    strides[is_restarted] = np.sqrt(_primes(int(is_restarted.sum()))) % 1
    # A weld to a mocap body pulls the robot along, and is no part of its mechanism.
    joins_bodies = np.isin(np.array(model.constraint_types, str), ["connect", "weld"])
    carried = np.flatnonzero((layout.body_rigid > 0) & (layout.body_rigid < layout.first_jointed))
    on_mocap = np.isin(model.constraint_members, carried).any(axis=1) & joins_bodies
    return is_free[model.dof_joint], strides, ~on_mocap


def _primes(count: int) -> list[int]:
    """The first `count` primes.

    Their square roots are independent over the rationals, so as strides they spread the restarts
    evenly over the joints' ranges.
    """
    primes: list[int] = []
    number = 2
    while len(primes) < count:
        if all(number % each for each in primes):
            primes.append(number)
        number += 1
    return primes
