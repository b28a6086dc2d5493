"""A failure is named, saved and replayed; and wild controls cause none."""

import json
import warnings

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from machines import machine
from paths import STORED
from robots import GO1, STANDING, leg_targets, loading, quadruped
from surefoot.compiler import Fragment, Precision, fragment_input
from surefoot.files import reading_archive, save_archive

MODEL = quadruped()


def spoiled(where, entry, value):
    inputs = {
        "q": np.tile(STANDING, (8, 1)),
        "v": np.zeros((8, 18)),
        "ctrls": leg_targets(260, 8),
        "forces": np.zeros((260, 8, MODEL.nbody, 6)),
        "masses": np.tile(MODEL.body_mass, (8, 1)),
    }
    inputs[where][entry] = value
    return inputs


@pytest.mark.parametrize(
    ("spoil", "flag", "words"),
    [
        (("q", (3, 9), np.nan), "BAD_STATE", "t = 0 s: joint 'FR_calf_joint' was given q[9] = nan"),
        (("v", (3, 0), 1e30), "BAD_STATE", "joint 'root' was given v[0] = 1e+30"),
        (("q", (3, 3), 0), "BAD_STATE", "joint 'root' was given a zero quaternion"),
        (("ctrls", (250, 3, 4), np.inf), "BAD_CONTROL", "t = 2.5 s: actuator 'FL_thigh_joint'"),
        (("forces", (7, 3, 1, 2), np.nan), "BAD_CONTROL", "t = 0.07 s: body 'trunk'"),
        (("masses", (3, 2), np.inf), "BAD_PARAMETER", "body_mass of body 'FR_hip' was inf"),
        (("masses", (3, 2), -1), "BAD_PARAMETER", "'FR_hip' was -1.0, but must not be negative"),
        (("v", (3, 5), 1e6), "STEP_BUDGET", "joint 'root' was started at 1e+06 rad/s"),
        (("forces", (7, 3, 1, 5), 9e8), "STEP_BUDGET", "body 'trunk' was given an external force"),
    ],
)
def test_a_failure_is_named_saved_and_replayed(spoil, flag, words, tmp_path):
    sim, given = sf.Simulator(MODEL, failure_folder=tmp_path / "failures"), spoiled(*spoil)
    options = {
        "forces": given["forces"],
        "params": {"body_mass": given["masses"], "gravity": [0, 0, -9]},
    }
    with pytest.warns(sf.SurefootWarning) as caught:
        path = sim.rollout(sim.state(q=given["q"], v=given["v"]), given["ctrls"], 2, **options)
    (warning,), (failure,), (file,) = caught, path.final.failures, (tmp_path / "failures").iterdir()
    assert words in str(failure) in str(warning.message)
    assert (failure.world, failure.status.name) == (3, flag) and file.stat().st_size < 55_000

    loaded = sf.Failure.load(file)
    replay = loaded.replay()
    assert replay.is_exact and str(loaded) == str(failure)
    if failure.time:
        assert_same_bits(replay.series["q"][-1], path.final.q[3])
        assert replay.time[-1] == pytest.approx(failure.time)


def test_a_world_without_mass_is_blamed_on_its_parameters():
    sim = sf.Simulator(sf.load("cartpole"), on_failure="raise")
    scale = np.array([1, 0])[:, None]
    params = {
        "body_mass": scale * sim.model.body_mass,
        "body_inertia": scale[..., None, None] * sim.model.body_inertia,
    }
    with pytest.raises(sf.WorldError, match=r"world 1.*joint 'hinge' moves no mass") as error:
        sim.step(sim.state(2), params=params)
    assert error.value.failures[0].status == sf.Status.DIVERGED


def test_users_functions_are_saved_with_a_failure(tmp_path):
    def controller(world):
        return [sf.ops.sqrt(world.params["end"] - world.time), world.body_position("pole")[0]]

    sim = sf.Simulator(sf.load("cartpole"), controller=controller, user_params={"end": 0.052})
    with pytest.warns(sf.SurefootWarning, match="t = 0.055 s: the controller"):
        sim.rollout(sim.state(), np.zeros((20, 2))).final.failures[0].save(tmp_path / "f")
    assert sf.Failure.load(tmp_path / "f").replay().is_exact


def test_every_operation_of_a_function_survives_saving():
    def everything():
        x, y, ops = fragment_input(("x",)), fragment_input(("y",)), sf.ops
        unary = ops.sin, ops.cos, ops.tan, ops.exp, ops.log, ops.tanh, ops.sqrt, ops.stop_gradient
        choice = ops.where((x < y) & (x >= 1) | (x != y), abs(x) % y, -(x**y))
        turn = ops.rotation_vector([x, y, x - y, x / y])
        return [*(f(x) for f in unary), ops.atan2(x, y), choice, *turn, 1]

    fragment = Fragment.record(everything, Precision.FLOAT32)
    text = json.dumps(fragment.pack())
    assert json.dumps(Fragment.unpack(json.loads(text), lambda *key: key).pack()) == text


