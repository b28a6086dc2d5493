import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import surefoot as sf
from paths import HELPERS
from surefoot import envs, learn
from surefoot.learn.learner import Experience
from surefoot.learn.ranks import Ranks
from surefoot.learn.shac import Shac, ShacSettings
from tasks import Sled

SMALL = {"samples": 3 * 16 * 8, "worlds": 16, "horizon": 8}
SUREFOOT = [sys.executable, "-m", "surefoot"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]


def sled_command(out, algo="shac", rounds=150):
    options = ["--option", "episode_steps=100", "--option", "masses=1,3", "--option", "noise=0.01"]
    settings = ["--worlds", "32", "--setting", "horizon=16", "--setting", "checkpoint_every=10"]
    budget = ["--samples", str(rounds * 32 * 16), "--algo", algo, "--out", str(out)]
    return ["train", f"{HELPERS}/tasks.py:Sled", *options, *settings, *budget]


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
@pytest.mark.slow
def test_resuming_after_a_kill_gives_the_weights_of_an_unbroken_run(algo, tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    first = halfway([*SUREFOOT, *sled_command(broken, algo)], broken)
    with first, pytest.raises(sf.FileError, match="another training is using"):
        learn.train(Sled, broken, resume=True)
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


@pytest.mark.slow
def test_two_ranks_survive_the_death_of_one(tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    with halfway([*TORCHRUN, "-m", "surefoot", *sled_command(broken)], broken) as launcher:
        ranks = {each.environ()["RANK"]: each for each in psutil.Process(launcher.pid).children()}
        launcher.send_signal(signal.SIGSTOP)  # or it would stop the other rank before it can speak
        with pytest.raises(sf.FileError, match="another training is using"):
            learn.train(Sled, broken, resume=True)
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


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
@pytest.mark.slow
def test_no_thread_of_gloo_outlives_the_ranks(tmp_path):
    """One that did could abort the process as it ends."""
    (script := tmp_path / "script.py").write_text("""
import pathlib, torch
from surefoot.learn.ranks import Ranks
names = lambda: str([each.read_text() for each in pathlib.Path("/proc/self/task").glob("*/comm")])
with Ranks.joined("cpu"):
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])
    assert "gloo" in names()
assert "gloo" not in names(), names()
""")
    subprocess.run([*TORCHRUN, script], check=True)


def test_a_seed_gives_one_result_with_any_number_of_threads(tmp_path):
    a, b, c = (
        learn.train(
            "cartpole",
            tmp_path / str(k),
            seed=seed,
            threads=threads,
            settings={"worlds": 512, "horizon": 8, "samples": 3 * 512 * 8},
        )
        for k, (seed, threads) in enumerate([(1, 1), (1, 3), (2, 1)])
    )
    assert_same_weights(a, b)
    assert not torch.equal(*(run.tensors["policy.layers.0.weight"] for run in (a, c)))


@pytest.mark.slow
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


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_training_is_refused_even_before_the_first_has_saved(resume, tmp_path):
    out, refusals = tmp_path / "run", []

    def start_another(*_):
        with pytest.raises(sf.FileError, match="another training is using") as refusal:
            learn.train(Sled, out, settings=SMALL, seed=2, resume=resume)
        refusals.append((refusal, (out / "checkpoint.safetensors").exists()))

    class First(Sled):
        physics = lambda self: start_another() or Sled.physics(self)  # noqa: E731

    learn.train(First, out, settings=SMALL, seed=1, on_progress=start_another)
    assert {has_saved for _, has_saved in refusals} == {False, True}
    assert learn.Run.load(out).seed == 1
    names = sorted(each.name for each in out.iterdir())
    assert names == ["checkpoint.safetensors", "learning_curve.png", "tensorboard"]


def test_what_a_killed_training_leaves_does_not_block_the_next(tmp_path):
    (tmp_path / ".training.lock").touch()
    (draft := tmp_path / ".draft3k_x9abc").mkdir()
    (draft / "draft").write_text("half")
    assert learn.train(Sled, tmp_path, settings=SMALL).rounds_done == 3
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "learning_curve.png", "tensorboard"])
def test_a_users_file_in_the_folder_is_refused_before_training(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(sf.FileError, match=name):
        learn.train(Sled, tmp_path, resume=True, on_progress=pytest.fail)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_a_curve_without_the_stamp_is_redrawn_only_if_it_is_one_of_ours(tmp_path):
    def draw_and_resume(size, dpi):
        Figure(size).savefig(tmp_path / "learning_curve.png", dpi=dpi)
        learn.train(Sled, tmp_path, settings=SMALL, resume=True)

    with pytest.raises(sf.FileError, match="will not replace"):
        draw_and_resume((3.2, 5), 90)  # there is no checkpoint
    (tmp_path / "learning_curve.png").unlink()
    learn.train(Sled, tmp_path, settings=SMALL)
    with pytest.raises(sf.FileError, match="will not replace"):
        draw_and_resume((6.4, 4.8), 100)
    draw_and_resume((3.2, 5), 90)
    assert b"Plotted by Surefoot" in (tmp_path / "learning_curve.png").read_bytes()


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


@dataclass
class Optioned(Sled):
    extras: object = None


def test_options_come_back_from_a_checkpoint_as_they_were_given(tmp_path):
    extras = {1: (np.float32([[0.5]]), [Path("/a")], None), "tuple": "text"}
    learn.train(Optioned, tmp_path, options={"extras": extras}, settings=SMALL)
    assert repr(learn.Run.load(tmp_path).task().extras) == repr(extras)
    envs.register("tests/Registered-v0", Sled, reach=7.0)
    assert learn.train("tests/Registered-v0", tmp_path / "id", settings=SMALL).options["reach"] == 7


def test_a_task_whose_arguments_would_be_lost_is_refused(tmp_path):
    class Plain(Sled):
        def __init__(self, gain=4.0):
            self.gain = gain

    with pytest.raises(sf.ArgumentError, match="would lose 'gain' of Plain"):
        learn.train(Plain(9.0), tmp_path)


def test_a_moved_task_is_found_again_and_a_changed_one_is_refused(tmp_path):
    def write(name, body=""):
        (tmp_path / name).write_text(f"from tasks import Sled\nclass Mine(Sled):\n    pass\n{body}")
        return f"{tmp_path / name}:Mine"

    out = tmp_path / "run"
    learn.train(write("first.py"), out, settings=SMALL)
    scores = learn.evaluate(out)
    learn.train(write("moved.py"), out, resume=True)
    assert learn.Run.load(out).task_name.endswith("moved.py:Mine") and learn.evaluate(out) == scores
    swapped = write("swapped.py", "    def observe(self, w): return {'v': w.v, 'q': w.q}")
    for use in (
        lambda: learn.evaluate(out, task=swapped),
        lambda: learn.export(out, tmp_path / "policy.onnx", task=swapped),
        lambda: learn.train(swapped, out, resume=True),
    ):
        with pytest.raises(sf.ArgumentError, match="changed since training: its observation"):
            use()
    unguarded = write("script.py", "from surefoot import learn\nlearn.train(Mine, 'never')")
    with pytest.raises(sf.ArgumentError, match="calls train when it is imported"):
        learn.evaluate(out, task=unguarded)
    with pytest.raises(sf.ArgumentError, match=r"out must end in \.onnx"):
        learn.export(out, out / "checkpoint.safetensors")


def test_flagged_worlds_are_reported_and_stop_a_hopeless_run(tmp_path):
    @dataclass
    class Brittle(Sled):
        edge: float = 0.0

        def reward(self, world):
            return {"fine": 1.0, "root": sf.ops.sqrt(world.q[0] - self.edge)}

    with pytest.warns(sf.SurefootWarning, match="'reward/root' in its report was not finite"):
        learn.train(Brittle(edge=-0.7), tmp_path / "few", algo="ppo", settings=SMALL)
    with pytest.raises(sf.WorldError, match="training has stopped: 128 of 128 steps"):
        learn.train(Brittle(edge=9.0), tmp_path / "all", settings=SMALL)


def test_returns_bootstrap_a_truncation_but_not_a_termination():
    settings = ShacSettings(discount=0.5, trace_decay=0.5)
    learner = Shac(envs.make_torch(Sled(), 3), settings, 0, Ranks())
    learner.critic.forward = lambda inputs: torch.full(inputs.shape[:-1], 8.0)
    never, inputs = [False] * 3, torch.zeros(2, 3, 4)
    terminated, ended = (
        torch.tensor([first, never]) for first in ([False, True, False], [False, True, True])
    )
    returns = learner.returns(
        Experience(inputs, inputs, torch.ones(2, 3), terminated, ended, None, None, [])
    )
    assert returns.tolist() == [[1 + (8 + 5) / 4, 1, 5], [5, 5, 5]]


def test_episodes_are_staggered(tmp_path):
    settings = {"worlds": 16, "horizon": 8, "samples": 4 * 16 * 8}
    run = learn.train(Sled(episode_steps=32), tmp_path, settings=settings)
    layout = envs.make_torch(Sled(), 1).runner.traced.state
    assert layout.split(run.tensors["worlds.state"])["steps"].tolist() == [0, 24, 16, 8] * 4


@pytest.mark.parametrize(("cap", "largest"), [(3.0, 3), (0.0, 100)])
def test_each_samples_gradient_is_capped_in_every_step_and_before_it_flows_on(cap, largest):
    settings = ShacSettings(worlds=5, horizon=2, gradient_cap=cap)
    learner = Shac(envs.make_torch(Sled, 5), settings, 0, Ranks())
    first = torch.zeros(5, 1, requires_grad=True) + 0
    weights = torch.tensor([[1.0], [1], [1], [0], [100]])
    second = first * torch.tensor([[1.0], [1], [1], [1], [0.5]])
    moves = learner.improvements((weights * second).sum(), [first, second])[..., 0]
    expected = np.array([[1, 1, 1, 0, largest / 2], [1, 1, 1, 0, largest]])
    np.testing.assert_allclose(moves, 0.3 * expected / np.sqrt(np.mean(expected**2)), rtol=1e-6)
