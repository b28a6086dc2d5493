"""Stored policies: their format, their scores, and their export."""

import json
import shutil
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch

import surefoot as sf
from surefoot import learn
from surefoot.envs import make_task, make_torch
from surefoot.envs.runner import Runner
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.learn.mujoco_engine import MujocoEngine
from tasks import Sled

STORED = Path(__file__).parents[1] / "stored" / "training-1"


def test_a_checkpoint_of_version_1_still_walks_and_resumes(tmp_path):
    with pytest.warns(sf.SurefootWarning, match="only 491,520 of its 512,000 samples"):
        scores, disturbed = (
            learn.evaluate(STORED, episodes=16, disturbed=d) for d in (False, True)
        )
    assert disturbed["mean_return"] != scores["mean_return"]
    assert scores["velocity_error"] < 0.25 and scores["fall_rate"] == 0
    shutil.copytree(STORED, tmp_path / "run")
    stored, resumed = (
        learn.Run.load(STORED),
        learn.train("quadruped", tmp_path / "run", resume=True),
    )
    assert resumed.rounds_done > stored.rounds_done
    assert resumed.history[-1]["reward"] > 0.9 * stored.history[-1]["reward"]


@pytest.mark.filterwarnings("ignore:.*has been trained on only")
def test_the_onnx_file_takes_raw_observations_and_describes_them(tmp_path):
    for _ in range(2):  # the second replaces the first
        learn.export(STORED, tmp_path / "policy.onnx")
    session, run = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), learn.Run.load(STORED)
    observation = make_torch(run.task(), 9).reset(0)
    (action,) = session.run(["action"], {"observation": observation.numpy()})
    np.testing.assert_allclose(action, run.policy()(observation), atol=1e-5)
    assert np.ptp(action, axis=0).min() > 0.01

    description = json.loads(session.get_modelmeta().custom_metadata_map["surefoot"])
    assert (description["version"], description["period"]) == (1, 0.02)
    joints = observation[0, slice(*description["observation"]["joint_position"])]
    np.testing.assert_allclose(joints, description["constants"]["pose"], atol=0.07)


def test_the_policy_stands_still_when_told_to():
    run = learn.Run.load(STORED)
    env = make_torch("quadruped", 16, **run.options | {"standing_share": 1, "pushes": 0})
    policy, heights = run.policy(), []
    env.reset(0)
    for _ in range(150):
        seen = env.step(policy(env.observation)).privileged
        heights.append(env.runner.traced.privileged.split(seen)["foot_height"])
    assert (torch.stack(heights[50:]) > 0.003).float().mean() < 0.05  # a trot has 0.4


def test_scores_are_the_means_that_they_claim_to_be(tmp_path):
    """After one round the policy hardly pushes, so each sled stays where it starts, within ±1."""
    learn.train(Sled(reach=0.75), tmp_path, settings={"samples": 1})
    scores = learn.evaluate(tmp_path, episodes=4000)
    assert scores["termination_rate"] == pytest.approx(0.25, abs=0.02)
    # Those within reach count for six steps, and the others for one.
    assert scores["distance"] == pytest.approx((4.5 * 0.375 + 0.25 * 0.875) / 4.75, abs=0.01)
    assert scores["late_steps"] == pytest.approx(5, abs=0.01)


def test_mujoco_gives_each_episode_its_own_parameters():
    runner = Runner(Sled(masses=(1.0, 5.0)))
    worlds = runner.begin(runner.identities(0, 8))
    masses = np.asarray(worlds.privileged)[:, 0]
    taken = MujocoEngine(runner, worlds).step(worlds, np.ones((8, 1)))
    assert np.ptp(masses) > 1
    np.testing.assert_allclose(taken.after.observation[:, 1], 10 * 0.02 / masses, rtol=1e-5)


def in_mujoco(task):
    runner = Runner(task)
    return MujocoEngine(runner, runner.begin(runner.identities(0, 1)))


def test_mujoco_refuses_a_model_whose_past_it_would_forget():
    def physics(_):
        builder = sf.Builder()
        builder.add_body("sled", mass=1.0, inertia=(1, 1, 1))
        builder.add_actuator(builder.add_joint("sled", "prismatic"), delay=0.02)
        return Sled().physics()._replace(model=builder.build())

    task = type("Late", (Sled,), {"randomise": lambda *_: {}, "physics": physics})()
    with pytest.raises(sf.ArgumentError, match="not handed past controls"):
        in_mujoco(task)


def test_mujoco_refuses_a_task_that_needs_its_forces():
    def engine(**methods):
        task = type("Changed", (Sled,), {"randomise": lambda *_: {}, **methods})()
        return in_mujoco(task)

    def force(self, world):
        return {"force": world.actuator_force[0]}

    engine(reward=force, privileged=force)
    for name, method in [
        ("observe", force),
        ("metrics", force),
        ("terminated", lambda self, world: world.actuator_force[0] > 1),
        ("update", lambda self, world: world.memory.update(effort=world.actuator_force[0])),
    ]:
        with pytest.raises(sf.ArgumentError, match="forces are not passed on"):
            engine(**{name: method})


