"""Cloth and solids against shapes, one another and themselves."""

import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import (
    CLOTH,
    FOAM,
    ROPE,
    G,
    block,
    line,
    piercings,
    settled,
    sheet,
    vertices_of,
)

PYRAMID = 0.04 * np.array([[-1, -1, -1], [1, -1, -1], [1, 1, -1], [-1, 1, -1], [0, 0, 1.0]])
# Each reaches 0.04 m above its origin, and is narrower than the cloth's triangles.
SMALL = {
    "sphere": {"size": 0.04},
    "capsule": {"size": (0.01, 0.03)},
    "box": {"size": (0.01, 0.015, 0.04)},
    "cylinder": {"size": (0.015, 0.04)},
    "ellipsoid": {"size": (0.02, 0.03, 0.04)},
    "hull": {"vertices": PYRAMID},
    "mesh": {"vertices": PYRAMID, "triangles": [[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]},
}
WIDE = 0.5 * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0.0]])
# Each has a wide top at z = 0.
LARGE = {
    "plane": {},
    "box": {"size": (0.5, 0.5, 0.002), "position": (0, 0, -0.002)},
    "cylinder": {"size": (0.5, 0.1), "position": (0, 0, -0.1)},
    "hull": {"vertices": [*WIDE, (0, 0, -0.2)]},
    "mesh": {"vertices": WIDE, "triangles": [[0, 1, 2], [0, 2, 3]]},
    "heightfield": {"size": (0.5, 0.5), "heights": np.zeros((4, 4))},
}


def test_a_coarse_cloth_is_caught_by_each_small_shape_between_its_vertices():
    builder, (vertices, triangles) = sf.Builder(), sheet(4, 0.36)
    for k, (kind, form) in enumerate(SMALL.items()):
        builder.add_shape("world", kind, **form, position=(k + 0.012, -0.007, 0))
        builder.add_cloth(
            kind, vertices + np.r_[k, 0, 0.15], triangles, **CLOTH | {"thickness": 4e-3}
        )
    sim, state = settled(builder, 0.3)
    for k, kind in enumerate(SMALL):
        above = np.array([[[k + 0.012, -0.007, 0.038]], [[k + 0.012, -0.007, 0.06]]])
        assert piercings(vertices_of(sim, state, kind)[0], triangles, above) == 1, kind


@pytest.mark.parametrize("kind", LARGE)
def test_a_fast_cloth_and_a_solid_come_to_rest_on_each_large_shape(kind):
    builder = sf.Builder()
    builder.add_shape("world", kind, **LARGE[kind])
    builder.add_cloth("cloth", *sheet(4, 0.2, (0.15, 0.02, 1.0)), **CLOTH)
    builder.add_solid("solid", *block((3, 3, 3), 0.1, (-0.15, 0.02, 0.06)), **FOAM)
    sim, state = settled(builder, 1.0)
    np.testing.assert_allclose(vertices_of(sim, state, "cloth")[0, :, 2], 5e-4, atol=1e-4)
    assert abs(vertices_of(sim, state, "solid")[0, :, 2].min()) < 6e-4


@pytest.mark.parametrize(("friction", "expected"), [(0.3, 0.5 - 0.3 * np.cos(np.pi / 6)), (0.7, 0)])
def test_on_a_slope_it_slides_or_sticks_by_coulombs_law(friction, expected):
    builder = sf.Builder(gravity=G * np.array([0.5, 0, -np.cos(np.pi / 6)]))
    builder.add_ground(friction=friction)
    builder.add_cloth("it", *sheet(4, 0.2, (0, 0, 5e-4)), **CLOTH, friction=friction)
    speeds = settled(builder, 0.5)[1].v[0, ::3]
    np.testing.assert_allclose(speeds, 0.5 * G * expected, rtol=0.01, atol=1e-4)


def test_a_belt_carries_it():
    builder = sf.Builder()
    builder.add_ground(surface_velocity=(0.3, 0, 0))
    builder.add_cloth("it", *sheet(3, 0.2, (0, 0, 5e-4)), **CLOTH)
    np.testing.assert_allclose(settled(builder, 0.3)[1].v[0, ::3], 0.3, rtol=1e-3)


def test_contact_acts_both_ways_and_sensors_feel_it():
    builder = sf.Builder()
    builder.add_body("pan", mass=0.2)
    builder.add_joint("pan", "prismatic", stiffness=200, damping=10)
    builder.add_shape("pan", "box", (0.1, 0.1, 0.01))
    builder.add_site("pan", "pan", type="box", size=(0.1, 0.1, 0.011))
    builder.add_sensor("touch", "touch", "pan")
    builder.add_solid("it", *block((3, 3, 3), 0.1, (0, 0, 0.06)), **FOAM)
    sim, state = settled(builder, 1.5)
    found = sim.step(state, None, outputs=["sensors", "contact_force:pan"]).outputs
    assert state.q[0, 0] == pytest.approx(-0.5 * G / 200, rel=1e-3)
    assert found.sensors["touch"][0, 0] == pytest.approx(0.3 * G, rel=1e-3)
    assert found["contact_force:pan"][0, 2] == pytest.approx(-0.3 * G, rel=1e-3)
    listed = sim.contacts(state)
    assert listed.force[:, 2].sum() == pytest.approx(0.3 * G, rel=0.01)
    assert set(sim.model.contact_bodies[listed.shapes[:, 1]]) <= set(sim.model.vertex_body)


