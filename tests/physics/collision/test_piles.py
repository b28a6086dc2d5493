"""Bodies that rest on, hold and hit one another."""

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, G, coast, rotation
from shapes import PAIRS, add_loose, pile, random_turns, two_bodies, with_every_family
from surefoot.physics.collision import broad_phase, placed
from surefoot.physics.solver import ordering
from surefoot.runtime import launcher

DTYPES = ["float32", "float64"]
CUBE = (0.05, 0.05, 0.05)


def stack(masses, sloppy=False):
    builder, rng = sf.Builder(), np.random.default_rng(0)
    builder.add_ground()
    for k, mass in enumerate(masses):
        x, y, twist = sloppy * rng.uniform(-1, 1, 3) * [0.005, 0.005, 0.4]
        add_loose(builder, "box", (x, y, 0.05 + 0.1 * k), (1, 0, 0, twist), mass, size=CUBE)
    return builder.build()


def deepest(model, q):
    sim = sf.Simulator(model, dtype=q.dtype)
    return -sim.contacts(sim.state(q=q.reshape(-1, model.nq))).distance.min()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sloppy", [False, True])
@pytest.mark.parametrize("masses", [[1.0] * 10, [1.0, 100.0]], ids=["ten", "heavy on light"])
@pytest.mark.slow
def test_a_stack_stands_for_a_minute(masses, sloppy, dtype):
    model = stack(masses, sloppy)
    path = coast(model, 60, dtype=dtype)
    assert np.abs(path.final.q - model.default_q).max() < 2e-3
    assert np.abs(path.final.v).max() < 1e-3
    assert 0 < deepest(model, np.r_[path.q[:200], path.q[::200]]) < 1e-3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "ellipsoid", "box", "hull"])
@pytest.mark.parametrize("table", ["box", "cylinder", "hull", "heightfield", "plane"])
def test_every_shape_comes_to_rest_on_a_table_that_it_weighs_on(kind, table, dtype):
    """The table is on a spring, so even a plane moves. A damper stands in for rolling friction."""
    builder = sf.Builder()
    builder.add_body("table", mass=5, inertia=(1, 1, 1))
    builder.add_joint("table", "prismatic", stiffness=5e3, damping=300)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * [1, 1, 0.1] - [0.5, 0.5, 0.1]
    top = {
        "box": {"size": (0.5, 0.5, 0.05), "position": (0, 0, -0.05)},
        "cylinder": {"size": (0.5, 0.05), "position": (0, 0, -0.05)},
        "hull": {"vertices": corners},
        "heightfield": {"size": (0.5, 0.5), "heights": np.zeros((21, 21))},
        "plane": {},
    }[table]
    builder.add_shape("table", table, **top)
    add_loose(builder, kind, (0, 0, 0.15), (1, 0.2, 0.1, 0))
    model = with_every_family(builder)
    model = model.replace(joint_damping=[300, 0, 0, 0, 0.03, 0.03, 0.03])
    path = coast(model, 6, dtype=dtype, outputs=["contact_force"])
    assert np.abs(path.final.v).max() < 5e-3
    assert path.final.q[0, 0] == pytest.approx(-6 * G / 5e3, rel=1e-3)
    np.testing.assert_allclose(path.contact_force[-1, 0, 1:3], [[0, 0, -G], [0, 0, G]], atol=0.01)
    assert 0 < deepest(model, path.final.q) < 1e-3


def test_a_box_tips_off_a_table_once_its_centre_passes_the_edge():
    builder = sf.Builder()
    builder.add_shape("world", "box", (0.5, 0.5, 0.1), position=(-0.5, 0, -0.1))
    add_loose(builder, "box", (0, 0, 0.05), (1, 0, 0, 0.2), size=CUBE)
    model = builder.build()
    q = model.default_q + np.outer([-0.002, 0.002], np.eye(7)[0])
    heights = coast(model, 1.5, q=q).final.q[:, 2]
    assert heights[0] == pytest.approx(0.05, abs=1e-3) and heights[1] < -1


def test_the_force_between_faces_is_continuous_as_they_twist_and_slide():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_shape("world", "box", CUBE)
    add_loose(builder, "box", (0, 0, 0.0999), size=CUBE)
    model, share = builder.build(), np.linspace(0, 1, 2001)[:, None]
    q = model.default_q + share * [0.08, 0.03, 0, 0, 0, 0, 0.7]
    dt = 1e-8  # so short that the box gains no speed for the dissipation to resist
    force = coast(model, dt, dt=dt, q=q, outputs=["contact_force"]).contact_force[0, :, 1, 2]
    np.testing.assert_allclose(force, 4 * 1e-4 * model.shape_stiffness[1], rtol=0.02)
    assert np.abs(np.diff(force)).max() < 1e-3 * force[0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("squeeze", "holds"), [(10.0, True), (1.0, False)])
