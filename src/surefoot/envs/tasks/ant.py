"""Gymnasium's Ant: run along x on four legs."""

from dataclasses import dataclass
from typing import Any, ClassVar

from surefoot import ops
from surefoot.envs.randomness import Random
from surefoot.envs.task import Start
from surefoot.envs.tasks.gym_models import GymModelTask, square, with_unit_quaternion
from surefoot.envs.view import TaskWorld


@dataclass
class Ant(GymModelTask):
    file, dt, substeps = "ant.xml", 0.01, 5
    policy_ignores: ClassVar = ("contact",)
    # No gradient shows that a leap ends the episode, so SHAC's ant runs fast and does not last.
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "ppo": {"samples": 5_000_000, "discount": 0.98, "noise": 0.25, "entropy": 0.0}
    }

    def reset(self, random: Random) -> Start:
        q = with_unit_quaternion(self.model.default_q + random.uniform(-0.1, 0.1, self.model.nq))
        return Start(q, random.normal(0, 0.1, self.model.nv), {"x": q[0]})

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "forward": self.speed(world),
            "survive": ops.where(self.terminated(world), 0.0, 1.0),
            "ctrl": -0.5 * square(world.ctrl),
            "contact": -5e-4 * square(self._contacts(world)),
        }

    def terminated(self, world: TaskWorld) -> Any:
        return (world.q[2] < 0.2) | (world.q[2] > 1.0)

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {"position": world.q[2:], "velocity": world.v, "contact": self._contacts(world)}

    def _contacts(self, world: TaskWorld) -> Any:
        return ops.clip(self.contact_wrenches(world), -1.0, 1.0)
