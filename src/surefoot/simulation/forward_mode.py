"""Drive the tangent kernel through a recorded rollout."""

import math
from collections.abc import Mapping

import numpy as np

from surefoot.compiler import Resident, in_default_mode
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.parameters import PARAMETERS
from surefoot.runtime.status import Status, announce
from surefoot.simulation import arrays
from surefoot.simulation.adjoint import clear_flagged
from surefoot.simulation.arrays import flatten
from surefoot.simulation.calls import (
    STEPWISE,
    WITHOUT_GRADIENT,
    Stepwise,
    entry_of,
    params_of,
    series_shapes,
)
from surefoot.simulation.housekeeping import apply, copy_unmarked
from surefoot.simulation.kernels.tangent import TangentArguments, carry_tangents
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import MOTION


@in_default_mode
def push_forward(rollout: Rollout, tangents: Mapping[str, Resident]) -> dict[str, Resident]:
    """The tangent of each of a rollout's results that has one, and "status".

    `tangents` are named and shaped like the rollout's inputs. Missing ones are 0.
    A flagged world's are 0 from the control in which it stopped, as `pull_back` has it.
    """
    engine, call, start = rollout.engine, rollout.call, rollout.start
    own = _for_kernel(rollout, tangents)
    shapes = series_shapes(engine, call)
    size = sum(map(math.prod, shapes.values())) * engine.dtype.itemsize
    engine.require_memory(f"the tangents of {', '.join(shapes)}", size)
    kernel = engine.kernel(start.overridden, carry_tangents, rollout.recipe, bool(start.parameters))

    zeros = engine.zeros()
    parameters = dict.fromkeys([*PARAMETERS, *engine.user_params], zeros) | params_of(own)
    state = {name: own.get(name, zeros) for name in MOTION}
    series = {
        name: engine.empty(*shape[:2], math.prod(shape[2:])) for name, shape in shapes.items()
    }
    unsolved, flags = engine.empty(call.worlds, 1), np.zeros(call.worlds, np.int32)
    for stretch in rollout.stretches:
        span = slice(stretch.begin, stretch.end)
        final = {name: engine.empty(*rollout.shapes[name]) for name in MOTION}
        args = TangentArguments(
            substeps=call.substeps,
            counters=stretch.counters,
            recording=rollout.recording_of(stretch),
            controls=rollout.controls_of(stretch),
            start=state,
            time=own.get("time", zeros),
            inputs=Stepwise(*(own[name][span] if name in own else zeros for name in STEPWISE)),
            parameters=parameters,
            final=final,
            keeps_path=call.keeps_path,
            series=dict.fromkeys(MOTION) | {name: array[span] for name, array in series.items()},
            unsolved=unsolved,
        )
        kernel.launch(call.worlds, args, rollout.schedule_of(stretch))
        del args  # frees a recording that was made again, before the next one is
        flags[np.asarray(unsolved)[:, 0] > 0] |= Status.GRADIENT_UNSOLVED
        state = final

    stopped = engine.put(rollout.status[:, None])
    found = {name: array for name, array in series.items() if name not in WITHOUT_GRADIENT}
    found |= {f"final.{n}": apply(engine, copy_unmarked, x, stopped, x) for n, x in state.items()}
    time = np.where(rollout.status == 0, np.asarray(tangents.get("time", 0.0), np.float64), 0)
    flags[~np.isfinite(time)] |= Status.GRADIENT_OVERFLOW
    clear_flagged(engine, found, flags)
    announce(flags, "Their tangents are set to zero.", engine.on_failure)
    found = {name: array.reshape(shapes.get(name, array.shape)) for name, array in found.items()}
    on_host = {"final.time": np.where(flags == 0, time, 0), "status": rollout.status | flags}
    return rollout.deliver(found) | on_host


def _for_kernel(rollout: Rollout, tangents: Mapping[str, Resident]) -> dict[str, Resident]:
    """The tangents, checked and on the device, with each world's entry flattened to one row."""
    engine, found = rollout.engine, {}
    broadcast = engine.device.memory.broadcast
    for name, array in tangents.items():
        if name in WITHOUT_GRADIENT:
            continue
        if name not in rollout.shapes:
            raise ArgumentError(unknown_name("input", name, rollout.shapes))
        arrays.require_shape(f"the tangent of {name}", array, rollout.shapes[name])
        array, entry = engine.put(array), entry_of(engine, name)
        array = flatten(array if array.ndim else broadcast(array, entry), entry)
        if name in STEPWISE and name in rollout.shared:
            array = broadcast(array[:, None], rollout.input_shapes[name])
        found[name] = array
    return found