def test_mujocos_model_has_the_same_dynamics_and_shapes():
    model, random = make_task("quadruped").physics().model, np.random.default_rng(0)
    twin, sim = to_mujoco(model, 0.002), sf.Simulator(model, dtype="float64")
    data = mujoco.MjData(twin)
    data.qpos, data.qvel = model.default_q + np.eye(19)[2], random.normal(size=18)
    data.ctrl = model.default_q[7:] + random.normal(size=12)  # some beyond the effort limits
    mujoco.mj_forward(twin, data)
    ours = sim.acceleration(sim.state(q=data.qpos, v=data.qvel), data.ctrl)[0]
    np.testing.assert_allclose(data.qacc, ours, rtol=1e-6, atol=1e-6)
    data.qpos[2] = model.default_q[2] - 1e-3
    mujoco.mj_forward(twin, data)
    assert twin.ngeom == model.nshape
    np.testing.assert_allclose(data.contact.dist, [-1e-3] * 4, atol=1e-6)


def test_a_damaged_or_newer_checkpoint_is_refused(tmp_path):
    whole = (STORED / "checkpoint.safetensors").read_bytes()
    with pytest.raises(sf.FileError, match="does not exist"):
        learn.Run.load(tmp_path)
    for content, message in [
        (whole[: len(whole) // 2], "damaged"),
        (b"", "damaged"),
        (whole.replace(b'\\"version\\": 1', b'\\"version\\": 9', 1), "needs a newer Surefoot"),
        (whole.replace(b"policy.layers.0.bias", b"policy.layers.0.bios", 1), "damaged"),
    ]:
        (tmp_path / "checkpoint.safetensors").write_bytes(content)
        with pytest.raises(sf.FileError, match=message):
            learn.evaluate(tmp_path)


def test_a_checkpoint_with_one_bit_flipped_or_its_second_half_zeroed_is_refused(tmp_path):
    learn.Run.load(STORED).save(tmp_path)
    whole = (path := tmp_path / "checkpoint.safetensors").read_bytes()
    assert learn.Run.load(tmp_path).rounds_done == learn.Run.load(STORED).rounds_done
    tensors_start, rng = 8 + int.from_bytes(whole[:8], "little"), np.random.default_rng(0)
    # Each bit up to the end of the checksum, and some of the rest of the header and the tensors.
    bits = [*range(8 * whole.index(b"task_name")), *rng.integers(8 * tensors_start, size=200)]
    for bit in [*bits, *rng.integers(8 * len(whole), size=200), 8 * len(whole) - 1]:
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        with pytest.raises(sf.FileError):
            learn.Run.load(tmp_path)
    path.write_bytes(zeroed := whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    for use in (
        lambda: learn.export(tmp_path, tmp_path / "policy.onnx"),
        lambda: learn.train("quadruped", tmp_path, resume=True),
    ):
        with pytest.raises(sf.FileError, match="fails its checksum"):
            use()
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [zeroed]


def test_export_and_evaluation_refuse_a_users_file_before_they_open_the_run(tmp_path):
    for use, name, option in [
        (learn.export, "own.onnx", "out"),
        (learn.evaluate, "own.png", "plot"),
        (learn.evaluate, "own.gif", "video"),
    ]:
        (tmp_path / name).write_text("mine")
        with pytest.raises(sf.FileError, match="will not replace"):
            use(tmp_path / "no run", **{option: tmp_path / name})
        assert (tmp_path / name).read_text() == "mine"


def test_training_leaves_pytorchs_settings_as_they_were(tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    learn.train(Sled(), tmp_path, settings={"samples": 1}).policy()
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()


def test_an_evaluation_can_change_options(tmp_path):
    learn.train(Sled(reach=0.75, episode_steps=1), tmp_path, settings={"samples": 1}, threads=1)
    scores = learn.evaluate(tmp_path, episodes=4000, options={"reach": 0.25})
    assert scores["termination_rate"] == pytest.approx(0.75, abs=0.02)
    with pytest.raises(sf.ArgumentError, match=r"'rech'.*reach"):
        learn.evaluate(tmp_path, options={"rech": 0.25})


class Numb(Sled):
    policy_ignores = ("v",)


def test_a_policy_is_deaf_to_what_it_ignores(tmp_path, monkeypatch):
    settings = {"samples": 512, "worlds": 8}
    policy = learn.train(Numb(), tmp_path / "numb", settings=settings, threads=1).policy()
    seen = torch.tensor([[0.5, 0.0], [0.5, 3.0], [-0.5, 0.0]])
    still, moving, elsewhere = map(policy, seen)  # each alone: a batch's rows may round differently
    assert still == moving != elsewhere
    monkeypatch.setattr(Numb, "policy_ignores", ("speed",))
    with pytest.raises(sf.ArgumentError, match="policy_ignores 'speed'"):
        learn.train(Numb(), tmp_path / "wrong", settings=settings)
