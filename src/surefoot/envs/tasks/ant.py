"""Gymnasium's Ant: run along x on four legs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot import ops
from surefoot.envs.randomness import Random
from surefoot.envs.tasks.gym_models import RobustGymModelTask
from surefoot.envs.tasks.vectors import square
from surefoot.envs.view import TaskWorld
from surefoot.model.default_pose import STANDARD_GRAVITY


@dataclass
class Ant(RobustGymModelTask):
    # The fastest gait skids all the time. MuJoCo lifts what slides, so there it throws the ant.
    # A robust ant pays for its feet's slip, and learns with random friction and under pushes.
    push_deviation: ClassVar = np.repeat([0.15, 0.45, 0], [3, 3, 8])

    file, dt, substeps = "ant.xml", 0.01, 5
    reset_noise, has_normal_speeds = 0.1, True
    policy_ignores: ClassVar = ("contact",)
    # No gradient shows that a leap ends the episode, so SHAC's ant runs fast and does not last.
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "ppo": {"samples": 3_000_000, "discount": 0.98, "noise": 0.25, "entropy": 0.0}
    }

    def randomise(self, random: Random) -> dict[str, Any]:
        if not self.robust:
            return {}
        return {"shape_friction": ops.exp(random.uniform(np.log(0.6), np.log(3.0)))}

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "forward": self.speed(world),
            "survive": ops.where(self.terminated(world), 0.0, 1.0),
            "ctrl": -0.5 * square(world.ctrl),
            "contact": -5e-4 * square(self._contacts(world)),
        } | ({"slip": -self._slip(world)} if self.robust else {})

    def terminated(self, world: TaskWorld) -> Any:
        return (world.q[2] < 0.2) | (world.q[2] > 1.0)

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {"position": world.q[2:], "velocity": world.v, "contact": self._contacts(world)}

    def _contacts(self, world: TaskWorld) -> Any:
        return ops.clip(self.contact_wrenches(world), -1.0, 1.0)

    def _slip(self, world: TaskWorld) -> Any:
        """The feet's speeds over the ground, each times the share of the weight that it bore."""
        model, total = self.model, 0.0
        for shin in set(range(model.nbody)) - set(model.body_parent.tolist()):
            name = model.body_names[shin]
            to_foot = ops.rotate(world.body_rotation(name), 2 * model.body_com[shin])
            linear, angular = np.split(world.body_velocity(name), 2)
            speed = ops.norm((linear + np.cross(angular, to_foot))[:2])
            total += speed * world.contact_force(name)[2]
        return total / (STANDARD_GRAVITY * model.body_mass.sum())
