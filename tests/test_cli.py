import subprocess
import sys

import numpy as np
import pytest

from robots import GO1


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
        assert saved["format_version"] == 1 and saved["time"][-1] == pytest.approx(0.4)
        assert saved["q"].shape == (20, 40, 19) and not saved["status"].any()
        assert saved["grad_ctrl"].shape == saved["ctrl"].shape and saved["grad_ctrl"].any()


def test_inspect_shows_the_tree_the_limits_and_the_report():
    lines = [line.split() for line in surefoot("inspect", "quadruped").stdout.splitlines()]
    assert ["FR_foot", "fixed", "0.06", "sphere"] in lines
    assert ["FR_calf_joint", "revolute", "2", "2", "-2.8", "-0.9", "35", "20"] in lines
    assert any("outside" in line for line in lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "nothing.urdf"], "cannot read nothing.urdf"),
        (["run", "quadrupde"], "built-in robot: quadruped"),
        (["run", "cartpole", "--worlds", 0], "worlds must be at least 1"),
        (["run", "cartpole", "--out", "no/such/folder.npz"], "--out"),
    ],
)
def test_a_mistake_is_one_line(arguments, message):
    result = surefoot(*arguments)
    assert result.returncode == 1 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1
