"""The least and the greatest length of an actuator, from which a muscle is scaled.

MuJoCo pushes the actuator each way against the soft limits, and simulates until the model rests.
A length may have several extremes, so this follows that motion until it slows. It then searches for
the rest directly: the extreme within the limits, each widened by its deflection there.
"""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import ModelError
from surefoot.geometry.pose import multiply, turn_about
from surefoot.model.analysis.inverse_mass import Mobility
from surefoot.model.analysis.tendons import dof_axes, moving_dofs, tendon_geometry
from surefoot.model.analysis.transmissions import actuator_geometry
from surefoot.model.default_pose import frames, reference_q, spatial_inertia
from surefoot.model.model import Model
from surefoot.model.softness import SOLREF
from surefoot.model.types import JOINT_COORDINATES

_FAR = 1e3  # rad or m: a joint that goes this far is not limited
_MAX_STEPS = 150
_PASSES = 4  # since the deflections change the pose, and so the loads


class Push(NamedTuple):
    """MJCF's `<lengthrange>`."""

    acceleration: float = 20.0  # the size of the joints' accelerations, were they free
    max_force: float = 0.0  # 0 for no limit
    timestep: float = 0.01  # s: a limit's time constant is at least two of these
    time_constant: float = 1.0  # s: of the damping


def length_range(model: Model, actuator: int, push: Push) -> tuple[float, float]:
    if {"connect", "weld"} & {*compress(model.constraint_types, model.constraint_active)}:
        raise ModelError("its length range cannot be computed beside a connect or a weld")
    lower, upper = (_Search(model, actuator, side, push).rest() for side in (-1, 1))
    if not lower < upper:
        raise ModelError("its length range is empty, since no joint changes its length")
    return lower, upper


