"""Gymnasium's HalfCheetah: run along x on two legs, in a plane."""

from dataclasses import dataclass
from typing import Any, ClassVar

from surefoot.envs.randomness import Random
from surefoot.envs.task import Physics, Start
from surefoot.envs.tasks.gym_models import GymModelTask, square
from surefoot.envs.view import TaskWorld
from surefoot.model.default_pose import STANDARD_GRAVITY

SOFT_GIVE = 0.005  # m: how deep the whole weight presses one point, in training


@dataclass
class HalfCheetah(GymModelTask):
    file, dt, substeps = "half_cheetah.xml", 0.01, 5
    training: ClassVar = {
        "shac": {"samples": 2_000_000, "discount": 0.95, "horizon": 8, "worlds": 256},
        "ppo": {"samples": 6_000_000},
    }

    def soft_physics(self) -> Physics:
        weight = STANDARD_GRAVITY * self.model.body_mass.sum()
        model = self.model.replace(
            shape_stiffness=2 * weight / SOFT_GIVE,
            shape_dissipation=5.0,
            joint_limit_stiffness=0.2 * self.model.joint_limit_stiffness,
        )
        return Physics(model, dt=0.0125, substeps=4, creep_speed=0.05)

    def reset(self, random: Random) -> Start:
        q = self.model.default_q + random.uniform(-0.1, 0.1, self.model.nq)
        return Start(q, random.normal(0, 0.1, self.model.nv), {"x": q[0]})

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        return {"forward": self.speed(world), "ctrl": -0.1 * square(world.ctrl)}

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {"position": world.q[1:], "velocity": world.v}
