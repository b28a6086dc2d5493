import io
import json
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout

import mujoco
import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import everything
from keyframed import motor_dog, servo_arm
from mjcf_text import ARM, write_mjcf
from robots import GO1
from scenes import ell, playground
from surefoot.cli.main import main
from surefoot.diagnosis.trial import Trial
from urdf_text import BALL, joint, link, mesh, write_urdf


def in_own_process(*arguments):
    command = [sys.executable, "-m", "surefoot", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def surefoot(*arguments):
    """As `in_own_process`, without the second that it takes to start one."""
    out, errors = io.StringIO(), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(action="always", category=sf.SurefootWarning),
        redirect_stdout(out),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as ended,
    ):
        patch.setattr(sys, "argv", ["surefoot", *map(str, arguments)])
        patch.setattr(warnings, "formatwarning", warnings.formatwarning)  # which `main` replaces
        warnings.showwarning = lambda *given: errors.write(warnings.formatwarning(*given[:4]))
        main()
    code = ended.value.code
    if isinstance(code, str):
        print(code, file=errors)
    return subprocess.CompletedProcess(
        arguments, int(bool(code)), out.getvalue(), errors.getvalue()
    )


def digest(*arguments):
    result = in_own_process("run", *arguments)
    assert result.returncode == 0, result.stderr
    return next(line for line in result.stdout.splitlines() if line.startswith("digest"))


@pytest.mark.slow
def test_run_gives_one_digest_for_one_input(tmp_path):
    scene = [GO1, "--floating", "--ground", "--worlds", 40, "--seconds", 0.4, "--grad"]
    first = digest(*scene, "--threads", 1, "--out", tmp_path / "run.npz")
    assert first == digest(*scene, "--threads", 3) != digest(*scene, "--seed", 1)
    with np.load(tmp_path / "run.npz") as saved:
        assert json.loads(saved["header"].item())["version"] == 3
        assert saved["time"][-1] == pytest.approx(0.4)
        assert saved["q"].shape == (20, 40, 19) and not saved["status"].any()
        assert saved["grad_ctrl"].shape == saved["ctrl"].shape and saved["grad_ctrl"].any()


def saved_run(robot, *options):
    out = robot.with_name("run.npz")
    result = surefoot("run", robot, "--worlds", 8, "--out", out, *options)
    assert result.returncode == 0, result.stderr
    return Trial.load(out)


def test_run_keeps_a_robot_with_motors_up_within_their_limits(tmp_path):
    model = sf.load(path := motor_dog(tmp_path))
    arrays, sim, substeps, _ = saved_run(path, "--seconds", 2)
    assert sim.dt == 0.002 and sim.model.actuator_names == model.actuator_names
    assert np.abs(arrays["q"] - model.keyframe_q[0])[..., :7].max() < 0.04
    wild = 100 * (arrays["ctrl"] - sim.model.keyframe_ctrl[0])
    forces = sim.rollout(sim.state(8), wild, substeps, outputs=["actuator_force"]).actuator_force
    extremes = np.c_[forces.min(axis=(0, 1)), forces.max(axis=(0, 1))]
    np.testing.assert_allclose(extremes, model.actuator_ctrl_limits, rtol=1e-4)


def test_mujoco_repeats_a_run_from_the_first_keyframe(tmp_path):
    arrays, _, substeps, _ = saved_run(path := servo_arm(tmp_path))
    twin = mujoco.MjModel.from_xml_path(str(path))
    mujoco.mj_resetDataKeyframe(twin, data := mujoco.MjData(twin), 0)
    # 0.03 rad through gears of 2 and 1, and 3 mm on a range of 255 for 4 cm.
    swings = np.abs(arrays["ctrl"] - data.ctrl).max(axis=(0, 1))
    assert swings == pytest.approx([0.06, 0.03, 0.003 * 255 / 0.04], rel=0.03)
    for data.ctrl, q in zip(arrays["ctrl"][:, 3], arrays["q"][:, 3], strict=True):
        mujoco.mj_step(twin, data, substeps)
        np.testing.assert_allclose(q, data.qpos, atol=2e-3)
    sf.load(path).save(tmp_path / "arm.npz")
    assert (saved_run(tmp_path / "arm.npz").arrays["q"] == arrays["q"]).all()


