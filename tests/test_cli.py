import json
import subprocess
import sys

import numpy as np
import pytest

import surefoot as sf
from robots import GO1
from scenes import ell, playground
from urdf_text import BALL, joint, link, mesh, write_urdf


def surefoot(*arguments):
    command = [sys.executable, "-m", "surefoot", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def digest(*arguments):
    result = surefoot("run", *arguments)
    assert result.returncode == 0, result.stderr
    return next(line for line in result.stdout.splitlines() if line.startswith("digest"))


def test_run_gives_one_digest_for_one_input(tmp_path):
    scene = [GO1, "--floating", "--ground", "--worlds", 40, "--seconds", 0.4, "--grad"]
    first = digest(*scene, "--threads", 1, "--out", tmp_path / "run.npz")
    assert first == digest(*scene, "--threads", 3) != digest(*scene, "--seed", 1)
    with np.load(tmp_path / "run.npz") as saved:
        assert json.loads(saved["header"].item())["version"] == 2
        assert saved["time"][-1] == pytest.approx(0.4)
        assert saved["q"].shape == (20, 40, 19) and not saved["status"].any()
        assert saved["grad_ctrl"].shape == saved["ctrl"].shape and saved["grad_ctrl"].any()


def test_inspect_shows_the_tree_the_limits_and_the_report():
    lines = [line.split() for line in surefoot("inspect", "quadruped").stdout.splitlines()]
    assert ["FR_foot", "fixed", "0.06", "sphere"] in lines
    assert ["FR_calf_joint", "revolute", "2", "2", "-2.8", "-0.9", "35", "20"] in lines
    assert any("outside" in line for line in lines)


def test_inspect_takes_self_collision_and_decompose(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_CACHE_DIR", str(tmp_path))
    ell().export(tmp_path / "ell.stl")
    links = link("a", mesh("ell.stl")), link("b"), link("c", BALL)
    path = write_urdf(tmp_path / "r.urdf", *links, joint("a", "b"), joint("b", "c"))
    result = surefoot("inspect", path, "--self-collision", "--decompose")
    assert "hull × 2" in result.stdout and "links 'a' and 'c': overlap" in result.stdout
    assert not result.stderr


def test_inspect_shows_a_saved_scene(tmp_path):
    playground().save(tmp_path / "scene.npz")
    lines = [
        line.split() for line in surefoot("inspect", tmp_path / "scene.npz").stdout.split("\n")
    ]
    assert ["bead", "translational", "0.2", "sphere"] in lines
    assert ["0", "bead", "egg", "0.5", "40", "0.3"] in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "nothing.urdf"], "cannot read nothing.urdf"),
        (["inspect", "model.npz", "--ground"], "takes no options"),
        (["run", "quadrupde"], "built-in robot: quadruped"),
        (["run", "cartpole", "--worlds", 0], "worlds must be at least 1"),
        (["run", "cartpole", "--out", "no/such/folder.npz"], "--out"),
    ],
)
def test_a_mistake_is_one_line(arguments, message):
    result = surefoot(*arguments)
    assert result.returncode == 1 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.slow
def test_selfcheck_finds_the_recorded_bits():
    result = surefoot("selfcheck")
    assert (result.returncode, result.stdout.count("same")) == (0, 14), result.stdout


def test_doctor_says_what_to_change():
    output = surefoot("doctor", GO1, "--floating", "--ground", "--kp", 5000, "--kd", 1).stdout
    assert "link 'base'" in output and "use dt below" in output and "effort limits: ok" in output


def test_replay_reproduces_and_plots(tmp_path):
    sim, ctrls = sf.Simulator(sf.load("cartpole")), np.ones((40, 2))
    ctrls[30, 1] = np.nan
    with pytest.warns(sf.SurefootWarning):
        sim.rollout(sim.state(), ctrls, 2).final.failures[0].save(tmp_path / "f.npz")
    result = surefoot("replay", tmp_path / "f.npz")
    assert result.returncode == 0 and "bit for bit" in result.stdout and "'hinge'" in result.stdout
    assert (tmp_path / "f.npz.png").read_bytes().startswith(b"\x89PNG")

    with np.load(tmp_path / "f.npz") as saved:
        np.savez(tmp_path / "other.npz", **{**saved, "last/v": 2 * saved["last/v"]})
    assert "ended differently" in surefoot("replay", tmp_path / "other.npz").stderr
