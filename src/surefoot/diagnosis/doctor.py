"""Find trouble before training does. A new check is a function and a line of `CHECKS`."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import SurefootWarning
from surefoot.geometry.solids import nearest_physical_inertia
from surefoot.model.analysis.actuators import greatest_forces, start_of, transmissions
from surefoot.model.analysis.shapes import buried_trees, overlapping_bodies
from surefoot.model.default_pose import body_trees
from surefoot.model.types import LOOSE_JOINTS
from surefoot.physics.layout import Layout
from surefoot.simulation.simulator import Simulator

_MASS_RATIO = 1e4
_MAX_GYRATION_RADIUS = 2.0  # m
_DEEP_OVERLAP = 1e-3  # m; a pile at rest is pressed together by less
_COARSEST_POSITION = 1e-4  # m; a coarser rounding disturbs contacts
_SINGLE_PRECISION_ERROR = 1e-2
_SHAKE_WORLDS, _SHAKE_SECONDS, _SHAKE_HOLD = 64, 2.0, 0.05


@dataclass(frozen=True)
class Finding:
    """One problem that `examine` found. It prints as two lines.

    Attributes:
        check: The name of the check that found it, such as "inertias" or "shake test".
        problem: What is wrong, with the names of the bodies, joints or actuators.
        remedy: What to change.
    """

    check: str
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.check}: {self.problem}\n  What to change: {self.remedy}"


Problems = Iterator[tuple[str, str]]


def examine(sim: Simulator) -> list[Finding]:
    """Look for trouble in a simulator's model, and shake it with bang-bang controls.

    The checks start in the model's first keyframe, or else in its default pose. They run on the
    CPU, without the simulator's controller, force field and cost.

    Args:
        sim: The simulator whose model, `dt` and `dtype` are checked.

    Returns:
        The findings, in the order of the checks. It is empty if all is well.
    """
    checks.instance("sim", sim, Simulator)
    model = sim.model.replace(default_q=start_of(sim.model).q)
    plain = Simulator(
        model,
        sim.dt,
        sim.dtype,
        threads=sim.threads,
        tolerance=sim.tolerance,
        **sim.engine.smoothing,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SurefootWarning)  # what fails here becomes a finding
        return [Finding(name, *found) for name, check in CHECKS.items() for found in check(plain)]


def _listed(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in dict.fromkeys(names)]
    return ", ".join(quoted[:4]) + (f" and {len(quoted) - 4} more" if len(quoted) > 4 else "")


def _inertias(sim: Simulator) -> Problems:
    model = sim.model
    for entry in model.report:
        if entry.action == "repaired" and "inertia" in entry.message:
            yield f"{entry.subject}: {entry.message}", "give it a real mass and inertia in the file"
    bodies = list(zip(model.body_names, model.body_mass, model.body_inertia, strict=True))
    if names := [name for name, _, x in bodies if nearest_physical_inertia(x) is not None]:
        yield f"no real body has the inertia of {_listed(names)}", "correct body_inertia"
    if names := [name for name, m, x in bodies if np.trace(x) / 2 > m * _MAX_GYRATION_RADIUS**2]:
        yield (
            f"the inertia of {_listed(names)} spreads its mass beyond {_MAX_GYRATION_RADIUS:g} m",
            "replace the placeholder with a measured inertia, or check its unit",
        )


def _mass_ratios(sim: Simulator) -> Problems:
    model = sim.model
    rigid_bodies, trees = Layout(model).body_rigid, body_trees(model)
    masses = np.bincount(rigid_bodies, model.body_mass)[rigid_bodies[model.joint_body]]
    totals = np.bincount(trees, model.body_mass)[trees[model.joint_body]]
    is_light = (masses > 0) & (masses * _MASS_RATIO < totals)
    is_light &= model.joint_armature[model.joint_v_start] == 0
    if is_light.any():
        names = np.compress(is_light, model.joint_names).tolist()
        yield (
            f"the links of joints {_listed(names)} are up to "
            f"{(totals[is_light] / masses[is_light]).max():.0e} times lighter than their robot",
            "add the motors' armature, or fix joints that need not move",
        )


def _start_pose(sim: Simulator) -> Problems:
    model = sim.model
    start, dofs = model.default_q[model.joint_q_start], model.joint_v_start
    pose = f"keyframe {model.keyframe_names[0]!r}" if model.keyframe_names else "default_q"
    for joint in np.flatnonzero(np.array(model.joint_types, str) == "ball"):
        start[joint] = 2 * np.arccos(min(abs(start[joint]), 1))  # its limit bounds this angle
    lower, upper = model.joint_lower[dofs], model.joint_upper[dofs]
    if names := np.compress((start < lower) | (start > upper), model.joint_names).tolist():
        yield f"joints {_listed(names)} start outside their limits", f"change {pose}"
    is_at_limit = (start != 0) & ((start == lower) | (start == upper))
    is_at_limit &= not model.keyframe_names  # a keyframe puts a joint at its limit on purpose
    if names := np.compress(is_at_limit, model.joint_names).tolist():
        yield (
            f"zero is outside the limits of joints {_listed(names)}, so they start against a stop",
            "give sim.state a q of your own, or replace default_q",
        )
    if depths := {name: depth for name, (depth, _) in buried_trees(model).items()}:
        is_loose = any(kind in LOOSE_JOINTS for kind in model.joint_types)
        raise_it = f"raise {pose}, or it will push itself out at 0.1 m/s"
        yield (
            f"{_listed(depths)} and below start {max(depths.values()):.3g} m inside the ground",
            raise_it if is_loose else "make it floating, or go without ground",
        )
    if pairs := overlapping_bodies(model, _DEEP_OVERLAP):
        first, second = (model.body_names[body] for body in pairs[0])
        others = f", as do {len(pairs) - 1} more pairs" if len(pairs) > 1 else ""
        yield (
            f"{first!r} and {second!r} start inside each other{others}",
            f"move them apart in {pose}, or exclude the pair in the builder",
        )


def _efforts(sim: Simulator) -> Problems:
    is_unlimited = np.isinf(greatest_forces(sim.model))
    if names := np.compress(is_unlimited, sim.model.actuator_names).tolist():
        yield (
            f"actuators {_listed(names)} have no effort limit, so a policy can throw the robot",
            "set a URDF's effort, an MJCF's forcerange, or actuator_effort",
        )


def _apparent_inertias(sim: Simulator) -> Floats:
    """The effective inertia at each actuator in the default pose, with all other joints free."""
    exact = Simulator(sim.model, dtype="float64")
    inverse = np.linalg.inv(exact.mass_matrix(exact.state())[0])
    moment_arms = transmissions(sim.model)
    return np.asarray(1 / np.maximum(np.vecdot(moment_arms @ inverse, moment_arms), 1e-100))


def _gains(sim: Simulator) -> Problems:
    model = sim.model
    if "position" not in model.actuator_types:
        return  # and skip inverting the mass matrix, which is large with many particles
    kp = np.where(np.equal(model.actuator_types, "position"), model.actuator_kp, 0)
    # A servo settles at its natural frequency, or at kp / kd if that is slower.
    rates = np.minimum(
        np.sqrt(kp / _apparent_inertias(sim)), kp / np.maximum(model.actuator_kd, 1e-300)
    )
    if names := np.compress(rates * sim.dt > 1, model.actuator_names).tolist():
        yield (
            f"servos {_listed(names)} settle within one step, so dt cannot follow their swing",
            f"use dt below {1 / rates.max():.2g} s, a lower kp, a higher kd, or armature",
        )


def _springs(sim: Simulator) -> Problems:
    """Find springs that are too stiff for `dt`.

    An end that is not on a free rigid body counts as fixed, which gives no false alarm.
    """
    model, trees = sim.model, body_trees(sim.model)
    joints = np.bincount(trees[model.joint_body], minlength=model.nbody)
    loose = model.joint_body[[kind in LOOSE_JOINTS for kind in model.joint_types]]
    masses = np.bincount(trees, model.body_mass, model.nbody)
    is_free = np.isin(np.arange(model.nbody), loose) & (joints == 1) & (masses > 0)
    inverse_mass = np.divide(1, masses, out=np.zeros(model.nbody), where=is_free)
    stiffness = model.spring_stiffness
    rates = np.minimum(
        np.sqrt(stiffness * inverse_mass[trees[model.spring_bodies]].sum(axis=1)),
        stiffness / np.maximum(model.spring_damping, 1e-100),
    )
    if len(stiff := np.flatnonzero(rates * sim.dt > 1)):
        names = (model.body_names[body] for body in model.spring_bodies[stiff].flat)
        yield (
            f"springs on {_listed(names)} settle within one step, so dt cannot follow their swing",
            f"use dt below {1 / rates.max():.2g} s or a lower stiffness, if they are to bounce",
        )


def _precision(sim: Simulator) -> Problems:
    model = sim.model
    if sim.dtype == np.float64 or not model.nv:
        return
    exact = Simulator(model, sim.dt, "float64", **sim.engine.smoothing)
    state = sim.state(16, v=np.random.default_rng(0).normal(size=(16, model.nv)))
    single, double = sim.acceleration(state), exact.acceleration(state)
    errors = np.abs(single - double).max(axis=0) / np.maximum(np.abs(double).max(axis=0), 1)
    if errors.max() > _SINGLE_PRECISION_ERROR:
        joint = model.joint_names[model.dof_joint[errors.argmax()]]
        yield (
            f"float32 gets the acceleration of joint {joint!r} {errors.max():.0%} wrong",
            'use dtype="float64"',
        )
    if (spacing := np.spacing(np.float32(np.abs(model.default_q).max()))) > _COARSEST_POSITION:
        yield (
            f"so far from the origin, float32 rounds positions to {spacing:.2g} m",
            'start nearer the origin, or use dtype="float64"',
        )


def _shake(sim: Simulator) -> Problems:
    """Bang-bang controls: the ends of each range, or else the full effort, or else ±3."""
    model, substeps = sim.model, max(1, round(_SHAKE_HOLD / sim.dt))
    shape = math.ceil(_SHAKE_SECONDS / (substeps * sim.dt)), _SHAKE_WORLDS, model.nu
    limits = zip(model.actuator_types, greatest_forces(model), strict=True)
    scale = np.array([most if kind == "torque" and most < np.inf else 3 for kind, most in limits])
    ranges, start = model.actuator_ctrl_limits.T, start_of(model)
    lower, upper = np.where(np.isfinite(ranges), ranges, [-scale, scale]).clip(-1e8, 1e8)
    ctrls = np.where(np.random.default_rng(0).choice([False, True], shape), upper, lower)
    state = sim.state(_SHAKE_WORLDS, start.q, start.v, act=start.act)
    path = sim.rollout(state, ctrls, substeps, outputs=["parts"])
    if flagged := np.count_nonzero(path.final.status):
        yield (
            f"{flagged} of {_SHAKE_WORLDS} worlds failed, such as {path.final.failures[0]}",
            "mend the findings above; then add armature, or use float64",
        )
    elif (parts := path.parts.mean() / substeps) > 2:
        yield (
            f"steps were split into {parts:.1f} parts on average, which is slow",
            "use a smaller dt, or add armature and velocity limits",
        )


CHECKS = {
    "inertias": _inertias,
    "mass ratios": _mass_ratios,
    "start pose": _start_pose,
    "effort limits": _efforts,
    "gains": _gains,
    "springs": _springs,
    "precision": _precision,
    "shake test": _shake,
}
