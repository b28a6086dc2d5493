"""Controls that arrive late. An actuator's past controls are in `act`, the newest first.

A sample is the mean control of one step, or of several if the samples would otherwise not span the
delay. Two entries come before the samples: the number of steps in the one that is being filled, and
its mean so far.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Variable,
    argument,
    clip,
    detach,
    floor,
    function,
    loop,
    maximum,
    scratch,
    table,
    where,
)
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World


@dataclass(slots=True)
class _History:
    actuator: Index
    first: Index
    samples: Index


def tables(layout: Layout) -> Tables:
    model = layout.model
    entries = np.flatnonzero(np.array(model.act_kinds, str) == "history")
    own, firsts = np.unique(model.act_actuator[entries], return_index=True)
    return {
        "delays": len(own),
        "histories": np.c_[own, entries[firsts], model.actuator_history[own]],
    }


@function
def delayed(world: World, timing: Timing, next_act: Array[Real]) -> Array[Real]:
    """The mean of each control over this step, moved back by its delay."""
    found, act, ends = scratch(Real, "nu"), world.act, timing.ends_step()
    found.copy_from(world.ctrl)
    for number in loop(0, argument("delays")):
        own = table("histories", _History)[number]
        lag = maximum(world.parameters["actuator_delay"][own.actuator], 0) / timing.dt  # in steps
        stride = maximum(-floor(-detach(lag) / own.samples.to_real()), 1)
        count = clip(floor(detach(act[own.first]) + 0.5), 0, stride - 1)
        ctrl, newest = world.ctrl[own.actuator], act[own.first + 1]

        mean = Variable((1 - _older(lag)) * ctrl + (_older(lag) - _older(lag - count)) * newest)
        filled = (count * newest + ctrl) / (count + 1)
        shifts = ends & (count + 1 >= stride)
        for sample in loop(0, own.samples):
            entry, age = own.first + 2 + sample, count + sample.to_real() * stride
            is_last = sample.to_real() + 1 == own.samples.to_real()
            beyond = where(is_last, 0, _older(lag - (age + stride)))
            mean.add((_older(lag - age) - beyond) * act[entry])
            newer = where(sample.to_real() == 0, filled, act[entry - 1])
            next_act[entry] = where(shifts, newer, act[entry])
        next_act[own.first] = where(shifts, 0, where(ends, count + 1, count))
        next_act[own.first + 1] = where(shifts, 0, where(ends, filled, newest))
        found[own.actuator] = mean.get()
    return found


def _older(lag: Real) -> Real:
    """The share of a step that lies in the past, if it is moved back by `lag` steps.

    Its slope holds on a half-open range, so that a whole number of steps has a derivative.
    """
    return where(lag >= 1, 1, where(lag >= 0, lag, 0))
