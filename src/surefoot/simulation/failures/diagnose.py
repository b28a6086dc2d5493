"""Work out what is most likely to have made a world fail."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats
from surefoot.errors import SurefootError
from surefoot.files import Arrays
from surefoot.model.default_pose import joints_without_inertia
from surefoot.model.parameters import LIMIT_PAIRS, PARAMETERS, USER_PARAMETER
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.physics.held import LATCH
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.status import Status
from surefoot.simulation.calls import params_of
from surefoot.simulation.engine import Engine
from surefoot.simulation.held import HeldLayout

_HUGE_ACCELERATION = 1e5  # m/s²: a force that could give it to the whole model is suspect
_FAR_OFF = 1e4  # an override this many times the model's largest value is suspect
_SLIDING_DOFS = {"prismatic": 1, "translational": 3, "free": 3}  # a joint lists these first

Diagnosis = tuple[str, str]  # a subject, and what is wrong with it


def diagnose(engine: Engine, flags: Status, given: Arrays, last: Arrays) -> Diagnosis:
    """`given` holds one world's inputs up to the failing control, and `last` its last q and v."""
    if Status.BAD_STATE in flags:
        return _diagnose_state(engine, given)
    if Status.BAD_PARAMETER in flags:
        return _diagnose_parameter(engine, given)
    if Status.TOO_MANY_CONTACTS in flags:
        cause = "had more contacts than there is memory for; do its shapes start in one another?"
        return "it", cause
    if Status.BAD_OUTPUT in flags:
        return "the cost or an output" if engine.functions.cost else "an output", "was not finite"
    if Status.BAD_CONTROL in flags:
        return _diagnose_input(engine, given) or ("the controller", "gave NaN or an absurd value")
    return (
        _diagnose_masses(engine, given)
        or _diagnose_outlier(engine, given)
        or _diagnose_force(engine, given)
        or _diagnose_speed(engine, given, last)
    )


def _beyond(values: NDArray[Any], bound: float) -> int | None:
    """The flat index of the first value that is NaN or not within the bound."""
    wrong = np.flatnonzero(~(np.abs(values.astype(float)) < bound * (1 - 1e-6)))
    return int(wrong[0]) if len(wrong) else None


def _diagnose_state(engine: Engine, given: Arrays) -> Diagnosis:
    model = engine.model

    def joint(starts: NDArray[Any], entry: int) -> str:
        return f"joint {model.joint_names[np.searchsorted(starts, entry, 'right') - 1]!r}"

    for name in ("q", "v", "q_remainder"):
        starts = model.joint_v_start if name == "v" else model.joint_q_start
        if (entry := _beyond(given[name], LARGEST_VALUE)) is not None:
            return joint(starts, entry), f"was given {name}[{entry}] = {given[name].flat[entry]:g}"
    if (entry := _beyond(given["act"], LARGEST_VALUE)) is not None:
        owners = [f"actuator {model.actuator_names[k]!r}" for k in model.act_actuator]
        owners += ["a sensor's history"] * model.nsample
        owners += ["a spring that yields"] * model.nplastic + ["the soil"] * model.nsoil_state
        return owners[entry], f"was given act[{entry}] = {given['act'].flat[entry]:g}"
    if _beyond(given["time"], LARGEST_PARAMETER) is not None:
        return "its time", f"was {given['time'][0]:g}"
    layout = HeldLayout.of(model)
    held = {"mocap": layout.mocap(given["held"]), "active": layout.active(given["held"])}
    if diagnosis := _diagnose_held(engine, held):
        return diagnosis
    if _beyond(given["held"], LARGEST_VALUE) is not None:
        return "its `held`", "was not finite"
    quaternions = given["q"][0, model.quaternion_starts[:, None] + np.arange(4)]
    least = np.abs(quaternions).max(axis=1).argmin()
    return joint(model.joint_q_start, model.quaternion_starts[least]), "was given a zero quaternion"


def _overrides(engine: Engine, given: Arrays) -> dict[str, Floats]:
    """The world's own value of each parameter that was overridden."""
    return {
        name: np.broadcast_to(value, (1, *engine.default(name).shape))[0].astype(float)
        for name, value in params_of(given).items()
    }


def _describe(engine: Engine, name: str, values: Floats, wrong: NDArray[np.bool]) -> Diagnosis:
    if name not in PARAMETERS:
        return f"params[{name!r}]", f"held {values[wrong][0]:g}"
    row = int(np.argwhere(np.atleast_1d(wrong))[0, 0])
    return engine.model.describe_row(name, row), f"was {np.atleast_1d(values)[row].tolist()}"


def _diagnose_parameter(engine: Engine, given: Arrays) -> Diagnosis:
    own = _overrides(engine, given)
    for name, values in own.items():
        for rule, wrong in PARAMETERS.get(name, USER_PARAMETER).faults(values).items():
            if wrong.any():
                subject, found = _describe(engine, name, values, wrong)
                return subject, f"{found}, but {rule}"
    for pair in LIMIT_PAIRS.items():
        lower, upper = (own.get(name, engine.default(name)) for name in pair)
        if (wrong := lower > upper).any():
            subject, found = _describe(engine, pair[0], lower, wrong)
            return subject, f"{found}, but must not exceed {pair[1]}"
    return "its parameters", "were impossible once rounded"


