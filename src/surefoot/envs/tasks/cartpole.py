"""Swing a pole up and balance it, by pushing the cart that it hangs from."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from surefoot import checks, ops
from surefoot.envs.randomness import Random
from surefoot.envs.task import Mean, Physics, Start, Task
from surefoot.envs.view import TaskWorld
from surefoot.formats.loading import load


@dataclass
class CartPoleSwingUp(Task):
    force: float = 20.0  # N, on the cart at full action
    episode_steps: int = 500

    training: ClassVar = {
        "shac": {
            "samples": 1_500_000,
            "horizon": 32,
            "discount": 0.98,
            "learning_rate": 0.01,
            "epochs": 4,
        },
        "ppo": {"samples": 2_500_000, "worlds": 256, "horizon": 32, "discount": 0.98},
    }

    def __post_init__(self) -> None:
        checks.positive("force", self.force)

    def physics(self) -> Physics:
        return _physics()

    @property
    def action_size(self) -> int:
        return 1

    def reset(self, random: Random) -> Start:
        """The angle is 0 where the pole hangs down."""
        return Start(q=random.uniform(-0.5, 0.5, 2), v=random.uniform(-0.5, 0.5, 2))

    def act(self, world: TaskWorld, action: Any) -> Any:
        return [self.force * action[0], 0.0]

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        (position, angle), (speed, spin) = world.q, world.v
        height = (1 - ops.cos(angle)) / 2
        return {
            "height": height,
            # A sharp peak where it is upright and still, or whirling round would do.
            "balance": 1 / ops.sqrt(1 + 100 * (1 - height) + 0.3 * spin**2),
            "centre": -0.05 * position**2,
            "calm": -0.002 * spin**2 - 0.002 * speed**2,
            "effort": -0.01 * world.action[0] ** 2,
        }

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        """The share of the time, after the first 5 s, that the pole is within 15° of upright."""
        is_up = -ops.cos(world.q[1]) > np.cos(np.radians(15))
        return {"upright_fraction": Mean(ops.where(is_up, 1, 0), ops.where(world.time > 5, 1, 0))}

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "cart_position": world.q[0],
            "pole_direction": [ops.sin(world.q[1]), ops.cos(world.q[1])],
            "velocity": world.v,
        }


@cache
def _physics() -> Physics:
    return Physics(load("cartpole"), dt=0.01, substeps=2)
