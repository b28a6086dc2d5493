"""The readings of all sensors, side by side. A new type is a few lines in one of the readers."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from surefoot.compiler import Real, clip, function, table, where
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.model.types import SENSOR_TYPES
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.outputs.output import Output
from surefoot.physics.part import Solution
from surefoot.physics.sensors import force, motion, rays, touch

T = TypeVar("T")


class Sensors(Output):
    """Those of motion read the last state. Those of force and acceleration give means."""

    rows = "nreading"

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        model, tables = layout.model, touch.tables(layout) | rays.tables(layout)
        types, sizes = np.array(model.sensor_types, str), model.sensor_sizes
        references = np.where(model.sensor_reference < 0, model.nsite, model.sensor_reference)
        mounts = np.c_[model.sensor_target, references, np.cumsum(sizes) - sizes, sizes]
        for kind in SENSOR_TYPES:
            tables[f"{kind}_sensors"] = int(np.sum(types == kind))
            tables[f"{kind}_mounts"] = mounts[types == kind]
        return tables | {
            "nreading": model.nreading,
            "reading_cutoff": np.repeat(model.sensor_cutoff.clip(max=LARGEST_PARAMETER), sizes),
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
            for place, value in reader(self.world):
                cutoff = table("reading_cutoff", Real)[place]
                self.values[place] = clip(value, -cutoff, cutoff)
        if self.world.features.has_rays:
            for place, value in rays.readings(self.world):
                self.values[place] = value

    @function
    def observe(self, solution: Solution) -> None:
        for reader in self._needed(force.READERS):
            for place, impulse in reader(self.world, solution):
                cutoff = table("reading_cutoff", Real)[place]
                # A bounce takes no time, and still counts unless there is a cutoff.
                most = cutoff * where(cutoff < LARGEST_PARAMETER / 2, solution.h, 1)
                self.values.add(place, self._per_second(solution) * clip(impulse, -most, most))

    def _needed(self, readers: dict[T, set[str]]) -> list[T]:
        return [each for each, types in readers.items() if types & self.world.features.sensor_types]
