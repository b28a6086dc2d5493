"""Pairs that are near but apart take no part in a step, and that must change nothing."""

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from shapes import SHAPES, add_loose, random_turns, with_every_family
from surefoot.physics.collision import broad_phase, near_misses

KINDS = "box", "hull", "capsule", "cylinder"


def hand():
    """Four fingers of three links each, whose shapes start a few millimetres apart."""
    builder, rng = sf.Builder(gravity=(0, 0, 0), self_collision=True), np.random.default_rng(0)
    pebble = rng.normal(size=(60, 3))
    pebble *= (0.01, 0.01, 0.02) / np.linalg.norm(pebble, axis=1, keepdims=True)
    parts = (
        {"size": (0.01, 0.01, 0.02)},
        {"vertices": pebble},
        {"size": (0.01, 0.01)},
        {"size": (0.01, 0.02)},
    )
    for finger in range(4):
        parent, place = "world", (0.022 * finger, 0, 0)
        for link in range(3):
            name, kind = f"link{finger}{link}", (finger + link) % 4
            parent = builder.add_body(name, parent, position=place, mass=0.05)
            builder.add_joint(
                name, "revolute", axis=np.eye(3)[link % 2], armature=1e-4, damping=0.01
            )
            builder.add_shape(name, KINDS[kind], position=(0, 0, 0.021), **parts[kind])
            builder.add_actuator(name, "position", kp=1.0, kd=0.02)
            place = 0, 0, 0.042
    return with_every_family(builder)


def targets(swing, controls=15):
    return swing * np.random.default_rng(1).uniform(-1, 1, (controls, 16, 12))


@pytest.mark.parametrize("swing", [0.05, 1.0])
def test_remembered_directions_change_no_bit(swing):
    """A rollout remembers each pair's last separating direction, and a new launch knows none."""
    sim, ctrls = sf.Simulator(hand(), 0.002), targets(swing).repeat(5, axis=0)
    path, state = sim.rollout(sim.state(16), ctrls, outputs=["contact_force"]), sim.state(16)
    assert np.abs(path.contact_force).max() > 0.1
    for ctrl, q in zip(ctrls, path.q, strict=True):
        state = sim.rollout(state, ctrl[None], outputs=["contact_force"]).final
        assert_same_bits(state.q, q)


def test_the_motion_is_that_with_every_near_pair_listed(monkeypatch):
    def run():
        sim = sf.Simulator(hand(), 0.002, "float64")
        return sim.rollout(sim.state(16), targets(0.3, 4), 5, outputs=["contact_force"])

    usual = run()
    monkeypatch.setattr(near_misses, "SURPRISE", 100.0)
    assert np.abs(usual.contact_force).max() > 1
    np.testing.assert_allclose(run().q, usual.q, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("speed", [0.5, 1.2, 20.0])
def test_a_pair_at_rest_that_a_motor_slams_together_does_not_overlap(kind, speed):
    """Without the contact, one step would give it that speed."""
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_joint(builder.add_body("ram", mass=1.0), "prismatic")
    builder.add_shape("ram", kind, **SHAPES[kind])
    builder.add_actuator("ram")
    builder.add_shape("world", "box", (1, 1, 0.5), position=(0, 0, -0.5))
    sim = sf.Simulator(with_every_family(builder))
    touching = -sim.contacts(sim.state(q=[0.3]), margin=1.0).distance.min() + 0.3
    start = sim.state(q=touching + np.linspace(1e-4, 5e-3, 16)[:, None])
    path = sim.rollout(start, np.full((3, 1), -speed / sim.dt))
    assert -1e-3 < (path.q - touching).min() < 0


def test_the_tree_of_static_shapes_finds_what_a_table_does_wherever_they_are_moved(monkeypatch):
    builder, rng = sf.Builder(), np.random.default_rng(0)
    for place in rng.uniform(-1, 1, (80, 3)):
        builder.add_shape("world", "box", (0.1, 0.15, 0.05), position=place)
    for kind in KINDS:
        add_loose(builder, kind)
    model = with_every_family(builder)
    q = np.dstack([rng.uniform(-1, 1, (32, 4, 3)), random_turns(rng, 128).reshape(32, 4, 4)])
    offsets = np.repeat(model.shape_offset[None], 32, axis=0)
    offsets[:, :80] = rng.uniform(-1, 1, (32, 80, 3))
    q[16:, :, :3] += 9  # where a part measures from another origin
    offsets[16:, :80] += 9

    def touching():
        sim = sf.Simulator(model, dtype="float64")
        found = sim.contacts(
            sim.state(q=q.reshape(32, -1)), margin=0.01, params={"shape_offset": offsets}
        )
        return sorted(np.c_[found.world, found.shapes, found.distance.round(9)].tolist())

    by_tree = touching()
    monkeypatch.setattr(broad_phase, "MAX_STATIC", 1000)
    assert len({row[0] for row in by_tree}) > 24
    assert by_tree == touching()
