"""Tangent coordinates, in which a small change of q has the shape and the meaning of v."""

from typing import NamedTuple

import numpy as np

from surefoot.compiler import in_default_mode
from surefoot.model.model import Model
from surefoot.model.types import JOINT_COORDINATES
from surefoot.runtime.status import announce
from surefoot.simulation.adjoint import pull_back
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.calls import Call, constants, require_memory_for
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.rollout import Rollout


class Linearization(NamedTuple):
    """δx' = A δx + B δctrl, for x = (q, v, act) in tangent coordinates."""

    A: Reals  # (worlds, 2 nv + na, 2 nv + na)
    B: Reals  # (worlds, 2 nv + na, nu)


def _basis(model: Model, q: Reals, turn_scale: float) -> Reals:
    """(worlds, nv, nq): how q changes along each dof, with quaternions times `turn_scale`."""
    basis = np.zeros((len(q), model.nv, model.nq), q.dtype)
    for kind, at, dof in zip(
        model.joint_types, model.joint_q_start, model.joint_v_start, strict=True
    ):
        size = JOINT_COORDINATES[kind]
        plain = size.q if size.q == size.v else size.q - 4
        basis[:, dof + np.arange(plain), at + np.arange(plain)] = 1
        if size.q != size.v:
            at, dof = at + plain, dof + plain
            w, x, y, z = turn_scale * q[:, at : at + 4].T
            rows = np.array([[-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])  # q i, q j and q k
            basis[:, dof : dof + 3, at : at + 4] = np.moveaxis(rows, 2, 0)
    return basis


@in_default_mode
def linearize(engine: Engine, call: Call, given: dict[str, AnyArray]) -> Linearization:
    """One backward pass for each row."""
    model, nv = engine.model, engine.model.nv
    size = 2 * nv + model.na
    # The two bases and the tape take up to three times as much as the matrices.
    require_memory_for(engine, given, "A and B", (size, size + model.nu), copies=4)
    given = constants(given)
    given["ctrl"] = np.broadcast_to(given["ctrl"], (1, call.worlds, model.nu))
    rollout = Rollout(engine, call, given, recording=True)
    # A turn by δ adds q δ / 2 to a quaternion q. For a unit one, 2 q* dq gives δ back.
    to_tangent = _basis(model, run_and_report(rollout, given)["final.q"], 2)
    from_tangent = _basis(model, np.asarray(rollout.start.state.q), 0.5)
    a, b = (np.zeros((call.worlds, size, n), engine.dtype) for n in (size, model.nu))
    flags = np.zeros(call.worlds, np.int32)
    for row in range(size):
        unit = np.broadcast_to(np.arange(size) == row, (call.worlds, size))
        seeds: dict[str, AnyArray] = {
            "final.v": unit[:, nv : 2 * nv],
            "final.act": unit[:, 2 * nv :],
        }
        if row < nv:
            seeds["final.q"] = to_tangent[:, row]
        found = pull_back(rollout, seeds, quietly=True)
        flags |= found["status"]
        for column in range(model.nq):  # in a fixed order, which a matrix product does not promise
            a[:, row, :nv] += from_tangent[:, :, column] * found["q"][:, column, None]
        a[:, row, nv:], b[:, row] = np.c_[found["v"], found["act"]], found["ctrl"][0]
    a[flags != 0], b[flags != 0] = 0, 0  # or its good rows would pass for the whole
    announce(flags & ~rollout.status, "Their matrices are set to zero.", engine.on_failure)
    return Linearization(a, b)
