"""The least and the greatest length of an actuator, from which a muscle is scaled.

MuJoCo pushes the actuator each way against the soft limits, and simulates until the model rests.
This finds that rest directly: the extreme within the limits, each widened by its give there.
"""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize

from surefoot.checks import Floats
from surefoot.errors import ModelError
from surefoot.geometry.pose import multiply, turn_about
from surefoot.model.analysis.inverse_mass import Mobility
from surefoot.model.analysis.tendons import tendon_geometry
from surefoot.model.analysis.transmissions import actuator_geometry
from surefoot.model.default_pose import reference_q
from surefoot.model.model import Model
from surefoot.model.types import JOINT_COORDINATES

_FAR = 1e3  # rad or m: a joint that goes this far is not limited
_DEFAULT_SOLREF = 0.02, 1.0


class Push(NamedTuple):
    """MJCF's `<lengthrange>`."""

    acceleration: float = 20.0  # the size of the joints' accelerations, were they free
    max_force: float = 0.0  # 0 for no limit
    timestep: float = 0.01  # s: a limit's time constant is at least two of these


def length_range(model: Model, actuator: int, push: Push) -> tuple[float, float]:
    if {"connect", "weld"} & {*compress(model.constraint_types, model.constraint_active)}:
        raise ModelError("its length range cannot be computed beside a connect or a weld")
    lower, upper = (_Search(model, actuator, side, push).rest() for side in (-1, 1))
    if not lower < upper:
        raise ModelError("its length range is empty, since no joint changes its length")
    return lower, upper