class _Search:
    """The search for one end of the range. `moved` is each dof's travel from its reference."""

    def __init__(self, model: Model, actuator: int, side: int, push: Push) -> None:
        self._model, self._actuator, self._side, self._push = model, actuator, side, push
        self._start, kinds = reference_q(model), np.array(model.joint_types)[model.dof_joint]
        self._is_single = np.isin(kinds, ["revolute", "prismatic"])
        self._origin = np.where(self._is_single, model.joint_reference[model.dof_joint], 0)
        self._balls = model.joint_v_start[np.equal(model.joint_types, "ball")]
        self._balls = self._balls[np.isfinite(model.joint_upper[self._balls])]
        # Each limit is a row: the dofs', the tendons', and the ball joints' angles.
        dof_lower = np.where(self._is_single, model.joint_lower, -np.inf)
        dof_upper = np.where(self._is_single, model.joint_upper, np.inf)
        lower = np.r_[dof_lower, model.tendon_lower, np.full(len(self._balls), -np.inf)]
        upper = np.r_[dof_upper, model.tendon_upper, model.joint_upper[self._balls]]
        self._rows = np.r_[np.flatnonzero(lower > -np.inf), np.flatnonzero(upper < np.inf)]
        self._inward = np.where(np.arange(len(self._rows)) < (lower > -np.inf).sum(), 1, -1)
        self._ends = np.where(self._inward > 0, lower[self._rows], upper[self._rows])

    def rest(self) -> float:
        deflections = np.zeros(len(self._rows)), np.zeros(self._model.constraint_active.sum())
        moved = self._extreme(self._simulate(), *deflections)
        for _ in range(_PASSES):
            deflections = self._deflections(moved, deflections[0])
            moved = self._extreme(moved, *deflections)
        return float(self._length(moved)[0])

    def _simulate(self) -> Floats:
        """Simulate the push until the model slows, by Moreau's time stepping with rigid limits."""
        from scipy.optimize import nnls  # slow to import, and few models need it

        (moved, v), h = np.zeros((2, self._model.nv)), self._push.timestep
        for step in range(_MAX_STEPS):
            v = v * np.exp(-h / max(self._push.time_constant, 0.01))
            mass, bias = _dynamics(self._model, self._pose(moved), v)
            v = v + h * np.linalg.solve(mass, self._force(moved, mass) - bias)
            (gaps, inward), (errors, slopes) = self._clearances(moved), self._couplings(moved)
            rows, needed = np.r_[inward, slopes, -slopes], -np.r_[gaps, errors, -errors] / h
            if (rows @ v < needed).any():
                # The least change in kinetic energy, as Lawson and Hanson solve for it.
                root = np.linalg.inv(np.linalg.cholesky(mass)).T
                system = np.c_[rows @ root, needed - rows @ v].T
                target = np.eye(len(system))[-1]
                miss = system @ nnls(system, target, maxiter=100 * len(rows))[0] - target
                v = v - root @ miss[:-1] / min(miss[-1], -1e-12)
            moved = moved + h * v
            if step and np.abs(v).max() < 1e-3:
                break
        return np.asarray(moved)

    def _force(self, moved: Floats, mass: Floats) -> Floats:
        arms, push = self._length(moved)[1], self._push
        size = push.acceleration / max(float(np.linalg.norm(np.linalg.solve(mass, arms))), 1e-15)
        most = (push.max_force or np.inf) / max(float(np.linalg.norm(arms)), 1e-15)
        return np.asarray(self._side * min(size, most) * arms)

    def _extreme(self, start: Floats, *deflections: Floats) -> Floats:
        """The nearby extreme of the length, with limits and couplings relaxed by `deflections`."""
        from scipy.optimize import minimize  # slow to import, and few models need it

        # The first step is then a tenth of a radian, so the search stays on its own slope.
        scale = -0.1 * self._side / max(float(np.linalg.norm(self._length(start)[1])), 1e-6)
        constraints: Any = [
            {"type": kind, "fun": lambda x, f=f, b=b: f(x)[0] + b, "jac": lambda x, f=f: f(x)[1]}
            for kind, f, b in zip(
                ("ineq", "eq"), (self._clearances, self._couplings), deflections, strict=True
            )
            if len(f(start)[0])
        ]

        def cost(moved: Floats) -> tuple[float, Floats]:
            length, arms = self._length(moved)
            return scale * float(length), scale * arms

        found = minimize(
            cost,
            start,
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

    def _deflections(self, moved: Floats, last: Floats) -> tuple[Floats, Floats]:
        """How far the push deflects each limit that holds it, and each coupling."""
        model, mobility, step = self._model, Mobility(self._model), self._push.timestep
        force = self._force(moved, _dynamics(model, self._pose(moved), 0 * moved)[0])
        clearances, slopes = self._clearances(moved)
        held, deflections = np.flatnonzero(clearances + last < 1e-7), np.zeros(len(clearances))
        loads = np.linalg.lstsq(np.r_[slopes[held], self._couplings(moved)[1]].T, -force)[0]
        solref, solimp, inverse_mass = (
            np.concatenate([of_dofs, of_tendons, of_dofs[self._balls]])
            for of_dofs, of_tendons in (
                (model.joint_limit_solref, model.tendon_limit_solref),
                (model.joint_limit_solimp, model.tendon_limit_solimp),
                (mobility.of_dofs(), mobility.of_tendons()),
            )
        )
        for k, row, load in zip(held, self._rows[held], loads, strict=False):
            deflections[k] = _deflection(load * inverse_mass[row], solref[row], solimp[row], step)
        slips, couplings = [], np.flatnonzero(model.constraint_active)
        for k, load in zip(couplings, loads[len(held) :], strict=True):
            acceleration = abs(load) * inverse_mass[self._members(k)].sum()
            softness = model.constraint_solref[k], model.constraint_solimp[k]
            slips.append(np.sign(load) * _deflection(acceleration, *softness, step))
        return deflections, np.array(slips)

    def _members(self, constraint: np.integer) -> Integers:
        """The rows of `_scalars` for a coupling's one or two joints or tendons."""
        model, own = self._model, self._model.constraint_members[constraint]
        is_joint, own = model.constraint_types[constraint] == "joint", own[own >= 0]
        return np.asarray(model.joint_v_start[own] if is_joint else model.nv + own)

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
            members, curve = self._members(k), model.constraint_coefficients[k]
            first, second = members[[0, -1]]
            law = np.polynomial.Polynomial(curve if len(members) > 1 else curve[:1])
            errors.append(values[first] - law(values[second]))
            rows.append(slopes[[first]] - law.deriv()(values[second]) * slopes[second])
        return np.array(errors), np.concatenate(rows)


def _dynamics(model: Model, q: Floats, v: Floats) -> tuple[Floats, Floats]:
    """The mass matrix, and the bias without gravity."""
    poses, joint_frames = frames(model, q)
    axes, moves, joints = dof_axes(model, joint_frames), moving_dofs(model), model.dof_joint
    inertias = np.array(
        [spatial_inertia(model, k, x, x.apply(model.body_com[k])) for k, x in enumerate(poses)]
    )
    jacobians, rates = moves[:, None] * axes.T, v[:, None] * axes
    carriers = moves[model.joint_body[joints]] & (joints[:, None] > joints)
    velocities, accelerations = moves @ rates, moves @ _cross(carriers @ rates, rates)
    momenta = np.einsum("bij,bj->bi", inertias, velocities)
    forces = np.einsum("bij,bj->bi", inertias, accelerations)
    forces += np.roll(_cross(velocities, np.roll(momenta, 3, axis=1)), 3, axis=1)
    mass = (jacobians.mT @ inertias @ jacobians).sum(axis=0) + np.diag(model.joint_armature)
    return mass, np.einsum("bij,bi->j", jacobians, forces)


def _cross(first: Floats, second: Floats) -> Floats:
    """The cross product of spatial motions, row by row."""
    (spin, slide), (turn, shift) = np.hsplit(first, 2), np.hsplit(second, 2)
    return np.hstack([np.cross(spin, turn), np.cross(spin, shift) + np.cross(slide, turn)])


def _deflection(acceleration: float, solref: Floats, solimp: Floats, timestep: float) -> float:
    """The depth at which MuJoCo's limit holds a load that would give this acceleration."""
    from scipy.optimize import brentq  # slow to import, and few models need it

    (least, most, width, middle, power), (time, ratio) = solimp, solref
    if not time:
        time, ratio = SOLREF
    stiffness = (1 / (max(time, 2 * timestep) * ratio) ** 2 if time > 0 else -time) / most**2

    def surplus(depth: float) -> float:
        x = min(depth / width, 1) if width > 0 else 0.5
        rise = x**power / middle ** (power - 1)
        rise = rise if x <= middle else 1 - (1 - x) ** power / (1 - middle) ** (power - 1)
        impedance = least + (most - least) * rise
        return float(stiffness * impedance**2 / (1 - impedance) * depth - acceleration)

    return float(brentq(surplus, 0, _FAR, xtol=1e-15)) if surplus(0) < 0 < surplus(_FAR) else 0.0