def test_two_fingers_hold_a_cube_that_is_shaken(squeeze, holds, dtype):
    """The hand swings by ±2 cm at 5 Hz, which is 2 g. Slipping takes 2 μ squeeze < 3 m g."""
    builder = sf.Builder()
    builder.add_joint(builder.add_body("hand", mass=1), "translational")
    for dof in range(3):
        builder.add_actuator("hand", "position", dof=dof, kp=1e5, kd=100)
    for side in (-1, 1):
        finger = builder.add_body(f"finger{side}", "hand", position=(side * 0.035, 0, 0), mass=0.05)
        builder.add_joint(finger, "prismatic", axis=(-side, 0, 0))
        builder.add_shape(finger, "box", (0.01, 0.015, 0.02))
        builder.add_actuator(finger, "position", kp=1e3, kd=5)
    add_loose(builder, "box", mass=0.2, size=(0.025, 0.025, 0.025))
    sim, time = sf.Simulator(builder.build(), dtype=dtype), np.arange(1000) * 0.005
    swing = 0.02 * np.sin(2 * np.pi * 5 * time) * np.minimum(time, 1)
    ctrls = np.c_[swing / 2, swing / 2, swing, np.full((1000, 2), squeeze / 1e3)]
    q = sim.rollout(sim.state(), ctrls).q[:, 0]
    assert (np.abs(q[:, 5:8] - q[:, :3]).max() < 3e-3) == holds
    assert (np.abs(q[:, 9:]).max() < 0.03) or not holds


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_box_does_not_walk_off_a_turntable(dtype):
    """Friction creeps at 0.2 mm/s here. Stepping along the tangent would add 5 mm/s."""
    builder = sf.Builder()
    builder.add_joint(builder.add_body("table", mass=100), "continuous")
    builder.add_shape("table", "box", (1, 1, 0.05), position=(0, 0, -0.05))
    add_loose(builder, "box", (0.5, 0, 0.05), size=CUBE)
    final = coast(builder.build(), 5, dtype=dtype, v=[2, 0, 1, 0, 0, 0, 2]).final
    assert 0.5 < np.hypot(*final.q[0, 1:3]) < 0.502


@pytest.mark.parametrize("roughness", [1e-6, 1e-5, 1e-4, 3e-4])
def test_hulls_that_are_not_quite_flat_come_to_rest_on_one_another(roughness):
    builder, rng = sf.Builder(), np.random.default_rng(0)
    builder.add_shape("world", "box", (0.5, 0.5, 0.1), position=(0, 0, -0.1))
    for k in range(3):
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * 0.1 - 0.05
        corners += rng.uniform(-roughness, roughness, (8, 3))
        add_loose(builder, "hull", (0, 0, 0.052 + 0.104 * k), (1, 0, 0, 0.1 * k), vertices=corners)
    path = coast(with_every_family(builder), 4, dtype="float32")
    assert np.abs(path.v[-100:]).max() < 1e-3


def test_a_hull_with_small_faces_comes_to_rest_on_a_box_as_on_a_plane():
    rng, builder = np.random.default_rng(0), sf.Builder()
    points = rng.normal(size=(60, 3))
    points *= [0.03, 0.02, 0.01] / np.linalg.norm(points, axis=1, keepdims=True)
    add_loose(builder, "hull", vertices=points)
    builder.add_shape("world", "box", (2, 2, 0.1), position=(0, 0, -0.1))
    q = np.c_[np.tile([0, 0, 0.04], (16, 1)), random_turns(rng, 16)]
    assert np.abs(coast(with_every_family(builder), 10, q=q).v[-100:]).max() < 1e-3