def test_run_adds_no_actuator_unless_it_is_asked_to(tmp_path):
    path = write_mjcf(tmp_path, ARM)
    assert saved_run(path).sim.model.nu == 0
    sim = saved_run(path, "--control", "position", "--dt", 0.01).sim
    assert (sim.model.actuator_types, sim.dt) == (("position",), 0.01)


@pytest.mark.parametrize(
    ("command", "flag", "name"),
    [("run", "--out", "robot.urdf"), ("run", "--video", "own.gif"), ("view", "--html", "own.html")],
)
def test_another_file_is_refused_before_the_work(tmp_path, command, flag, name):
    robot = write_urdf(tmp_path / "robot.urdf", link("a"), link("b", BALL), joint("a", "b"))
    (file := tmp_path / name).write_bytes(content := robot.read_bytes())
    result = surefoot(command, robot, flag, file, "--seconds", 1e6)
    assert result.returncode == 1 and "will not replace" in result.stderr and not result.stdout
    assert file.read_bytes() == content


@pytest.mark.parametrize("command", ["run", "doctor", "view"])
def test_a_repair_is_told_once(tmp_path, command):
    inertia = '<inertia ixx="1" iyy="1" izz="9" ixy="0" ixz="0" iyz="0"/>'
    arm = f'<link name="b"><inertial><mass value="1"/>{inertia}</inertial></link>'
    robot = write_urdf(tmp_path / "robot.urdf", link("a"), arm, joint("a", "b"))
    result = surefoot(command, robot, *["--html", tmp_path / "p.html"] * (command == "view"))
    (warning,) = result.stderr.splitlines()
    assert warning.startswith(f"warning: {robot} was repaired: link 'b'")
    assert result.returncode == 0 and "surefoot inspect" not in result.stdout


def with_a_users_law(folder):
    return write_mjcf(folder, ARM, '<actuator><general gaintype="user" joint="j"/></actuator>')


@pytest.mark.parametrize("command", ["run", "doctor", "view"])
def test_what_is_unsupported_is_refused_with_the_flag_that_skips_it(tmp_path, command):
    call = [
        command,
        with_a_users_law(tmp_path),
        *["--html", tmp_path / "p.html"] * (command == "view"),
    ]
    refused = surefoot(*call)
    assert refused.returncode == 1 and "--unsupported skip" in refused.stderr
    assert "'user'" in refused.stderr and surefoot(*call, "--unsupported", "skip").returncode == 0


def test_inspect_shows_a_file_that_the_others_refuse(tmp_path):
    result = surefoot("inspect", path := with_a_users_law(tmp_path))
    assert (result.returncode, result.stderr) == (0, "") and "revolute" in result.stdout
    assert "Other commands refuse" in result.stdout and "--unsupported skip" in result.stdout
    assert surefoot("inspect", path, "--unsupported", "error").returncode == 1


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
        (["run", "cartpole", "--out", "no/such/folder.npz"], "there is no folder"),
        (["run", "cartpole", "--swing", -1], "swing must"),
        (["doctor", "cartpole", "--unsupported", "ignore"], "unsupported"),
    ],
)
def test_a_mistake_is_one_line(arguments, message):
    result = surefoot(*arguments)
    assert result.returncode == 1 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.slow
def test_selfcheck_finds_the_recorded_bits():
    result = surefoot("selfcheck")
    assert (result.returncode, result.stdout.count("same")) == (0, 16), result.stdout


def test_a_process_ends_with_the_error_and_no_traceback():
    result = in_own_process("inspect", "nothing.urdf")
    assert result.returncode == 1 and result.stderr.startswith("error: cannot read nothing.urdf")
    assert len(result.stderr.splitlines()) == 1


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
        np.savez(tmp_path / "gone.npz", **{**saved, "given/ctrl": np.ones((31, 2))})
    for name, words in {"other": "with other bits", "gone": "no longer fails"}.items():
        result = surefoot("replay", tmp_path / f"{name}.npz")
        assert result.returncode == 1 and words in result.stdout and not result.stderr
        assert (tmp_path / f"{name}.npz.png").exists()


def test_inspect_shows_a_cloth_in_one_row(tmp_path):
    everything().save(tmp_path / "soft.npz")
    text = surefoot("inspect", tmp_path / "soft.npz").stdout
    assert ["cloth", "cloth", "25", "1e+05", "0.3", "300"] in map(str.split, text.splitlines())
    assert "cloth_7" not in text and "the soil is rigid to it" in text