class _Search:
    """Over how far each dof has moved from its reference."""

    def __init__(self, model: Model, actuator: int, side: int, push: Push) -> None:
        self._model, self._actuator, self._side, self._push = model, actuator, side, push
        self._start, kinds = reference_q(model), np.array(model.joint_types)[model.dof_joint]
        self._is_single = np.isin(kinds, ["revolute", "prismatic"])
        self._origin = np.where(self._is_single, model.joint_reference[model.dof_joint], 0)
        self._balls = model.joint_v_start[np.equal(model.joint_types, "ball")]
        self._balls = self._balls[np.isfinite(model.joint_upper[self._balls])]
        # Each limit is a row: the dofs', the tendons', and the ball joints' angles.
        lower, upper = (
            np.r_[np.where(self._is_single, own, far), of_tendons, balls]
            for own, far, of_tendons, balls in (
                (
                    model.joint_lower,
                    -np.inf,
                    model.tendon_lower,
                    np.full(len(self._balls), -np.inf),
                ),
                (model.joint_upper, np.inf, model.tendon_upper, model.joint_upper[self._balls]),
            )
        )
        self._rows = np.r_[np.flatnonzero(lower > -np.inf), np.flatnonzero(upper < np.inf)]
        self._inward = np.where(np.arange(len(self._rows)) < (lower > -np.inf).sum(), 1, -1)
        self._ends = np.where(self._inward > 0, lower[self._rows], upper[self._rows])

    def rest(self) -> float:
        moved = self._extreme(np.zeros(self._model.nv), np.zeros(len(self._rows)))
        moved = self._extreme(moved, self._gives(moved))
        return float(self._length(moved)[0])

    def _extreme(self, start: Floats, gives: Floats) -> Floats:
        # The first step is then a tenth of a radian, so the search stays on its own slope.
        scale = -0.1 * self._side / max(float(np.linalg.norm(self._length(start)[1])), 1e-6)
        constraints: Any = [
            {"type": kind, "fun": lambda x, f=f, b=b: f(x)[0] + b, "jac": lambda x, f=f: f(x)[1]}
            for kind, f, b in (("ineq", self._clearances, gives), ("eq", self._couplings, 0))
            if len(f(start)[0])
        ]

        def cost(moved: Floats) -> tuple[float, Floats]:
            length, arms = self._length(moved)
            return scale * float(length), scale * arms

        found = minimize(
            cost,
            start + 1e-3 * (self._length(start)[1] == 0).all(),  # off a dead centre
            jac=True,
            method="SLSQP",
            constraints=constraints,
            options={"ftol": 1e-14, "maxiter": 200},
        )
        if not np.abs(found.x).max() < _FAR:
            raise ModelError(
                "its length has no bound, so give it a lengthrange or limit its joints"
            )
        return np.asarray(found.x)

    def _gives(self, moved: Floats) -> Floats:
        """How far the push presses in each limit that holds it."""
        model, arms, mobility = self._model, self._length(moved)[1], Mobility(self._model)
        size = Mobility(model, self._pose(moved)).accelerations(arms[None])[0]
        force = self._side * self._push.acceleration * arms / max(size, 1e-15)
        if self._push.max_force:
            force *= min(self._push.max_force / max(float(np.linalg.norm(force)), 1e-15), 1)
        clearances, slopes = self._clearances(moved)
        held, gives = np.flatnonzero(clearances < 1e-7), np.zeros(len(clearances))
        loads = np.linalg.lstsq(np.r_[slopes[held], self._couplings(moved)[1]].T, -force)[0]
        solref, solimp, inverse_mass = (
            np.concatenate([of_dofs, of_tendons, of_dofs[self._balls]])[self._rows]
            for of_dofs, of_tendons in (
                (model.joint_limit_solref, model.tendon_limit_solref),
                (model.joint_limit_solimp, model.tendon_limit_solimp),
                (mobility.of_dofs(), mobility.of_tendons()),
            )
        )
        for k, load in zip(held, loads, strict=False):
            gives[k] = _give(load * inverse_mass[k], solref[k], solimp[k], self._push.timestep)
        return gives

    def _pose(self, moved: Floats) -> Floats:
        model, q = self._model, self._start.copy()
        starts = zip(model.joint_types, model.joint_q_start, model.joint_v_start, strict=True)
        for kind, at, dof in starts:
            count, turns = JOINT_COORDINATES[kind].v, 3 * (kind in ("ball", "free"))
            q[at : at + count - turns] += moved[dof : dof + count - turns]
            if turns and (angle := np.linalg.norm(turn := moved[dof + count - 3 : dof + count])):
                own = q[at + count - 3 : at + count + 1]
                own[:] = multiply(own, turn_about(turn / angle, float(angle)))
        return q

    def _length(self, moved: Floats) -> tuple[Floats, Floats]:
        lengths, arms = actuator_geometry(self._model, self._pose(moved))
        return lengths[self._actuator], arms[self._actuator]

    def _scalars(self, moved: Floats) -> tuple[Floats, Floats]:
        """The dofs' positions, the tendons' lengths and the balls' angles, with their Jacobian."""
        lengths, arms = tendon_geometry(self._model, self._pose(moved))
        own = self._balls[:, None] + np.arange(3)
        angles, axes = np.linalg.norm(moved[own], axis=1), np.zeros((len(own), len(moved)))
        np.put_along_axis(axes, own, moved[own] / angles[:, None].clip(min=1e-12), 1)
        return np.r_[self._origin + moved, lengths, angles], np.r_[np.eye(len(moved)), arms, axes]

    def _clearances(self, moved: Floats) -> tuple[Floats, Floats]:
        values, slopes = (each[self._rows] for each in self._scalars(moved))
        return self._inward * (values - self._ends), self._inward[:, None] * slopes

    def _couplings(self, moved: Floats) -> tuple[Floats, Floats]:
        model, (values, slopes) = self._model, self._scalars(moved)
        errors, rows = [], [np.zeros((0, model.nv))]
        for k in np.flatnonzero(model.constraint_active):
            members, curve = model.constraint_members[k], model.constraint_coefficients[k]
            is_joint = model.constraint_types[k] == "joint"
            first, second = model.joint_v_start[members] if is_joint else model.nv + members
            law = np.polynomial.Polynomial(curve if members[1] >= 0 else curve[:1])
            errors.append(values[first] - law(values[second]))
            rows.append(slopes[[first]] - law.deriv()(values[second]) * slopes[second])
        return np.array(errors), np.concatenate(rows)


def _give(acceleration: float, solref: Floats, solimp: Floats, timestep: float) -> float:
    """The depth at which MuJoCo's limit holds a load that would give this acceleration."""
    (least, most, width, middle, power), (time, ratio) = solimp, solref
    if not time:
        time, ratio = _DEFAULT_SOLREF
    stiffness = (1 / (max(time, 2 * timestep) * ratio) ** 2 if time > 0 else -time) / most**2

    def surplus(depth: float) -> float:
        x = min(depth / width, 1) if width > 0 else 0.5
        rise = x**power / middle ** (power - 1)
        rise = rise if x <= middle else 1 - (1 - x) ** power / (1 - middle) ** (power - 1)
        impedance = least + (most - least) * rise
        return float(stiffness * impedance**2 / (1 - impedance) * depth - acceleration)

    return float(brentq(surplus, 0, _FAR, xtol=1e-15)) if surplus(0) < 0 < surplus(_FAR) else 0.0
