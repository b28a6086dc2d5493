"""`Course`: the terrain that a walking robot is given, and where on it the robot may be."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.envs.randomness import Random
from surefoot.errors import ArgumentError, ModelError
from surefoot.geometry.pose import ORIGIN, UNTURNED
from surefoot.geometry.shapes import geometry
from surefoot.model.builder.deformable.soil import soil_part, with_soil
from surefoot.model.model import Model
from surefoot.model.soil import SOILS, Soil
from surefoot.model.terrain import Terrain, rough, slope, steps

# In m, for a robot of scale 1. Checkpoints hold only the name, so these must stay as they are.
NAMED_TERRAINS: dict[str, Callable[[], Terrain]] = {
    "slope": lambda: slope(0.15, size=32, cell=32),
    "steps": lambda: steps(0.04, width=0.5, size=32, cell=0.05),
    "rough": lambda: rough(0.04, width=0.4, seed=0, size=32, cell=0.1),
}
NAMED_SOILS = {"soil": SOILS["mid"], "soft_soil": SOILS["soft"], "hard_soil": SOILS["hard"]}


@dataclass(frozen=True)
class Course:
    terrain: Terrain
    bounds: Floats  # of the base's |x| and |y|, within which all of the robot is over the terrain

    @staticmethod
    def of(terrain: str | Terrain, scale: float, reach: float) -> Course:
        """A named terrain grows with `scale`. All of the robot is within `reach` of its base."""
        if isinstance(terrain, str):
            unit = NAMED_TERRAINS[checks.one_of("terrain", terrain, NAMED_TERRAINS)]()
            terrain = Terrain(scale * unit.heights, scale * unit.cell)
        if not isinstance(terrain, Terrain):
            names = ", ".join(NAMED_TERRAINS)
            raise ArgumentError(
                f"terrain must be None, a Terrain or one of {names}, not {terrain!r}"
            )
        if terrain.size.min() < 4 * reach:
            raise ArgumentError(
                f"{terrain} is too small for this robot, which needs {4 * reach:.3g} m each way"
            )
        return Course(terrain, terrain.size / 2 - reach)

    def under(self, model: Model) -> Model:
        """The model with the terrain in the place of its ground, whose material it takes."""
        _require_plane(model)
        half_size = self.terrain.size / 2
        field = geometry("terrain", "heightfield", half_size, None, self.terrain.heights)
        default_q = model.default_q.copy()
        default_q[2] += self.terrain.height(*default_q[:2])
        return dataclasses.replace(
            model,
            default_q=default_q,
            shape_types=("heightfield", *model.shape_types[1:]),
            shape_offset=np.vstack([ORIGIN, model.shape_offset[1:]]),
            shape_orientation=np.vstack([UNTURNED, model.shape_orientation[1:]]),
            shape_size=np.vstack([field.size, model.shape_size[1:]]),
            shape_grid=np.vstack([field.heights.shape, model.shape_grid[1:]]),
            field_heights=field.heights.ravel(),
        )

    def start(self, random: Random) -> Any:
        """An x and y in the middle half, from which few episodes get to the border."""
        return random.uniform(-self.bounds / 2, self.bounds / 2)

    def graded(self) -> Course:
        """For a curriculum: its heights grow from nothing at the −x edge to their own at x = 0."""
        heights = self.terrain.heights
        ramp = np.minimum(np.linspace(0, 2, len(heights)), 1)[:, None]
        return Course(Terrain(ramp * heights, self.terrain.cell), self.bounds)

    def graded_start(self, random: Random, level: Any) -> Any:
        """Near the flat edge at level 0, and anywhere up to the middle of the +x half at 1."""
        x = self.bounds[0] * (1.4 * level * random.uniform() - 0.9)
        return np.array([x, self.bounds[1] * random.uniform(-0.5, 0.5)])

    def is_outside(self, position: Any) -> Any:
        """Whether a base at this position is beyond `bounds`."""
        return (abs(position[0]) > self.bounds[0]) | (abs(position[1]) > self.bounds[1])


def on_soil(model: Model, soil: Soil, cell: float) -> Model:
    """The model with endless soil in the place of its ground. Ruts stay for 32 cells each way."""
    _require_plane(model)
    group, mask = int(model.shape_group[0]), int(model.shape_mask[0])
    return with_soil(model, soil_part((32 * cell,) * 2, cell, soil, True, group, mask))


def _require_plane(model: Model) -> None:
    if model.shape_types[0] != "plane" or model.shape_body[0] != 0:
        raise ModelError(
            f"a terrain replaces the world's first shape, which in {model.name!r} is no plane"
        )
