"""Small tasks for tests, whose motion has a closed form."""

from dataclasses import dataclass

import surefoot as sf
from surefoot import ops
from surefoot.envs import Mean, Physics, Start, Task

PERIOD = 0.02


def sled(mass=2.0):
    builder = sf.Builder()
    builder.add_body("sled", mass=mass, inertia=[0.1, 0.1, 0.1])
    builder.add_joint("sled", "prismatic", axis=[1, 0, 0], name="rail")
    builder.add_actuator("rail")
    return builder.build()


@dataclass
class Sled(Task):
    """A mass on a rail, pushed by 10 N at full action. It terminates beyond `reach`."""

    episode_steps: int = 6
    action_delay: tuple = (0.0, 0.0)
    masses: tuple = (2.0, 2.0)
    reach: float = 100.0
    kick: float = 0.0
    noise: float = 0.0

    def physics(self):
        return Physics(sled(), dt=PERIOD / 2, substeps=2)

    def randomise(self, random):
        return {"body_mass": [0.0, random.uniform(*self.masses)]}

    def reset(self, random):
        return Start(q=random.uniform(-1, 1, 1), memory={"effort": 0.0})

    def act(self, world, action):
        return 10 * action

    def reward(self, world):
        return {"near": -(world.q[0] ** 2), "spent": -0.01 * world.memory["effort"]}

    def terminated(self, world):
        return abs(world.q[0]) > self.reach

    def metrics(self, world):
        is_late = ops.where(world.steps > 3, 1, 0)
        return {"distance": abs(world.q[0]), "late_steps": Mean(world.steps, is_late)}

    def update(self, world):
        world.memory["effort"] += world.action[0] ** 2
        world.push([self.kick])

    def observe(self, world):
        return {"q": world.q, "v": world.v + world.random.normal(0, self.noise)}

    def privileged(self, world):
        return {"mass": world.params["body_mass"][1], "effort": world.memory["effort"]}
