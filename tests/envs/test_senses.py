"""Sensors in tasks, and observations by name."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

import surefoot as sf
from surefoot.envs import Physics, Start, Task, make_sb3, make_torch, register


class Approach(Task):
    """A 2 kg cart that starts 3 m from a wall, which it looks at."""

    action_size, episode_steps, observes_by_name = 1, 5, True

    def physics(self):
        builder = sf.Builder(gravity=(0, 0, 0))
        builder.add_shape("world", "box", (1, 9, 9), position=(4, 0, 0), mask=0)
        builder.add_joint(builder.add_body("cart", mass=2), "prismatic", axis=(1, 0, 0))
        builder.add_actuator("cart", gear=20.0)
        builder.add_camera(
            "depth", builder.add_site("eye", "cart", rotation=(1, 1, -1, -1)), width=3, height=2
        )
        builder.add_sensor("imu", "accelerometer", builder.add_site("imu", "cart"))
        return Physics(builder.build(), 0.1, 1)

    def reset(self, random):
        return Start()

    def observe(self, world):
        return {"push": world.sensor("imu")[0], "depth": world.sensor("depth")}

    def reward(self, world):
        return {"near": -world.sensor("depth")[0, 0], "push": world.sensor("imu")[0]}


register("tests/Approach-v0", Approach)


def test_readings_and_their_gradients():
    env, action = make_torch(Approach, 1), torch.full((1, 1), 0.5, requires_grad=True)
    assert env.reset()[0].tolist() == pytest.approx([0, *[3] * 6])
    step = env.step(action)
    assert step.observation[0].tolist() == pytest.approx([5, *[2.975] * 6])
    assert torch.autograd.grad(step.reward.sum(), action)[0].item() == pytest.approx(10.05)


class Press(Task):
    """A 2 kg foot on the ground, which its action lifts with up to 10 N."""

    action_size, episode_steps = 1, 5

    def physics(self):
        builder = sf.Builder()
        builder.add_ground()
        builder.add_joint(builder.add_body("foot", mass=2), "prismatic", axis=(0, 0, 1))
        builder.add_shape("foot", "sphere", 0.1, position=(0, 0, 0.1))
        builder.add_actuator("foot", gear=10.0)
        builder.add_sensor("load", "contact", "world", data="found force")
        builder.add_sensor("late", "actuator_force", "foot", delay=0.15)
        builder.add_sensor("clock", "clock")
        return Physics(builder.build(), 0.01, 10)

    def reset(self, random):
        return Start()

    def observe(self, world):
        return {name: world.sensor(name)[:2] for name in ("load", "late", "clock")}

    def reward(self, world):
        return {"load": world.sensor("load")[1], "late": world.sensor("late")[0]}


def test_a_task_reads_contacts_late_readings_and_its_clock():
    env, action = make_torch(Press, 1), torch.full((1, 1), 0.5, requires_grad=True)
    for _ in range(2):
        assert env.reset()[0].tolist() == [0, 0, 0, 0]
        assert env.step(action).observation[0].tolist() == pytest.approx(
            [1, 14.62, 0, 0.1], abs=0.01
        )
        step = env.step(torch.zeros(1, 1))
        assert step.observation[0].tolist() == pytest.approx([1, 19.62, 0.5, 0.2], abs=0.01)
    assert torch.autograd.grad(step.reward.sum(), action)[0].item() == pytest.approx(1, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_gymnasium_gets_a_dict():
    check_env(gymnasium.make("tests/Approach-v0").unwrapped, skip_render_check=True)
    env = gymnasium.make_vec("tests/Approach-v0", 4, autoreset_mode="SameStep")
    env.reset(seed=0)
    for _ in range(5):
        observation, *_, info = env.step(np.ones((4, 1)))
    assert observation in env.observation_space and observation["depth"].shape == (4, 2, 3)
    assert info["final_obs"][3]["depth"] == pytest.approx(np.full((2, 3), 1.75))


def test_stable_baselines_learns_from_a_dict():
    learner = PPO("MultiInputPolicy", make_sb3(Approach, 2), n_steps=8, batch_size=16).learn(16)
    assert [episode["l"] for episode in learner.ep_info_buffer] == [5, 5]
