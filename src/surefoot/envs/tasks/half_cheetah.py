"""Gymnasium's HalfCheetah: run along x on two legs, in a plane."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot.envs.randomness import Random
from surefoot.envs.task import Physics
from surefoot.envs.tasks.gym_models import RobustGymModelTask
from surefoot.envs.tasks.vectors import square
from surefoot.envs.view import TaskWorld


@dataclass
class HalfCheetah(RobustGymModelTask):
    # Gymnasium's Euler step makes a damped joint seem heavier, and MuJoCo lifts what slides.
    # A robust cheetah learns with random armature and friction, and under pushes.
    push_deviation: ClassVar = np.r_[0.1, 0.2, 0.6, [1.0] * 6]

    file, dt, substeps = "half_cheetah.xml", 0.01, 5
    reset_noise, has_normal_speeds = 0.1, True
    training: ClassVar = {
        "shac": {"samples": 2_000_000, "discount": 0.95, "horizon": 8, "worlds": 256},
        "ppo": {"samples": 6_000_000},
    }

    def soft_physics(self) -> Physics:
        return Physics(self.model, dt=0.0125, substeps=4, creep_speed=0.05)

    def randomise(self, random: Random) -> dict[str, Any]:
        if not self.robust:
            return {}
        armature = self.model.joint_armature * random.uniform(0.9, 1.5, self.model.nv)
        return {"joint_armature": armature} | super().randomise(random)

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        return {"forward": self.speed(world), "ctrl": -0.1 * square(world.ctrl)}

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {"position": world.q[1:], "velocity": world.v}
