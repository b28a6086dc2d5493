"""Gymnasium's Humanoid: run along x without falling."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot import ops
from surefoot.envs.tasks.gym_models import RobustGymModelTask
from surefoot.envs.tasks.vectors import square
from surefoot.envs.view import TaskWorld
from surefoot.model.analysis.actuators import transmissions


@dataclass
class Humanoid(RobustGymModelTask):
    # Without pushes and random friction, some seeds learn a gait that falls in MuJoCo.
    push_deviation: ClassVar = np.repeat([0.03, 0.06, 0.1], [3, 3, 17])

    file, dt, substeps = "humanoid.xml", 0.005, 3
    reset_noise = 0.01
    # A policy that leans on contact forces falls as soon as the step or the stiffness changes.
    policy_ignores: ClassVar = ("contact",)
    # Even with soft contact, SHAC's gradient is too rough to learn from on some seeds.
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "ppo": {
            "samples": 5_000_000,
            "discount": 0.99,
            "noise": 0.5,
            "epochs": 3,
            "divergence": 0.03,
            "entropy": 0.0,
        },
    }

    def forward_position(self, world: TaskWorld) -> Any:
        return self.centre(world)[0]

    def speed(self, world: TaskWorld) -> Any:
        """`reset` cannot know the centre of mass, so the first step takes the torso's velocity."""
        return ops.where(world.steps > 1, super().speed(world), world.v[0])

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "survive": ops.where(self.terminated(world), 0.0, 5.0),
            "forward": 1.25 * self.speed(world),
            "ctrl": -0.1 * square(world.ctrl),
            "contact": -ops.minimum(5e-7 * square(self.contact_wrenches(world)), 10.0),
        }

    def terminated(self, world: TaskWorld) -> Any:
        return (world.q[2] <= 1.0) | (world.q[2] >= 2.0)

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "position": world.q[2:],
            "velocity": world.v,
            "inertia": self._inertias(world),
            "body_velocity": self._velocities(world),
            "actuator_force": world.actuator_force @ transmissions(self.model)[:, 6:],
            "contact": self.contact_wrenches(world),
        }

    def _inertias(self, world: TaskWorld) -> Any:
        """MuJoCo's `cinert`: about the centre of all the mass, and in world axes."""
        model, rows = self.model, []
        for body, arm in enumerate(self.centres(world) - self.centre(world), 1):
            mass, rotation = model.body_mass[body], world.body_rotation(model.body_names[body])
            axes = np.array([ops.rotate(rotation, axis) for axis in np.eye(3)])
            inertia = axes.T @ model.body_inertia[body] @ axes
            inertia += mass * (square(arm) * np.eye(3) - np.outer(arm, arm))
            rows.append([*inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)], *mass * arm, mass])
        return np.array(rows)

    def _velocities(self, world: TaskWorld) -> Any:
        """MuJoCo's `cvel`: each body's angular velocity, and then its velocity at that centre."""
        centre, rows = self.centre(world), []
        for body in self.model.body_names[1:]:
            linear, angular = np.split(world.body_velocity(body), 2)
            rows.append([*angular, *linear + np.cross(angular, centre - world.body_position(body))])
        return np.array(rows)
