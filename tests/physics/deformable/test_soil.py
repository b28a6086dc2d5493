"""Soil, against Bekker's law and Wong and Reece's wheel."""

import numpy as np
import pytest
from scipy.optimize import brentq

import surefoot as sf
from deformable_scenes import G
from surefoot.model.soil import SOILS

CUBE = np.array(np.meshgrid(*[(-1, 1)] * 3)).reshape(3, -1).T


def press(soil, kind="box", place=(0, 0), turn=0.0, cell=0.02, **form):
    """A plate 0.1 m wide on slides along z and x, with no gravity."""
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_soil((1, 0.4), cell=cell, soil=soil)
    builder.add_body("plate", position=(*place, 0.1), mass=5.0)
    for name, axis in (("down", (0, 0, -1)), ("along", (1, 0, 0))):
        builder.add_joint("plate", "prismatic", name=name, axis=axis, damping=200)
        builder.add_actuator(name, "torque")
    rotation = np.cos(turn / 2), 0, 0, np.sin(turn / 2)
    builder.add_shape("plate", kind, **form or {"size": (0.05, 0.05, 0.1)}, rotation=rotation)
    return sf.Simulator(builder.build(), on_failure="raise")


def loaded(sim, force, state=None):
    ctrls = np.c_[force * np.minimum(np.arange(200) / 100, 1), np.zeros(200)]
    return sim.rollout(state or sim.state(), ctrls, 4, keep="final").final


@pytest.mark.parametrize(("soil", "expected"), [("soft", 0.123), ("mid", 0.0152), ("hard", 7e-4)])
def test_a_plate_sinks_by_bekkers_law_wherever_it_is_on_the_grid(soil, expected):
    hull = {"kind": "hull", "vertices": CUBE * [0.05, 0.05, 0.1]}
    for options in ({}, {"place": (0.013, 0.01), "turn": 0.6}, {"cell": 0.03}, hull):
        assert loaded(press(soil, **options), 200).q[0, 0] == pytest.approx(expected, rel=0.02)


def test_a_ball_sinks_as_the_integral_of_that_law():
    soil, radius = sf.Soil(kphi=2e6, n=1), 0.1
    sinkage = loaded(press(soil, "sphere", size=radius, cell=0.01), 200).q[0, 0]
    expected = brentq(lambda z: 2e6 * np.pi * z**2 * (radius - z / 3) - 200, 0, radius)
    assert sinkage == pytest.approx(expected, rel=0.02)


def test_it_unloads_elastically_and_each_world_keeps_its_own_rut():
    sim = press("mid")
    state = sim.state(2)
    state = sim.rollout(
        state, np.linspace(0, 1, 300)[:, None, None] * [[200, 0], [0, 0]], 4, keep="final"
    ).final
    depth = state.q[0, 0]
    state = sim.step(state, [-50, 0], 100)
    heights = sim.measure(state, outputs=["soil_height"]).soil_height
    assert state.q[0, 0] < -0.05
    assert not heights[1].any()
    assert heights[0].min() == pytest.approx(2e4 / 2e8 - depth, abs=2e-5)
    assert np.count_nonzero(heights[0]) == 25
    # A lighter load then rests on the rut's floor.
    assert sim.step(state, [10, 0], 600).q[0, 0] == pytest.approx(depth - 1e-4, abs=3e-4)


def test_a_plate_shears_by_janosi_and_hanamotos_law():
    sim, soil = press("hard"), SOILS["hard"]
    state = loaded(sim, 200)
    most = soil.cohesion * 0.01 + 200 * np.tan(soil.friction_angle)
    for share in (0.3, 0.6, 0.9):
        ctrls = np.c_[np.full(600, 200), np.minimum(np.arange(600) / 400, 1) * share * most]
        slip = sim.rollout(state, ctrls, 2, keep="final").final.q[0, 1]
        assert 1 - np.exp(-slip / soil.shear_deformation) == pytest.approx(share, abs=0.01)


RADIUS, WIDTH, LOAD = 0.4, 0.2, 1500.0


