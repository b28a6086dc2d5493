"""Readings that come late, or only now and then. Their samples are in `act`, the newest first.

A sample is of one step: the state at its start, or the forces within it. A sensor's entries are a
timer and the sample that is being taken, and then each past one's age and reading. Times are in
steps, and are kept as differences from their first values, so that a new state has only zeros.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    argument,
    branch,
    clip,
    detach,
    floor,
    index,
    loop,
    maximum,
    replayed,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.types import INTERPOLATIONS
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.sensors import force
from surefoot.physics.sensors.mounts import Readings
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

_ROUNDING = 1e-3  # of a step


@dataclass(slots=True)
class _Place:
    sensor: Index
    start: Index  # among the readings
    size: Index
    first: Index  # in `act`
    samples: Index


@dataclass(slots=True)
class _Rule:
    period: Real  # s
    phase: Real
    interpolation: Real
    is_mean: Real
    is_of_state: Real


def tables(layout: Layout) -> Tables:
    model, types = layout.model, np.array(layout.model.sensor_types, str)
    own, sizes, entries = model.sensor_history > 0, model.sensor_sizes, model.sensor_history_sizes
    firsts = len(model.act_actuator) + np.cumsum(entries) - entries
    starts = np.cumsum(sizes) - sizes
    places = np.c_[np.arange(model.nsensor), starts, sizes, firsts, model.sensor_history]
    hows = [*map(INTERPOLATIONS.index, model.sensor_interpolation)]
    kinds = np.isin(types, [*set().union(*force.READERS.values())]), ~np.isin(types, [*force.TYPES])
    return {
        "lagging": int(own.sum()),
        "lagging.place": places[own],
        "lagging.rule": np.c_[model.sensor_interval, hows, *kinds][own],
        "lagging.weights": int(model.sensor_history.max(initial=0)) + 1,
    }


class _History:
    def __init__(self, world: World, number: Index) -> None:
        self.place = table("lagging.place", _Place)[number]
        self.rule = table("lagging.rule", _Rule)[number]
        self._act, dt = world.act, table("dt", Real)[0]
        self.lag = maximum(world.parameters["sensor_delay"][self.place.sensor], 0) / dt
        # Without an interval, it skips as many steps as it takes for its samples to span the delay.
        stride = _ceiling(detach(self.lag) / self.place.samples.to_real())
        self.period = maximum(where(self.rule.period > 0, self.rule.period / dt, stride), 1)
        self._first_wait = where(self.rule.phase < 0, -self.rule.phase / dt, self.period)
        self.timer = detach(self._act[self.place.first])

    @property
    def is_due(self) -> Mask:
        return self.timer + self._first_wait >= self.period - _ROUNDING

    def entry(self, sample: Index) -> Index:
        """Where a sample's age is in `act`. Its reading follows. Sample −1 is being taken."""
        return self.place.first + (sample + 1) * (self.place.size + 1)

    def first_age(self, sample: Index) -> Real:
        """A sample's age in a new state, from which `act` keeps the difference."""
        return -_ceiling(-self._first_wait - sample.to_real() * self.period)

    def age(self, sample: Index) -> Real:
        return self.first_age(sample) + detach(self._act[self.entry(sample)])

    def weights(self) -> Array[Real]:
        """Each sample's weight in the reading, from row 1 on. Past an end, the nearest is used."""
        found, last = scratch(Real, "lagging.weights"), self.place.samples - 1
        found.clear()
        is_held, is_cubic = (
            self.rule.interpolation == INTERPOLATIONS.index(x) for x in ("zoh", "cubic")
        )
        lag = where(is_held, self.lag - _ROUNDING, self.lag)
        found.add(1, where(lag <= self.age(index(0)), 1, 0))
        found.add(last + 1, where(lag > self.age(last), 1, 0))
        for k in loop(0, last):
            newer, older = self.age(k), self.age(k + 1)
            with when((newer < lag) & (lag <= older)):
                x = clip((lag - newer) / (older - newer), 0, 1)
                share = where(is_held, 1, where(is_cubic, x * x * (3 - 2 * x), x))
                found.add(k + 1, 1 - share)
                found.add(k + 2, share)
                # Catmull and Rom's slopes, which are zero at the ends.
                for at, is_inner, bump in (
                    (k, k > 0, x * (1 - x) * (1 - x)),
                    (k + 1, k + 1 < last, x * x * (x - 1)),
                ):
                    with branch(is_inner), when(is_cubic):
                        rise = bump * (older - newer)
                        slope = rise / maximum(self.age(at + 1) - self.age(at - 1), 1)
                        found.add(at + 2, slope)
                        found.add(at, -slope)
        return found


def _each(world: World) -> Iterator[_History]:
    for number in loop(0, argument("lagging")):
        yield _History(world, number)


def readings(world: World) -> Readings:
    """The delayed and sampled sensors' readings, which overwrite their instant ones."""
    for own in _each(world):
        is_fresh = own.is_due & (own.lag == 0) & (own.rule.is_of_state > 0)
        with when(~is_fresh), replayed():
            weights = own.weights()
            for k in loop(0, own.place.size):
                with replayed():
                    (total := scratch(Real)).clear()
                    for sample in loop(0, own.place.samples):
                        total.add(0, weights[sample + 1] * world.act[own.entry(sample) + 1 + k])
                    yield own.place.start + k, total[0]


def advance(world: World, timing: Timing, values: Array[Real], next_act: Array[Real]) -> None:
    """`values` are a part's readings: of its first state, or its share of its step's mean."""
    act, starts, ends = world.act, timing.starts_step(), timing.ends_step()
    for own in _each(world):
        place, rule, shifts, tick = own.place, own.rule, ends & own.is_due, where(ends, 1, 0)
        next_act[place.first] = own.timer + tick - where(shifts, own.period, 0)
        is_taken = where(rule.is_of_state > 0, where(starts, 1, 0), timing.h) > 0
        for k in loop(0, place.size):
            before, value = act[place.first + 1 + k], values[place.start + k]
            taken = where(rule.is_mean > 0, before + value, where(is_taken, value, before))
            next_act[place.first + 1 + k] = where(ends, 0, taken)
            for sample in loop(0, place.samples):
                entry = own.entry(sample) + 1 + k
                newer = where(sample.to_real() == 0, taken, act[entry - place.size - 1])
                next_act[entry] = where(shifts, newer, act[entry])
        for sample in loop(0, place.samples):
            newer = where(sample.to_real() == 0, 0, own.age(sample - 1))
            age = where(shifts, newer, own.age(sample)) + tick - own.first_age(sample)
            next_act[own.entry(sample)] = age


def _ceiling(steps: Real) -> Real:
    """Round up to whole steps, but forgive an excess of `_ROUNDING`."""
    return -floor(_ROUNDING - steps)
