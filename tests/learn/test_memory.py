"""Policies with a history or a recurrent state, and symmetric ones."""

from dataclasses import dataclass

import numpy as np
import onnxruntime
import pytest
import torch

import surefoot as sf
from surefoot import learn
from surefoot.envs import Start
from tasks import Sled

MEMORIES = [{"history": 3}, {"recurrent": 9}, {"history": 2, "recurrent": 4}]
SMALL = {"samples": 6 * 16 * 8, "worlds": 16, "horizon": 8, "policy_layers": [7, 6]}


@dataclass
class Blind(Sled):
    """It should stop, but it sees only where it is."""

    episode_steps: int = 24

    def reset(self, random):
        return Start(q=[0.0], v=random.uniform(-1, 1, 1), memory={"effort": 0.0})

    def reward(self, world):
        return {"still": -(world.v[0] ** 2)}

    def metrics(self, world):
        return {"speed": sf.envs.Mean(abs(world.v[0]), sf.ops.where(world.steps > 14, 1, 0))}

    def observe(self, world):
        return {"q": world.q}

    def privileged(self, world):
        return {"v": world.v}


class Mirrored(Sled):
    """Its reward favours one side, so only the ties can keep its policy symmetric."""

    def reward(self, world):
        return {"near": -((world.q[0] - 0.5) ** 2)}

    def observe(self, world):
        return {"q": world.q, "sides": [world.v[0] + 1, 1 - world.v[0]]}

    def mirror(self, name, values):
        return values[::-1] if name == "sides" else -values if name in ("q", "action") else values


def actions(policy, observations):
    memory, taken = policy.first_memory(observations.shape[1]), []
    for observation in observations:
        action, memory = policy.step(observation, memory)
        taken.append(action)
    return torch.stack(taken)


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["shac", "ppo"])
def test_only_a_policy_that_remembers_can_stop_by_its_position(algo, tmp_path):
    settings = {
        "samples": 150_000,
        "worlds": 64,
        "horizon": 24,
        "discount": 0.9,
        "policy_layers": [32],
    }
    speeds = []
    for k, memory in enumerate([{}, {"history": 3}, {"recurrent": 16}]):
        learn.train(Blind, tmp_path / str(k), algo=algo, settings=settings | memory)
        speeds.append(learn.evaluate(tmp_path / str(k))["speed"])
    assert max(speeds[1:]) < 0.5 * speeds[0], speeds


@pytest.mark.parametrize("memory", MEMORIES)
def test_onnx_carries_the_memory_from_step_to_step(memory, tmp_path):
    policy = learn.train(Sled, tmp_path, settings=SMALL | memory).policy()
    description = learn.export(tmp_path, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    observations = torch.randn(6, 5, 2, generator=torch.Generator().manual_seed(0))
    expected, held = (
        actions(policy, observations),
        np.zeros((5, description["memory_size"]), np.float32),
    )
    for observation, wanted in zip(observations.numpy(), expected, strict=True):
        action, held = session.run(
            ["action", "next_memory"], {"observation": observation, "memory": held}
        )
        np.testing.assert_allclose(action, wanted, atol=1e-5)
    assert (expected[-1] - actions(policy, observations[-1:])[0]).abs().min() > 1e-5
    np.testing.assert_allclose(
        policy.step(observations, policy.first_memory(6, 5))[0][0], expected[0], atol=1e-6
    )
    with pytest.raises(sf.ArgumentError, match=r"policy\.step"):
        policy(observations[0])


@pytest.mark.parametrize("algo", ["shac", "ppo"])
def test_resuming_keeps_the_memory_and_the_symmetry(algo, tmp_path):
    def interrupt(run, _):
        if run.rounds_done == 4:
            raise KeyboardInterrupt

    given = {"algo": algo, "settings": SMALL | MEMORIES[2] | {"checkpoint_every": 3}}
    whole = learn.train(Mirrored(episode_steps=11), tmp_path / "whole", **given)
    with pytest.raises(KeyboardInterrupt):
        learn.train(Mirrored(episode_steps=11), tmp_path / "broken", on_progress=interrupt, **given)
    assert learn.Run.load(tmp_path / "broken").tensors["worlds.memory"].abs().max() > 0
    resumed = learn.train(Mirrored, tmp_path / "broken", resume=True)
    assert all(torch.equal(whole.tensors[name], each) for name, each in resumed.tensors.items())

    seen = torch.randn(4, 8, 3, generator=torch.Generator().manual_seed(0))
    image = seen[..., [0, 2, 1]] * torch.tensor([-1, 1, 1])
    taken = actions(resumed.policy(), seen)
    assert taken.abs().max() > 0.01
    np.testing.assert_allclose(actions(resumed.policy(), image), -taken, atol=1e-6)


@pytest.mark.parametrize(
    ("mirror", "message"),
    [
        (lambda self, name, values: 2 * values, "may only reorder 'q'"),
        (lambda self, name, x: x[::-1] * [1, -1] if name == "sides" else x, "'sides' twice"),
    ],
)
def test_what_is_no_reflection_is_refused(mirror, message, tmp_path):
    with pytest.raises(sf.ArgumentError, match=message):
        learn.train(type("Bent", (Mirrored,), {"mirror": mirror}), tmp_path, settings=SMALL)