def _diagnose_outlier(engine: Engine, given: Arrays) -> Diagnosis | None:
    for name, values in _overrides(engine, given).items():
        usual = np.abs(engine.default(name)).max(initial=1)
        if (wrong := np.isfinite(values) & (np.abs(values) > _FAR_OFF * usual)).any():
            subject, found = _describe(engine, name, values, wrong)
            return subject, f"{found}, far beyond the model's own value"
    return None


def _diagnose_input(engine: Engine, given: Arrays) -> Diagnosis | None:
    if (actuator := _beyond(given["ctrl"][-1], LARGEST_VALUE)) is not None:
        return _controlled(engine, given, actuator)
    if "forces" in given and (entry := _beyond(given["forces"][-1], LARGEST_VALUE)) is not None:
        return _pushed(engine, given, entry)
    return _diagnose_held(engine, given)


def _diagnose_held(engine: Engine, given: Arrays) -> Diagnosis | None:
    """Look for a bad value in the last row of "mocap" and of "active", if they are given."""
    model = engine.model
    for body, pose in zip(model.mocap_bodies, given.get("mocap", [()])[-1], strict=False):
        if _beyond(pose, LARGEST_VALUE) is not None or np.abs(pose[3:]).max() <= 1e-15:
            return f"mocap body {model.body_names[body]!r}", f"was given the pose {pose.tolist()}"
    for name, value in zip(model.constraint_names, given.get("active", [()])[-1], strict=False):
        if value not in (0, 1, LATCH):
            return f"constraint {name!r}", f"was given active = {value:g}, not 0, 1 or LATCH"
    return None


def _controlled(engine: Engine, given: Arrays, actuator: int, remedy: str = "") -> Diagnosis:
    name, value = engine.model.actuator_names[actuator], given["ctrl"][-1, actuator]
    return f"actuator {name!r}", f"was given the control {value:g}{remedy}"


def _pushed(engine: Engine, given: Arrays, entry: int, remedy: str = "") -> Diagnosis:
    name, value = engine.model.body_names[entry // 6], given["forces"][-1].flat[entry]
    return f"body {name!r}", f"was given an external force of {value:g}{remedy}"


def _diagnose_force(engine: Engine, given: Arrays) -> Diagnosis | None:
    model, own = engine.model, _overrides(engine, given)
    bound = _HUGE_ACCELERATION * model.body_mass.sum()
    if "forces" in given and (pushes := np.abs(given["forces"][-1])).max() > bound:
        return _pushed(engine, given, int(pushes.argmax()), ", which is too violent to follow")
    names = (f"actuator_{name}" for name in ("kp", "kd", "gain", "gear", "effort"))
    kp, kd, gain, gear, effort = (own.get(name, engine.default(name)) for name in names)
    gains = [
        {"position": p, "velocity": d, "general": g}.get(kind, 1)
        for kind, p, d, g in zip(model.actuator_types, kp, kd, gain[:, 0], strict=True)
    ]
    asked = np.minimum(np.abs(given["ctrl"][-1] * np.array(gains)), effort) * np.abs(gear)
    if asked.max(initial=0) > bound and not engine.functions.controller:
        return _controlled(engine, given, int(asked.argmax()), "; give it a lower effort limit")
    return None


def _diagnose_speed(engine: Engine, given: Arrays, last: Arrays) -> Diagnosis:
    model, dof = engine.model, int(np.abs(last["v"]).argmax())
    joint, speed = model.dof_joint[dof], float(last["v"][dof])
    kind, subject = model.joint_types[joint], f"joint {model.joint_names[joint]!r}"
    slides = dof - model.joint_v_start[joint] < _SLIDING_DOFS.get(kind, 0)
    moving = f"{speed:.3g} {'m/s' if slides else 'rad/s'}"
    if abs(speed) * engine.dt > 10:
        if np.isclose(speed, given["v"][0, dof]):
            return subject, f"was started at {moving}, and a step needed too many parts"
        return subject, f"reached {moving}; add damping or a velocity limit, or lower dt"
    if engine.functions.force_field:
        return "the force field", "may have given NaN or a huge force: no step could be solved"
    remedy = "armature or a lower dt" if engine.dtype == float else "armature or float64"
    return subject, f"moved fastest, at {moving}, and no step could be solved; try {remedy}"


def _diagnose_masses(engine: Engine, given: Arrays) -> Diagnosis | None:
    model, own = engine.model, _overrides(engine, given)
    changes: dict[str, Any] = {
        n: own[n] for n in own.keys() & {"body_mass", "body_inertia", "joint_armature"}
    }
    try:
        joints = joints_without_inertia(dataclasses.replace(model, **changes))
    except SurefootError as error:
        return "its parameters", f"are impossible: {error}"
    if not joints:
        return None
    return f"joint {model.joint_names[joints[0]]!r}", "moves no mass with this world's parameters"
