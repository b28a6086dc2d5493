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