def momenta(model, q, v):
    q, v = q.reshape(len(q), -1, 7).astype(float), v.reshape(len(v), -1, 6).astype(float)
    bodies, turns = model.joint_body, rotation(q[..., 3:].reshape(-1, 4)).as_matrix()
    turns = turns.reshape(*q.shape[:2], 3, 3)
    arm, spin = np.matvec(turns, model.body_com[bodies]), np.matvec(turns, v[..., 3:])
    linear = model.body_mass[bodies, None] * (v[..., :3] + np.cross(spin, arm))
    own = np.matvec(turns, np.matvec(model.body_inertia[bodies], v[..., 3:]))
    return linear.sum(axis=1), (np.cross(q[..., :3] + arm, linear) + own).sum(axis=1)


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_collisions_conserve_momentum(kinds):
    model, rng, count = two_bodies(kinds), np.random.default_rng(0), 8
    heavier = np.array([1, 1, 7, 1])
    model = model.replace(
        body_mass=model.body_mass * heavier,
        body_inertia=model.body_inertia * heavier[:, None, None],
    )
    q = np.c_[
        np.zeros((count, 3)),
        random_turns(rng, count),
        np.tile([0.3, 0.04, 0], (count, 1)),
        random_turns(rng, count),
    ]
    v = np.tile(np.r_[2.0, 0, 0, 0, 0, 1, -1, 0.2, 0, 1, 0, 0], (count, 1))
    for dtype, accuracy in (("float64", 1e-9), ("float32", 1e-3)):
        final = coast(model, 0.2, dt=1e-3, dtype=dtype, q=q, v=v).final
        assert (final.v[:, 0] < 1).all()
        (linear, angular), (linear_before, angular_before) = (
            momenta(model, final.q, final.v),
            momenta(model, q, v),
        )
        np.testing.assert_allclose(linear, linear_before, rtol=0, atol=accuracy)
        np.testing.assert_allclose(angular, angular_before, rtol=0, atol=2e-3)  # first order in dt


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("wall", ["static", "loose"])
@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "ellipsoid", "box", "hull"])
def test_a_fast_body_does_not_pass_through_a_thin_wall(kind, wall, dtype):
    """It is 2 cm across, and the wall 2 mm thick. A step takes it up to 1.5 m."""
    builder, count = sf.Builder(gravity=(0, 0, 0)), 24
    add_loose(builder, kind, mass=0.01)
    builder.add_joint(
        builder.add_body("wall", position=(1, 0, 0), mass=20),
        "free" if wall == "loose" else "fixed",
    )
    builder.add_shape("wall", "box", (0.001, 3, 3))
    model, rng = with_every_family(builder), np.random.default_rng(0)
    size, inertia = model.shape_size.copy(), model.body_inertia.copy()
    size[0], inertia[1] = size[0] / 10, inertia[1] / 100
    model = model.replace(shape_size=size, body_inertia=inertia)
    q, v = np.tile(model.default_q, (count, 1)), np.zeros((count, model.nv))
    q[:, 3:7], v[:, 0] = random_turns(rng, count), np.geomspace(5, 300, count)
    v[:, 1] = v[:, 0] * rng.uniform(-0.3, 0.3, count)
    path = coast(model, 0.25, dtype=dtype, q=q, v=v)
    wall_x = path.q[..., 7] if wall == "loose" else 1.0
    is_before_it = np.abs(path.q[..., 1:3]).max(axis=-1) < 2.5
    assert (path.q[..., 0] < wall_x + 0.01 * (wall == "loose"))[is_before_it].all()
    assert (path.final.v[:, 0] < 0.5 * v[:, 0]).all()


def test_a_fast_body_that_misses_is_not_touched():
    model = two_bodies(("sphere", "box"))
    q = np.array(
        [np.r_[-x, 0.16, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0] for x in np.linspace(1, 1.5, 16)]
    )
    v = 100 * np.eye(12)[0]
    np.testing.assert_allclose(coast(model, 0.03, q=q, v=v).final.v, np.tile(v, (16, 1)), atol=1e-9)


def test_a_robots_legs_stop_each_other_only_with_self_collision():
    def overlap(self_collision):
        options = {"floating": True, "control": "position", "kp": 35.0, "kd": 0.5}
        model = sf.load("quadruped", self_collision=self_collision, **options).replace(gravity=0)
        crossed = STANDING[7:] + np.tile([0.7, 0, 0, -0.7, 0, 0], 2)
        q = coast(model, 1, q=STANDING, ctrl=crossed).q[:, 0]
        return deepest(sf.load("quadruped", self_collision=True, **options), q)

    assert overlap(True) < 1e-3 and overlap(False) > 0.01


