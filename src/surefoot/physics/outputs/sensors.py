"""The readings of all sensors, side by side. A new type is a few lines in one of the readers."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import Array, Real, clip, function, table, when, where
from surefoot.model.model import Model
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.model.types import RAY_SENSOR_TYPES, SENSOR_FIELDS, SENSOR_TYPES, field_columns
from surefoot.physics.held import MocapBody
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.outputs.output import Output
from surefoot.physics.part import Solution
from surefoot.physics.sensors import (
    actuators,
    cameras,
    contacts,
    distances,
    force,
    history,
    limits,
    motion,
    rays,
    tactile,
    touch,
    zones,
)
from surefoot.physics.sensors.mounts import Readings, mount_rows, mounts
from surefoot.physics.world import World

T = TypeVar("T")


class Sensors(Output):
    """Sensors of motion read the last state. Those of force and acceleration give means."""

    rows = "nreading"

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        model, tables = layout.model, Tables()
        for module in (
            actuators,
            cameras,
            contacts,
            distances,
            history,
            limits,
            rays,
            tactile,
            touch,
            zones,
        ):
            tables |= module.tables(layout)
        types, rows = np.array(model.sensor_types, str), mount_rows(model)
        for kind in SENSOR_TYPES:
            tables[f"{kind}_sensors"] = int(np.sum(types == kind))
            tables[f"{kind}_mounts"] = rows[types == kind]
        # A distance's cutoff is how far it looks, which may be 0.
        is_clipped = (model.sensor_cutoff > 0) & ~np.isin(types, ["normal", "fromto", "contact"])
        cutoffs = np.where(is_clipped, model.sensor_cutoff, np.inf).clip(max=LARGEST_PARAMETER)
        return tables | {
            "nreading": model.nreading,
            "reading_cutoff": np.repeat(cutoffs, model.sensor_sizes),
            "reading_column": _columns(model),
            "site_body": model.site_body,
            "sites_and_world": model.nsite + 1,
            "joint_first_q": model.joint_q_start,
            "joint_first_dof": model.joint_v_start,
        }

    @classmethod
    def observes(cls, sensor_types: Iterable[str]) -> bool:
        return not force.TYPES.isdisjoint(sensor_types)

    @function
    def measure(self) -> None:
        for reader in self._needed(motion.READERS):
            self._write(reader(self.world))
        if self.time is not None and "clock" in self.world.features.sensor_types:
            self._write((mount.start, self.time) for mount in mounts("clock"))
        if self.world.features.has_rays:
            for place, value in rays.readings(self.world):
                self.values[place] = value
        if self.world.features.lagging_types:
            for place, value in history.readings(self.world):
                self.values[place] = value

    @function
    def observe(self, solution: Solution) -> None:
        for reader in self._needed(force.READERS):
            for place, impulse in reader(self.world, solution):
                cutoff = table("reading_cutoff", Real)[place]
                # A bounce takes no time, and still counts unless there is a cutoff.
                most = cutoff * where(cutoff < LARGEST_PARAMETER / 2, solution.h, 1)
                self.values.add(place, self._per_second(solution) * clip(impulse, -most, most))
        for latest in self._needed(force.LATEST_READERS):
            with when(solution.h > 0):
                self._write(latest(self.world, solution))

    def _write(self, readings: Readings) -> None:
        for place, value in readings:
            cutoff = table("reading_cutoff", Real)[place]
            self.values[place] = clip(value, -cutoff, cutoff)

    def _needed(self, readers: dict[T, set[str]]) -> list[T]:
        return [each for each, types in readers.items() if types & self.world.features.sensor_types]


class _Sample(Sensors):
    def _per_second(self, solution: Solution) -> Real:
        return 1 / table("dt", Real)[0]


@function
def take_samples(world: World, solution: Solution, mocap: Array[MocapBody]) -> None:
    """Advance the sensors' histories in `solution.act`, with `mocap` as at the part's start."""
    start, types = copy.copy(world), world.features.lagging_types
    has_rays = not types.isdisjoint(RAY_SENSOR_TYPES)
    start.features = replace(
        world.features, sensor_types=types, has_rays=has_rays, lagging_types=frozenset()
    )
    start.kinematics = world.new_kinematics(world.coordinates, mocap)
    start.kinematics.update()
    (sample := _Sample(start)).values.clear()
    sample.measure()
    sample.observe(solution)
    history.advance(world, solution.part.placement.timing, sample.values, solution.act)


def _columns(model: Model) -> Integers:
    """For each reading that is a chosen field, its place among all the fields of its sensor."""
    found = [np.zeros(size, np.int64) for size in model.sensor_sizes]
    for k, kind in enumerate(model.sensor_types):
        if kind in SENSOR_FIELDS:
            # Each contact has a record of its own, and the rays take turns in one.
            pitch = sum(SENSOR_FIELDS[kind].values()) * (kind == "contact")
            rows = found[k].reshape(-1, len(columns := field_columns(kind, model.sensor_fields[k])))
            rows += pitch * np.arange(len(rows))[:, None] + columns
    return np.concatenate([np.zeros(0, np.int64), *found])
