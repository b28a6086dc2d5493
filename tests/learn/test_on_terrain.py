"""Training, checkpoints and scores on terrain."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

import surefoot as sf
from surefoot import learn
from surefoot.cli.main import app
from tasks import Sled

pytestmark = pytest.mark.slow
STORED = Path(__file__).parents[1] / "stored" / "training-1"
HILL = sf.terrain.rough(size=6) + sf.terrain.slope(0.1, size=6)


@pytest.mark.parametrize("algo", ["shac", "ppo"])
def test_a_checkpoint_holds_its_terrain_and_resumes_on_no_other(algo, tmp_path):
    def train(folder, **more):
        settings = {"samples": 192, "worlds": 8, "horizon": 8, "checkpoint_every": 1}
        return learn.train("quadruped", folder, algo=algo, settings=settings, threads=1, **more)

    def stop(run, task):
        if run.rounds_done == 2:
            raise KeyboardInterrupt

    whole = train(tmp_path / "whole", options={"terrain": HILL})
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, options={"terrain": HILL}, on_progress=stop)
    assert learn.Run.load(tmp_path).task().terrain == HILL
    with pytest.raises(sf.ArgumentError, match="cannot resume with another terrain"):
        train(tmp_path, options={"terrain": HILL + HILL}, resume=True)
    resumed = train(tmp_path, options={"terrain": HILL}, resume=True)
    assert resumed.tensors.keys() == whole.tensors.keys()
    assert all(torch.equal(resumed.tensors[name], each) for name, each in whole.tensors.items())


def test_a_checkpoint_from_before_terrain_resumes_only_on_the_flat(tmp_path):
    shutil.copytree(STORED, tmp_path / "run")
    with pytest.raises(sf.ArgumentError, match="another terrain: it has None, not rough"):
        learn.train("quadruped", tmp_path / "run", options={"terrain": "rough"}, resume=True)


def test_the_command_trains_on_a_named_terrain_for_both_engines_and_export(tmp_path):
    words = "train quadruped --terrain steps --samples 1 --worlds 8 --threads 1"
    result = CliRunner().invoke(
        app, [*words.split(), "--option=episode_steps=40", f"--out={tmp_path}"]
    )
    assert result.exit_code == 0, result.exception
    ours = learn.evaluate(tmp_path, episodes=8)
    with pytest.warns(sf.SurefootWarning, match="MuJoCo's model lacks actuator_velocity_limit"):
        theirs = learn.evaluate(tmp_path, episodes=8, engine="mujoco")
    assert ours["fall_rate"] == theirs["fall_rate"] == ours["flagged_rate"] == 0
    assert theirs["mean_return"] == pytest.approx(ours["mean_return"], rel=0.1)
    assert learn.export(tmp_path, tmp_path / "policy.onnx")["notes"]["terrain"].startswith("steps")


@dataclass
class Fenced(Sled):
    def truncated(self, world):
        return world.q[0] > 0.5


def test_episodes_that_a_task_cuts_short_are_counted(tmp_path):
    learn.train(Fenced(reach=0.75), tmp_path, settings={"samples": 1}, threads=1)
    scores = learn.evaluate(tmp_path, episodes=4000, task=Fenced(reach=0.75))
    assert scores["cut_short_rate"] == pytest.approx(0.125, abs=0.02)
    assert scores["termination_rate"] == pytest.approx(0.25, abs=0.02)