def test_a_crowd_gets_more_capacity_and_the_same_bits(monkeypatch):
    """Thirty balls start inside one another, so every pair touches."""
    builder = sf.Builder(gravity=(0, 0, 0))
    for k, place in enumerate(np.random.default_rng(0).uniform(0, 0.1, (30, 3))):
        builder.add_particle(f"ball{k}", place, radius=0.1)
    sim, ctrls = sf.Simulator(builder.build()), np.zeros((3, 0))
    capacity = sim.engine.contact_capacity
    first, tape = sim.record(sim.state(), ctrls)
    assert sim.engine.contact_capacity > capacity
    assert len(sim.contacts(sim.state()).world) == 30 * 29 // 2
    sim.engine.grow_contact_capacity(sim.engine.contact_capacity)
    again, other_tape = sim.record(sim.state(), ctrls)
    assert_same_bits(first.q, again.q)
    assert_same_bits(*(each.backward(q=first.q).q for each in (tape, other_tape)))

    monkeypatch.setattr(launcher, "MAX_CONTACTS", 300)
    sim = sf.Simulator(sim.model)
    with pytest.warns(sf.SurefootWarning, match="more contacts than there is memory for"):
        final = sim.rollout(
            sim.state(q=[sim.model.default_q, 50 * sim.model.default_q]), ctrls
        ).final
    assert final.status.tolist() == [sf.Status.TOO_MANY_CONTACTS, 0]


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (ordering, "MAX_DIRECT", 0),
        (broad_phase, "MAX_BODIES", 0),
        (broad_phase, "MAX_STATIC", 0),
        (placed, "LOOSE_SURPRISE", 1e-3),
    ],
)
@pytest.mark.slow
def test_choices_of_method_change_nothing_but_speed(module, name, value, monkeypatch):
    def final_and_gradient():
        sim = sf.Simulator(model, dtype="float64")
        path, tape = sim.record(sim.state(q=q), np.zeros((50, 0)))
        return path.final.q, tape.backward(final={"q": 1.0}).v

    model, q = pile(worlds=4)
    usual = final_and_gradient()
    assert deepest(model, usual[0]) > 0
    monkeypatch.setattr(module, name, value)
    np.testing.assert_allclose(
        np.hstack(final_and_gradient()), np.hstack(usual), rtol=1e-4, atol=1e-6
    )


@pytest.mark.parametrize("are_particles", [False, True])
def test_a_tight_packing_leaves_a_core_and_is_solved_all_the_same(are_particles, monkeypatch):
    """Each ball of a cubic lattice touches up to six others, too many to be eliminated."""

    def final_and_gradient():
        sim, v = (
            sf.Simulator(model, dtype="float64"),
            np.random.default_rng(0).normal(size=model.nv),
        )
        path, tape = sim.record(sim.state(v=0.02 * v), np.zeros((3, 0)))
        return np.c_[path.final.v, tape.backward(final={"v": v[None]}).v]

    builder = sf.Builder()
    builder.add_ground()
    for k, place in enumerate(0.0999 * np.indices((4, 4, 4)).reshape(3, -1).T + 0.0499):
        if are_particles:
            builder.add_particle(f"ball{k}", place, radius=0.05)
        else:
            add_loose(builder, "sphere", place, size=0.05)
    model = builder.build()
    by_elimination = final_and_gradient()
    monkeypatch.setattr(ordering, "MAX_DIRECT", 0)
    monkeypatch.setattr(ordering, "MAX_NEIGHBOURS", 4)
    with_a_core = final_and_gradient()
    assert (with_a_core != by_elimination).any()
    np.testing.assert_allclose(by_elimination, with_a_core, rtol=1e-6, atol=1e-8)


def test_the_sweep_finds_every_pair():
    rng, builder = np.random.default_rng(0), sf.Builder()
    radii, groups = rng.uniform(0.01, 0.1, 150), rng.choice([1, 2], 150)
    for k, (radius, group) in enumerate(zip(radii, groups.tolist(), strict=True)):
        builder.add_particle(f"ball{k}", radius=radius, group=group, mask=1)
    sim = sf.Simulator(builder.build(), dtype="float64")
    places = rng.random((6, 150, 3)) * (0.7 + np.tile(np.eye(3), (2, 1)))[:, None]
    contacts = sim.contacts(sim.state(q=places.reshape(6, -1)))
    gaps = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1) - radii - radii[:, None]
    expected = np.argwhere(np.triu((gaps < 0) & ((groups == 1) | (groups[:, None] == 1)), 1))
    assert sorted(np.c_[contacts.world, contacts.shapes].tolist()) == expected.tolist()