def test_a_hammock_holds_a_ball_a_cable_and_a_solid():
    builder, (vertices, triangles) = sf.Builder(), sheet(7, 0.6)
    builder.add_cloth("it", vertices, triangles, **CLOTH | {"young": 1e6})
    builder.pin("it", np.flatnonzero(np.abs(vertices).max(axis=1) > 0.299))
    builder.add_body("ball", position=(0.03, 0.01, 0.2), mass=0.1)
    builder.add_joint("ball", "free")
    builder.add_shape("ball", "sphere", 0.015)
    builder.add_cable("cable", line(5, 0.25, (-0.12, 0.14, 0.1)), **ROPE)
    builder.add_solid("solid", *block((2, 2, 2), 0.05, (-0.02, -0.13, 0.1)), **FOAM)
    sim, state = settled(builder, 1.0)
    heights = sim.measure(state, outputs=["body_position"]).body_position[0, :, 2]
    assert -0.05 < heights.min() == heights[sim.model.vertex_body[:49]].min()


@pytest.mark.slow
def test_a_cloth_that_falls_in_a_heap_never_passes_through_itself():
    builder, (vertices, triangles) = sf.Builder(), sheet(13, 0.4)
    x, z, _ = vertices.T
    builder.add_ground()
    wavy = np.c_[x, 0.02 * np.sin(9 * x) + 0.03 * np.sin(25 * z), z + 0.35]
    builder.add_cloth("it", wavy, triangles, **CLOTH | {"thickness": 5e-4}, friction=0.5)
    sim = sf.Simulator(builder.build(), on_failure="raise")
    path = sim.rollout(sim.state(), np.zeros((100, 0)), 2, outputs=["vertex_position"])
    shapes = path.vertex_position["it"][:, 0]
    assert 0 < shapes[..., 2].min() < shapes[-1, :, 2].max() < 0.06
    assert max(piercings(each, triangles) for each in shapes) == 0


@pytest.mark.slow
def test_a_gripper_lifts_a_cloth_by_its_corner():
    builder, (vertices, triangles) = sf.Builder(), sheet(11, 0.3, (0.08, 0.08, 0.1006))
    builder.add_shape("world", "box", (0.2, 0.2, 0.05), position=(0, 0, 0.05))
    builder.add_cloth("it", vertices, triangles, **CLOTH, friction=0.6)
    builder.add_body("hand", position=(0.225, 0.225, 0.1), mass=0.5, inertia=[1e-3] * 3)
    builder.add_joint("hand", "prismatic")
    builder.add_actuator("hand", "position", kp=5000, kd=100)
    for name, side in (("upper", 1), ("lower", -1)):
        builder.add_body(name, "hand", position=(0, 0, side * 0.012), mass=0.05)
        builder.add_joint(name, "prismatic", axis=(0, 0, -side), damping=100)
        builder.add_shape(name, "box", (0.012, 0.012, 0.004))
        builder.add_actuator(name, "position", kp=1000)
    sim = sf.Simulator(builder.build(), on_failure="raise")
    ctrls = np.c_[np.clip(0.01 * np.arange(100) - 0.1, 0, 0.6), np.full((100, 2), 0.028)]
    path = sim.rollout(sim.state(), ctrls, 4, outputs=["vertex_position", "body_position"])
    shapes = path.vertex_position["it"][:, 0]
    assert shapes[-1, :, 2].min() > 0.2
    pads = [path.body_position[:, 0, sim.model.body(name).id] for name in ("upper", "lower")]
    assert np.ptp((shapes[:, -1] - pads[0])[20:], axis=0).max() < 1e-3
    assert max(piercings(each, triangles) for each in shapes) == 0
    boxes = [(x[:, None], (0.012, 0.012, 0.004)) for x in pads] + [((0, 0, 0.05), (0.2, 0.2, 0.05))]
    for centre, half in boxes:
        assert (np.abs(shapes - centre) - half).max(axis=2).min() > 0


@pytest.mark.parametrize("gap", [0, -1e-6, -5e-5])
def test_things_that_start_in_touch_bear_one_another(gap):
    builder = sf.Builder()
    builder.add_ground()
    builder.add_shape("world", "box", (0.03, 0.03, 0.1), position=(1, 0, 0.1))
    for name, place in (("low", (0, 0, 0.05)), ("high", (0.01, 0.02, 0.15)), ("it", (1, 0, 0.25))):
        builder.add_solid(
            name, *block((2, 2, 2), 0.1, np.add(place, [0, 0, gap * (name != "low")])), **FOAM
        )
    sim, state = settled(builder, 0.5)
    assert vertices_of(sim, state, "high")[0, :, 2].min() > 0.095
    assert vertices_of(sim, state)[0, :, 2].min() > 0.195


def test_a_cable_hangs_from_a_cloth():
    builder, (vertices, triangles) = sf.Builder(), sheet(3, 0.2, (0, 0, 0.5))
    builder.add_cloth("it", vertices, triangles, **CLOTH)
    builder.pin("it", np.abs(vertices[:, :2]).min(axis=1) > 0.05)
    builder.add_cable("cable", np.linspace(vertices[4], (0, 0, 0.3), 4), **ROPE)
    builder.pin("cable", 0, "it_4")
    sim, state = settled(builder, 0.5)
    middle = vertices_of(sim, state)[0, 4]
    assert 0.45 < middle[2] < 0.495
    np.testing.assert_allclose(vertices_of(sim, state, "cable")[0, 0], middle, atol=1e-4)
