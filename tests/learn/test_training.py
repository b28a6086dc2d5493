import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import surefoot as sf
from surefoot import learn
from tasks import Sled

TESTS = Path(__file__).parents[1]
SMALL = {"samples": 3 * 16 * 8, "worlds": 16, "horizon": 8}
SUREFOOT = [sys.executable, "-m", "surefoot"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]


def sled_command(out, algo="shac", rounds=150):
    options = ["--option", "episode_steps=100", "--option", "masses=1,3", "--option", "noise=0.01"]
    settings = ["--worlds", "32", "--setting", "horizon=16", "--setting", "checkpoint_every=10"]
    budget = ["--samples", str(rounds * 32 * 16), "--algo", algo, "--out", str(out)]
    return ["train", f"{TESTS}/tasks.py:Sled", *options, *settings, *budget]


@contextmanager
def halfway(command, out):
    """Yield a training process once it has saved some rounds."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            while process.poll() is None:
                with suppress(sf.FileError):
                    if learn.Run.load(out).rounds_done:
                        break
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def assert_same_weights(a, b):
    assert a.tensors.keys() == b.tensors.keys() and a.rounds_done == b.rounds_done
    assert [name for name in a.tensors if not torch.equal(a.tensors[name], b.tensors[name])] == []
    assert [point["reward"] for point in a.history] == [point["reward"] for point in b.history]


@pytest.mark.parametrize("algo", ["shac", "ppo"])
def test_resuming_after_a_kill_gives_the_weights_of_an_unbroken_run(algo, tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    with halfway([*SUREFOOT, *sled_command(broken, algo)], broken):
        pass
    assert 0 < learn.Run.load(broken).rounds_done < 150
    resumed = learn.train(Sled, broken, resume=True)
    options = {"episode_steps": 100, "masses": (1, 3), "noise": 0.01}
    unbroken = learn.train(Sled, whole, algo=algo, options=options, settings=resumed.settings)
    assert_same_weights(resumed, unbroken)
    assert_same_weights(learn.Run.load(broken), unbroken)
    assert learn.evaluate(broken)["distance"] < 0.3  # at rest it would be 0.5

    logged = EventAccumulator(str(broken / "tensorboard")).Reload().Scalars("train/reward")
    assert [event.step for event in logged] == [point["samples"] for point in resumed.history]
    assert (broken / "learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_two_ranks_survive_the_death_of_one(tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    with halfway([*TORCHRUN, "-m", "surefoot", *sled_command(broken)], broken) as launcher:
        ranks = {each.environ()["RANK"]: each for each in psutil.Process(launcher.pid).children()}
        launcher.send_signal(signal.SIGSTOP)  # or it would stop the other rank before it can speak
        ranks["1"].kill()
        message = next(line for line in launcher.stderr if line.startswith(b"error"))
        launcher.send_signal(signal.SIGCONT)
        assert launcher.wait() != 0
    assert b"another rank has died" in message and b"--resume" in message
    assert 0 < learn.Run.load(broken).rounds_done < 150
    for out in (broken, whole):
        subprocess.run([*TORCHRUN, "-m", "surefoot", *sled_command(out), "--resume"], check=True)
    assert_same_weights(learn.Run.load(broken), learn.Run.load(whole))

    # One rank sees the same worlds: every counter, mass and delay, and the first round's rewards.
    two = learn.Run.load(whole)
    one = learn.train(Sled, tmp_path / "one", options=two.options, settings=two.settings)
    assert torch.equal(*(run.tensors["worlds.privileged"][:, 0] for run in (one, two)))
    assert one.history[0]["reward"] == pytest.approx(two.history[0]["reward"], rel=1e-6)
    scores = [learn.evaluate(folder)["distance"] for folder in (whole, tmp_path / "one")]
    assert scores[0] == pytest.approx(scores[1], abs=0.03)


def test_a_seed_gives_one_result_with_any_number_of_threads(tmp_path):
    a, b, c = (
        learn.train(
            "cartpole",
            tmp_path / str(k),
            seed=seed,
            threads=threads,
            settings=SMALL | {"worlds": 512},
        )
        for k, (seed, threads) in enumerate([(1, 1), (1, 3), (2, 1)])
    )
    assert_same_weights(a, b)
    assert not torch.equal(*(run.tensors["policy.layers.0.weight"] for run in (a, c)))


def test_a_quadruped_learns_to_walk_and_also_walks_in_mujoco(tmp_path):
    def surefoot(*arguments):
        command = [*SUREFOOT, *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    printed = surefoot("train", "quadruped", "--samples", "5e5", "--threads", "1").decode()
    assert "FR_foot, FL_foot" in printed and "kp 34" in printed
    for engine in ("surefoot", "mujoco"):
        options = "--json", "--episodes", "16", "--engine", engine, "--plot", "feet.png"
        scores = json.loads(surefoot("eval", "runs/quadruped-shac-0", *options))
        assert scores["velocity_error"] < 0.25 and scores["turn_error"] < 0.3  # standing: 0.6, 0.5
        assert scores["fall_rate"] == 0 and min(scores["foot_air_fraction"]) > 0.2
    assert "joint_velocity" in surefoot("export", "runs/quadruped-shac-0").decode()


def test_a_folder_is_never_overwritten_and_resumes_only_as_it_began(tmp_path):
    learn.train("cartpole", tmp_path, settings=SMALL)
    before = (tmp_path / "checkpoint.safetensors").read_bytes()
    for change, message in [
        ({"resume": False}, "holds a run already"),
        ({"seed": 1}, "another seed: it has 0, not 1"),
        ({"algo": "ppo"}, "trained with shac"),
        ({"options": {"force": 5}}, "another force"),
        ({"settings": {"worlds": 8}}, "another worlds"),
        ({"task": Sled}, "another task"),
    ]:
        with pytest.raises(sf.SurefootError, match=message):
            learn.train(**{"task": "cartpole", "out": tmp_path, "resume": True, **change})
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algo": "sac"}, "unknown algo 'sac'"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"settings": {"world": 3}}, "did you mean 'worlds'"),
        ({"settings": {"samples": 0}}, "samples must be at least 1"),
        ({"settings": {"discount": 1}}, "discount must be below 1"),
        ({"options": {"robot": "quadruped"}}, "unknown option of CartPoleSwingUp 'robot'"),
        ({"device": "tpu"}, "device must be"),
        ({"out": os.devnull, "settings": SMALL}, "cannot write"),
    ],
)
def test_mistakes_are_named(arguments, message, tmp_path):
    with pytest.raises(sf.SurefootError, match=message):
        learn.train(**{"task": "cartpole", "out": tmp_path, **arguments})
    assert not list(tmp_path.iterdir())


def test_a_process_group_of_the_users_own_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.distributed.is_initialized", lambda: True)
    assert learn.train("cartpole", tmp_path, settings=SMALL).rounds_done == 3


@pytest.mark.parametrize(
    ("device", "message"),
    [("cpu", "could not meet"), ("cuda:x", "device must be"), ("cuda:0", "cannot share cuda:0")],
)
def test_mistakes_in_starting_ranks_are_named(device, message, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(sf.SurefootError, match=message):
        learn.train("cartpole", tmp_path, device=device)
