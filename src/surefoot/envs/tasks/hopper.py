"""Gymnasium's Hopper: hop along x on one leg, in a plane."""

import functools
import operator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot import ops
from surefoot.envs.tasks.gym_models import RobustGymModelTask
from surefoot.envs.tasks.vectors import square
from surefoot.envs.view import TaskWorld

# In m/s. Training rewards no more, since a hopper that gains by speed learns to sprint and fall.
TOP_SPEED = 2.0


@dataclass
class Hopper(RobustGymModelTask):
    # A hop at the edge of falling fails in any other engine.
    # A robust hopper learns with random friction, and under pushes.
    push_deviation: ClassVar = np.r_[0.02, 0.02, 0.02, [0.04] * 3]

    file, dt, substeps = "hopper.xml", 0.004, 2
    reset_noise = 5e-3
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "ppo": {
            "samples": 4_000_000,
            "worlds": 256,
            "horizon": 64,
            "discount": 0.993,
            "trace_decay": 0.97,
            "noise": 0.5,
            "entropy": 0.0,
        }
    }

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        speed = self.speed(world)
        return {
            "forward": ops.minimum(speed, TOP_SPEED) if self.robust else speed,
            "survive": ops.where(self.terminated(world), 0.0, 1.0),
            "ctrl": -1e-3 * square(world.ctrl),
        }

    def terminated(self, world: TaskWorld) -> Any:
        has_fallen = (world.q[1] <= 0.7) | (abs(world.q[2]) >= 0.2)
        is_wild = (abs(value) >= 100 for value in (*world.q[2:], *world.v))
        return functools.reduce(operator.or_, is_wild, has_fallen)

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {"position": world.q[1:], "velocity": ops.clip(world.v, -10.0, 10.0)}
