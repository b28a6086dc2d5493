"""What the tasks on Gymnasium's model files share. Each follows version 5 of Gymnasium's own.

Those that PPO trains have no `soft_physics`: a gait that was learnt with longer steps often falls.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np

from surefoot import ops
from surefoot.envs.randomness import Random
from surefoot.envs.task import Physics, Start, Task
from surefoot.envs.view import TaskWorld
from surefoot.formats.loading import load
from surefoot.model.model import Model


@cache
def _load(file: str) -> Model:
    assets = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
    return load(assets / file, contact="mujoco")


@dataclass
class GymModelTask(Task):
    """Go along x. The memory "x" is `forward_position` after the step before."""

    episode_steps: int = 1000

    file: ClassVar[str]
    dt: ClassVar[float]
    substeps: ClassVar[int]
    reset_noise: ClassVar[float]  # the bound of a uniform noise on q and v
    has_normal_speeds: ClassVar = False  # whether v is normal instead, with that deviation
    termination_metric: ClassVar = "fall_rate"

    @property
    def model(self) -> Model:
        return _load(self.file)

    def physics(self) -> Physics:
        return Physics(self.model, self.dt, self.substeps)

    def reset(self, random: Random) -> Start:
        model, noise = self.model, self.reset_noise
        q = model.default_q + random.uniform(-noise, noise, model.nq)
        if model.joint_types[0] == "free":
            q[3:7] /= ops.norm(q[3:7])
        if self.has_normal_speeds:
            return Start(q, random.normal(0, noise, model.nv), {"x": q[0]})
        return Start(q, random.uniform(-noise, noise, model.nv), {"x": q[0]})

    def act(self, world: TaskWorld, action: Any) -> Any:
        """Gymnasium's actions are the controls, whose range may be narrower than ±1."""
        return action * self.model.actuator_ctrl_limits[:, 1]

    def forward_position(self, world: TaskWorld) -> Any:
        """The x whose speed is rewarded."""
        return world.q[0]

    def speed(self, world: TaskWorld) -> Any:
        """The mean speed along x over the last step, in m/s."""
        return (self.forward_position(world) - world.memory["x"]) / world.period

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        return {"speed": self.speed(world)}

    def update(self, world: TaskWorld) -> None:
        world.memory["x"] = self.forward_position(world)

    def centres(self, world: TaskWorld) -> Any:
        """Each body's centre of mass, without the world's."""
        names, local = self.model.body_names[1:], self.model.body_com[1:]
        arms = map(ops.rotate, map(world.body_rotation, names), local)
        return np.array([*map(world.body_position, names)]) + np.array([*arms])

    def centre(self, world: TaskWorld) -> Any:
        """The whole robot's centre of mass."""
        return self.model.body_mass[1:] / self.model.body_mass.sum() @ self.centres(world)

    def contact_wrenches(self, world: TaskWorld) -> Any:
        """MuJoCo's `cfrc_ext`: each body's torque about `centre`, and then its force.

        They carry no gradient, since theirs is so steep at each touchdown that it drowns the rest.
        """
        centre, rows = self.centre(world), []
        for body in self.model.body_names[1:]:
            force, arm = world.contact_force(body), world.body_position(body) - centre
            rows.append([*world.contact_torque(body) + np.cross(arm, force), *force])
        return ops.stop_gradient(np.array(rows))


@dataclass
class RobustGymModelTask(GymModelTask):
    """A task whose fastest gait fails in other engines, unless training pushes the robot about."""

    robust: bool = False

    push_deviation: ClassVar[Any]  # for each entry of v, in m/s or rad/s

    def randomise(self, random: Random) -> dict[str, Any]:
        if not self.robust:
            return {}
        return {"shape_friction": self.model.shape_friction * ops.exp(random.uniform(-0.5, 0.5))}

    def update(self, world: TaskWorld) -> None:
        super().update(world)
        if self.robust:
            world.push(world.random.normal(0, self.push_deviation))

    def for_training(self) -> Task:
        return replace(self, robust=True)