def wong_and_reece(soil, slip):
    """A rigid wheel's drawbar pull, with its greatest pressure at the bottom."""
    entries = np.linspace(0.02, 1, 2000)[:, None]
    angles = entries * (np.arange(200) + 0.5) / 200
    depth, width = RADIUS * (np.cos(angles) - np.cos(entries)), np.minimum(WIDTH, RADIUS * entries)
    pressure = (soil.kc / width + soil.kphi) * depth**soil.n
    shear = RADIUS * (entries - angles - (1 - slip) * (np.sin(entries) - np.sin(angles)))
    stress = (soil.cohesion + pressure * np.tan(soil.friction_angle)) * (
        1 - np.exp(-shear / soil.shear_deformation)
    )
    lift, pull = (
        WIDTH * RADIUS * (entries * x).mean(axis=1)
        for x in (
            pressure * np.cos(angles) + stress * np.sin(angles),
            stress * np.cos(angles) - pressure * np.sin(angles),
        )
    )
    return np.interp(LOAD, lift, pull)


@pytest.mark.parametrize("name", ["mid", "hard"])
def test_a_wheels_pull_rises_with_slip_and_levels_off(name):
    builder, slips = sf.Builder(), np.array([0.05, 0.1, 0.2, 0.4, 0.6, 0.8])
    builder.add_soil((2, 0.4), soil=name)
    builder.add_body("carriage", position=(-0.5, 0, RADIUS), mass=LOAD / G - 5, inertia=[1, 1, 1])
    builder.add_joint("carriage", "prismatic", name="along", axis=(1, 0, 0))
    builder.add_joint("carriage", "prismatic", name="up", damping=3000)
    builder.add_body("wheel", "carriage", mass=5)
    builder.add_joint("wheel", "continuous", axis=(0, 1, 0))
    builder.add_shape("wheel", "cylinder", (RADIUS, WIDTH / 2), rotation=(1, 1, 0, 0))
    for joint in ("along", "wheel"):
        builder.add_actuator(joint, "velocity", kd=1e6)
    sim = sf.Simulator(builder.build(), on_failure="raise")
    ctrls = np.tile(np.c_[0.2 * (1 - slips), np.full(6, 0.2 / RADIUS)], (2, 1, 1))
    pulls = sim.rollout(sim.state(6), ctrls, 500, outputs=["contact_force:wheel"])[
        "contact_force:wheel"
    ][1, :, 0]
    limit = LOAD * np.tan(SOILS[name].friction_angle)
    assert (np.diff(pulls) > 0).all()
    assert pulls[-1] - pulls[-2] < 0.07 * limit
    np.testing.assert_allclose(
        pulls, [wong_and_reece(SOILS[name], x) for x in slips], atol=0.06 * limit
    )


@pytest.mark.parametrize("endless", [False, True])
def test_far_from_the_middle_it_bears_the_same_and_keeps_ruts_if_it_is_endless(endless):
    builder = sf.Builder()
    builder.add_soil((0.4, 0.4), endless=endless)
    builder.add_body("plate", position=(0, 0, 0.1), mass=20.0)
    builder.add_joint("plate", "translational")
    builder.add_shape("plate", "box", (0.05, 0.05, 0.1))
    sim = sf.Simulator(builder.build())
    state = sim.step(sim.state(q=[[0.01, 0.01, 0.1], [-7.19, 2.01, 0.1]]), None, 100)
    np.testing.assert_allclose(state.q[1, 2], state.q[0, 2], atol=1e-5)
    lifted = sim.step(state.replace(q=state.q + np.r_[0, 1, 1]), None, 1)
    origins = np.array([[[0.01, 0.01, 1]], [[-7.19, 2.01, 1]]]) + np.outer([0, 0.4], [1, 0, 0])
    depths = sim.cast_rays(lifted, origins, [0, 0, -1]).distance - 1
    np.testing.assert_allclose(
        depths, np.outer(0.1 - state.q[:, 2], [1, 0]) * [[1], [endless]], atol=2e-4
    )


def test_it_takes_the_place_of_a_ground():
    def sinkage(has_ground):
        builder = sf.Builder()
        if has_ground:
            builder.add_ground()
        builder.add_soil((0.4, 0.4))
        builder.add_particle("ball", (0, 0, 0.05), mass=5, radius=0.05)
        sim = sf.Simulator(builder.build())
        assert len(sim.model.report) == has_ground
        return 0.05 - sim.step(sim.state(), None, 50).q[0, 2]

    assert sinkage(True) == pytest.approx(sinkage(False)) and sinkage(True) > 0.005
