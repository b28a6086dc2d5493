"""Actuators on bodies, as MJCF's `<adhesion>`."""

import numpy as np
import pytest

import surefoot as sf
from robots import G
from surfaces import SLIDES, at_start, body, both, motion_errors

ROOF = '<geom name="roof" type="plane" size="9 9 1" zaxis="0 0 -1"/>'
TILE = 'type="box" size=".1 .1 .02"'
SOFT = 'gap=".03" solref=".02 1"'


def adhesion(name, more='gain="20"'):
    return f'<adhesion body="{name}" ctrlrange="0 1" {more}/>'


def test_forces_across_gaps_are_mujocos():
    world = ROOF + '<geom type="box" size="9 1 .1" pos="0 5 -1"/>'
    world += body("flat", "0 0 -.03", f"{TILE} {SOFT}")
    world += body("tilted", "1 0 -.06", f'{TILE} {SOFT} euler="15 0 0"')  # two corners reach
    world += body("far", "2 0 -.06", f"{TILE} {SOFT}")
    world += body("paired", "3 0 -.2", 'size=".1"')
    world += '<geom type="box" size=".1 1 1" pos="4.22 0 0"/>'
    world += body("cornered", "4 0 -.11", f'size=".1" {SOFT}')
    world += body("under", "0 5 -1.13", f"{TILE} {SOFT}")
    world += body("one", "2 5 -3", f'size=".1" {SOFT}') + body("other", "2.2 5.1 -3", 'size=".1"')
    fixed = body("finger", "0.3 0 0", f'size=".1" {SOFT}', joints="")  # its contact is its own
    world += body("hand", "6 0 -.11", f'size=".1" {SOFT}').replace("</body>", f"{fixed}</body>")
    actuators = "".join(map(adhesion, ("flat", "tilted", "far", "paired", "cornered", "one")))
    actuators += adhesion("flat", 'gain="9" forcerange="0 2"') + adhesion("other", "")
    actuators += adhesion("finger") + adhesion("world", 'gain="5"')
    actuators += '<general body="under" gear="3" gaintype="affine" gainprm="5 7 2"'
    actuators += ' biastype="affine" biasprm="1 4 -3"/>'
    pair = '<contact><pair geom1="roof" geom2="paired" gap=".2"/></contact>'
    model, twin = both(world, f"{pair}<actuator>{actuators}</actuator>")
    rng, sim = np.random.default_rng(0), sf.Simulator(model, dtype="float64")
    v = (rng.uniform(-0.02, 0.02, (model.nv // 6, 6)) * (1, 1, 1, 0, 0, 0)).ravel()
    ctrl = rng.uniform(0.5, 1.3, model.nu)
    found = sim.measure(sim.state(v=v), ctrl, outputs=["acceleration", "actuator_force"])
    data = at_start(twin, v, ctrl)
    assert np.abs(data.qfrc_actuator.reshape(-1, 6)).any(axis=1).sum() == 8  # all but "far"
    np.testing.assert_allclose(found.actuator_force[0], data.actuator_force, atol=1e-6)
    np.testing.assert_allclose(found.acceleration[0], data.qacc, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_motion_is_mujocos(dtype):
    world = ROOF + body("caught", "0 0 -.145", f'size=".1" {SOFT} margin=".02"', SLIDES)
    world += body("drops", "1 0 -.02", f"{TILE} {SOFT}")
    world += body("late", "2 0 -.02", f'{TILE} gap=".1" solref=".02 1"', SLIDES)
    world += body("crane", "0 5 -2", 'size=".05" gap=".05"', '<joint name="up" type="slide"/>')
    world += body("load", "0 5 -2.09", TILE)
    actuators = adhesion("caught") + adhesion("drops", 'gain="9"') + adhesion("crane", 'gain="30"')
    actuators += '<general body="late" gainprm="15" dyntype="filterexact" dynprm=".1"/>'
    actuators += '<velocity joint="up" kv="100"/>'
    errors = motion_errors(*both(world, f"<actuator>{actuators}</actuator>"), 0, 1, dtype)
    assert max(errors.values()) < 0.03, errors


def gripper():
    """A cup on a slide, over a tile that lies on the ground."""
    builder = sf.Builder()
    builder.add_ground()
    builder.add_body("cup", position=(0.01, 0.02, 0.055), mass=1.0)
    builder.add_joint("cup", "prismatic", axis=(0, 0, 1))
    builder.add_shape("cup", "cylinder", (0.05, 0.01), gap=0.01)
    builder.add_body("tile", position=(0, 0, 0.02), mass=0.5)
    builder.add_joint("tile", "free")
    builder.add_shape("tile", "box", (0.1, 0.1, 0.02))
    builder.add_actuator("cup", "position", name="lift", kp=2000, kd=500)
    builder.add_actuator(body="cup", type="general", gain=(20, 0, 1), bias=(0, 0, -0.5), effort=30)
    return builder


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_gripper_lifts_what_it_is_strong_enough_for_and_lets_go(dtype):
    sim, weight = sf.Simulator(gripper().build(), dtype=dtype), 0.5 * G
    ctrls = np.zeros((600, 4, 2))
    ctrls[20:, :, 0], ctrls[:400, :, 1] = 0.2, np.array([0, 0.9 * weight, 20, 100]) / 20
    path = sim.rollout(sim.state(4), ctrls, outputs=["actuator_force", "contact_force"])
    np.testing.assert_allclose(path.q[399, :, 3], [0.02, 0.02, 0.218, 0.218], atol=2e-3)
    np.testing.assert_allclose(path.actuator_force[399, 2:, 1], [20, 30], rtol=1e-3)
    pressed = weight - np.array([20, 30])  # as in MuJoCo, the pull is no part of the contact's
    np.testing.assert_allclose(path.contact_force[399, 2:, 2, 2], pressed, rtol=1e-3)
    assert path.q[-1, :, 3].max() < 0.03


def test_suction_holds_on_a_wall_by_friction():
    builder = sf.Builder()
    builder.add_shape("world", "plane", rotation=(1, 0, 1, 0), friction=0.5)
    builder.add_particle("foot", (0.05, 0, 0), radius=0.05, mass=1.0, friction=0.5)
    builder.add_actuator(body="foot", gear=2.0)
    sim = sf.Simulator(builder.build())
    path = sim.rollout(sim.state(2), np.tile([[0.5 * G], [1.1 * G]], (200, 1, 1)))
    np.testing.assert_allclose(path.v[-1, :, 2] - path.v[99, :, 2], [-G / 4, 0], atol=1e-3)


@pytest.mark.parametrize("name", ["q", "v", "ctrl", "actuator_gain", "actuator_gear", "body_mass"])
def test_gradients_are_those_of_differences(name):
    """The tile is caught across the gap, tilts, and strikes the cup."""
    sim = sf.Simulator(gripper().build(), dtype="float64", tolerance=1e-13)
    rng, outputs = np.random.default_rng(0), ["actuator_force"]
    given = {"q": np.tile(sim.model.default_q, (3, 1)), "v": 0.1 * rng.normal(size=(3, 7))}
    given["q"][:, 0], given["v"][:, 0] = (0.0061, 0.0072, 0.0083), -0.3
    given["q"][:, 3:] += 0.0005 * rng.normal(size=(3, 5))
    given["ctrl"] = rng.uniform((-0.1, 0.5), (-0.09, 1), (12, 3, 2))
    value = given[name] if name in given else getattr(sim.model, name)

    def run(value):
        (own := dict(given))[name] = value
        state, ctrl = sim.state(q=own.pop("q"), v=own.pop("v")), own.pop("ctrl")
        return sim.record(state, ctrl, params=own, outputs=outputs)

    (path, tape), direction = run(value), rng.normal(size=value.shape)
    assert path.v[:, :, 3].max(axis=0).min() > 0.1
    nudge = 1e-8 if name == "q" else 1e-6
    after, before = (run(value + sign * nudge * direction)[0] for sign in (1, -1))
    for output in "v", *outputs:
        seed = rng.normal(size=getattr(path, output).shape)
        found = tape.backward(**{output: seed})
        found = getattr(found, name) if name in given else found.params[name]
        difference = np.sum(seed * (getattr(after, output) - getattr(before, output))) / (2 * nudge)
        assert np.sum(found * direction) == pytest.approx(difference, rel=1e-4)


def test_it_is_kept_when_saved_or_merged_and_stays_finite(tmp_path):
    (model := gripper().build()).save(tmp_path / "model.npz")
    (scene := sf.Builder()).add_builder(gripper(), prefix="a/")
    ctrls, ends = np.tile([[0.1, 1], [0.1, 0], [9, 1e6], [0, -1e6]], (30, 1, 1)), []
    for each in model, sf.Model.load(tmp_path / "model.npz"), scene.build():
        sim = sf.Simulator(each)
        path, tape = sim.record(sim.state(4), ctrls)
        assert not path.final.status.any()
        assert np.isfinite(tape.backward(final={"q": 1.0}).ctrl).all()
        ends.append(path.final.q)
    np.testing.assert_array_equal(ends[1:], [ends[0]] * 2)
