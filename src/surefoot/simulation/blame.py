"""Work out what is most likely to have made a world fail."""

import dataclasses

import numpy as np

from surefoot.errors import SurefootError
from surefoot.files import Arrays
from surefoot.model.default_pose import joints_without_inertia
from surefoot.model.parameters import LARGEST_PARAMETER, PARAMETERS
from surefoot.physics.step import LARGEST_VALUE
from surefoot.simulation.engine import Engine
from surefoot.simulation.status import Status

_VIOLENT = 1e5  # m/s²: an input that could accelerate the whole model this much is suspect


def blame(engine: Engine, flags: Status, given: Arrays, last: Arrays) -> tuple[str, str]:
    """A subject, and what is wrong with it. `given` is one world's, up to the failing control."""
    if Status.BAD_STATE in flags:
        return _blame_state(engine, given)
    if Status.BAD_PARAMETER in flags:
        return _blame_parameter(engine, given)
    if Status.BAD_OUTPUT in flags:
        return "the cost" if engine.functions.cost else "an output", "was not finite"
    model = engine.model
    if Status.BAD_CONTROL in flags:
        return _blame_input(engine, given, LARGEST_VALUE) or (
            "the controller",
            "gave NaN or an absurd value",
        )
    if found := _blame_masses(engine, given):
        return found
    if found := _blame_input(engine, given, _VIOLENT * model.body_mass.sum()):
        return found[0], f"{found[1]}, which is too violent to follow; give actuators effort limits"
    dof = int(np.abs(last["v"]).argmax())
    joint, speed = f"joint {model.joint_names[model.dof_joint[dof]]!r}", f"{last['v'][dof]:.3g}"
    if Status.STEP_BUDGET in flags:
        return joint, f"moved fastest, at {speed} a second, and a step needed too many parts"
    remedy = "check the force field" if engine.functions.force_field else "try armature or float64"
    return joint, f"moved fastest, at {speed} a second, and no step could be solved; {remedy}"


def _beyond(values: np.ndarray, bound: float) -> int | None:
    """The flat index of the first value that is NaN or not within the bound."""
    wrong = np.flatnonzero(~(np.abs(values.astype(float)) < bound * (1 - 1e-6)))
    return int(wrong[0]) if len(wrong) else None


def _blame_state(engine: Engine, given: Arrays) -> tuple[str, str]:
    model = engine.model

    def joint(starts: np.ndarray, entry: int) -> str:
        return f"joint {model.joint_names[np.searchsorted(starts, entry, 'right') - 1]!r}"

    for name, starts in (("q", model.joint_q_start), ("v", model.joint_v_start)):
        if (entry := _beyond(given[name], LARGEST_VALUE)) is not None:
            return joint(starts, entry), f"was given {name}[{entry}] = {given[name].flat[entry]:g}"
    if _beyond(given["time"], LARGEST_PARAMETER) is not None:
        return "its time", f"was {given['time'][0]:g}"
    least = np.abs(given["q"][0, engine.quaternion_columns]).max(axis=1).argmin()
    return joint(model.joint_q_start, model.quaternion_starts[least]), "was given a zero quaternion"


def _blame_parameter(engine: Engine, given: Arrays) -> tuple[str, str]:
    for key, value in given.items():
        if (name := key.removeprefix("params.")) == key or value.ndim <= engine.default(name).ndim:
            continue
        if (spec := PARAMETERS.get(name)) is None:
            if _beyond(value, LARGEST_PARAMETER) is not None:
                return f"params[{name!r}]", "was NaN, infinite or absurd"
        elif len(wrong := np.argwhere(spec.is_absurd(value[0]))):
            return engine.model.describe_row(
                name, wrong[0, 0]
            ), f"was {value[0, wrong[0, 0]].tolist()}"
    return "a parameter", "was absurd once rounded"


def _blame_input(engine: Engine, given: Arrays, bound: float) -> tuple[str, str] | None:
    model = engine.model
    if (actuator := _beyond(given["ctrl"][-1], bound)) is not None:
        value = given["ctrl"][-1, actuator]
        return f"actuator {model.actuator_names[actuator]!r}", f"was given the control {value:g}"
    if "forces" in given and (entry := _beyond(given["forces"][-1], bound)) is not None:
        value = given["forces"][-1].flat[entry]
        return f"body {model.body_names[entry // 6]!r}", f"was given an external force of {value:g}"
    return None


def _blame_masses(engine: Engine, given: Arrays) -> tuple[str, str] | None:
    model, changes = engine.model, {}
    for name in ("body_mass", "body_inertia", "joint_armature"):
        if (value := given.get(f"params.{name}")) is not None:
            shape = getattr(model, name).shape
            changes[name] = np.broadcast_to(value, (1, *shape))[0].astype(float)
    try:
        joints = joints_without_inertia(dataclasses.replace(model, **changes))
    except SurefootError as error:
        return "its parameters", f"are impossible: {error}"
    for joint in joints:
        return f"joint {model.joint_names[joint]!r}", "moves no mass with this world's parameters"
    return None
