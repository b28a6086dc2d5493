"""Environments give the CPU's bits on a GPU, and both trainers learn there."""

import os
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch

from kernels import assert_same_bits
from surefoot import learn
from surefoot.envs import make_torch
from tasks import Sled

pytestmark = pytest.mark.slow
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (8, 70, 12)).astype("f4")


def test_the_torch_face(gpu):
    def run(device):
        env = make_torch("quadruped", 70, device=device, episode_steps=5)
        env.reset(seed=3)
        actions = torch.tensor(ACTIONS, device=env.device, requires_grad=True)
        steps = [env.step(each) for each in actions]
        sum(step.reward.sum() + step.final_observation.sum() for step in steps).backward()
        assert steps[-1].observation.device == actions.device and steps[4].truncated.all()
        results = steps[-1].observation, steps[-1].reward, actions.grad, env.noise(1, 2, 3)
        return [each.detach().cpu() for each in results]

    for found, expected in zip(run(gpu), run("cpu"), strict=True):
        assert_same_bits(found, expected)


def test_the_gymnasium_face_with_a_flagged_world(gpu):
    def run(device):
        env = gymnasium.make_vec("surefoot/QuadrupedWalk-v0", 70, device=device)
        env.reset(seed=3)
        actions = ACTIONS.copy()
        actions[2, 66] = np.nan
        steps = [env.step(each)[:4] for each in actions]
        assert steps[2][3][66]
        return map(np.array, zip(*steps, strict=True))

    for found, expected in zip(run(gpu), run("cpu"), strict=True):
        assert_same_bits(found, expected)


def test_cloned_worlds_reset_alone_and_survive_pickling(gpu):
    for device in (gpu, "cpu"):
        env = make_torch(Sled(), 4, device=device)
        first = env.reset(0)[0, 0].item()
        env.restore({n: np.broadcast_to(a[:1], a.shape) for n, a in env.snapshot().items()})
        found = pickle.loads(pickle.dumps(env)).reset(mask=[False, False, True, False])
        assert (found[:, 0] == first).tolist() == [True, True, False, True]


@pytest.mark.parametrize("algo", ["shac", "ppo"])
def test_trainers_learn(gpu, algo, tmp_path):
    settings = {"samples": 50 * 64 * 16, "worlds": 64, "horizon": 16}
    task = Sled(episode_steps=100)
    learn.train(task, tmp_path, algo=algo, settings=settings, device=gpu)
    scores = learn.evaluate(tmp_path, episodes=32, device=gpu)
    assert scores == learn.evaluate(tmp_path, episodes=32)
    assert scores["distance"] < 0.3  # at rest it would be 0.5


@pytest.mark.gpu
def test_torchrun_uses_nccl(tmp_path):
    count = str(min(2, torch.cuda.device_count()))
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc-per-node",
        count,
    ]
    train = ["-m", "surefoot", "train", "cartpole", "--device", "cuda", "--samples", "1e4"]
    environment = os.environ | {"NCCL_DEBUG": "VERSION"}
    done = subprocess.run(
        [*launch, *train, "--out", tmp_path], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "NCCL version" in done.stdout + done.stderr
    assert learn.Run.load(tmp_path).history[-1]["samples"] >= 10**4