Q, ONE = ["argument", "real", [], ["q", 0, None]], ["constant", "real", [], 1.0]


@pytest.mark.parametrize(
    ("instructions", "results"),
    [
        ([["constant", "index", [], "0\nret void"], ["to_real", "real", [0], None]], [1]),
        ([["constant", "real", [], "0\nret void"]], [0]),
        ([Q, ["load", "real", [0], None]], [1]),
        ([Q, ["add", "real", [0, 1], None]], [1]),
        ([Q, ["add", "real", [0, -1], None]], [1]),
        ([Q, ["select", "real", [0, 0, 0], None]], [1]),
        ([Q, ONE, ["less", "mask", [0, 1], None]], [2]),
        ([Q], [0, 0]),
        ([Q], [1]),
        ([["argument", "real", [], ["q", 2, None]]], [0]),
        ([["argument", "real", [], ["time", 1, None]]], [0]),
        ([["argument", "real", [], ["centre_mass", 0, None]]], [0]),
        ([["argument", "real", [], ["body_position", 0, 99]]], [0]),
    ],
)
def test_a_function_in_a_file_must_be_plain_arithmetic(instructions, results, tmp_path):
    def load_with(cost):
        with reading_archive(STORED / "failure-1.npz", "failure") as file:
            header, arrays = file
        save_archive(tmp_path / "f", "failure", header | {"functions": [None, None, cost]}, arrays)
        return sf.Failure.load(tmp_path / "f")

    assert load_with([[Q], [0]]).world == 1
    with pytest.raises(sf.FileError, match="damaged"):
        load_with([instructions, results])


def test_crossed_tendon_limits_are_impossible():
    sim = sf.Simulator(machine())
    with pytest.raises(sf.ArgumentError, match="tendon_lower must not exceed tendon_upper"):
        sim.step(sim.state(), params={"tendon_lower": 1.0, "tendon_upper": 0.0})


def test_the_norm_of_nan_is_nan():
    sim = sf.Simulator(sf.load("cartpole"), cost=lambda w: sf.ops.norm(sf.ops.sqrt(w.q - 1)))
    with pytest.warns(sf.SurefootWarning, match="the cost"):
        assert sim.rollout(sim.state(), np.zeros((1, 2))).final.status == sf.Status.BAD_OUTPUT


def test_a_folder_that_cannot_be_written_does_not_end_the_run(tmp_path):
    (tmp_path / "file").touch()
    sim = sf.Simulator(sf.load("cartpole"), failure_folder=tmp_path / "file")
    with pytest.warns(sf.SurefootWarning, match="could not be saved"):
        assert sim.step(sim.state(), [np.nan, 0]).status[0] == sf.Status.BAD_CONTROL


@pytest.mark.parametrize("dt", [0.005, 0.025])
def test_wild_targets_flag_no_go1(dt):
    with loading(GO1):
        model = sf.load(GO1, floating=True, ground=True, control="position", kp=100.0, kd=1.0)
    sim, ctrls = sf.Simulator(model, dt), np.random.default_rng(0).uniform(-3, 3, (100, 32, 12))
    ctrls[:, ::2] = 3 * np.sign(ctrls[0, ::2]) * (-1) ** np.arange(100)[:, None, None]
    path = sim.rollout(sim.state(32), ctrls, round(0.05 / dt), outputs=["actuator_force"])
    assert not path.final.status.any() and np.isfinite(path.q).all()
    assert 0.99 < np.abs(path.actuator_force / model.actuator_effort).max() < 1 + 1e-6


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        (
            {},
            {"ctrl": [9e8, 8e8]},
            "actuator 'hinge' was given the control 8e\\+08; give it a lower",
        ),
        ({"v": [0, 1e8]}, {"ctrl": [2e5, 0]}, "joint 'hinge' was started at 1e\\+08 rad/s"),
        ({}, {"params": {"gravity": [[1e14, 0, 0]]}}, "gravity.* far beyond"),
        (
            {},
            {"params": {"joint_lower": [[9, 0]]}},
            "'slider'.* was 9.0, but must not exceed joint_upper",
        ),
        ({"time": 5.0, "q": np.nan}, {}, "at t = 5 s"),
    ],
)
def test_the_likeliest_cause_is_named(changes, options, words):
    sim = sf.Simulator(sf.load("cartpole"), on_failure="raise")
    with pytest.raises(sf.WorldError, match=words):
        sim.step(sim.state().replace(**changes), substeps=4, **options)


def test_a_run_that_keeps_failing_warns_each_time_and_cannot_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("surefoot.simulation.failures.reporting.MAX_FILES", 5)
    sim = sf.Simulator(sf.load("cartpole"), failure_folder=tmp_path)
    state = sim.state(3)
    with warnings.catch_warnings(record=True, action="default") as caught:
        for k in range(4):
            state = sim.step(state, [np.nan, k])
            state = state.reset(state.status != 0)
    assert len(caught) == 4 and "not saved" in str(caught[-1].message)
    assert len(list(tmp_path.iterdir())) == 5 and state.failures == ()
