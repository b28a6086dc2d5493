"""Gradients through contact with hulls of many corners, in the worst of many poses.

A large hull with few corners has one triangle to a face, and is met at a corner or an edge nearly
always. These are small, as robots' parts are, so that their faces are made of many triangles.
"""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from gradient_accuracy import ALLOWED, compare
from shapes import nearest, with_every_family


def on_ellipsoid(count, semi_axes):
    points = np.random.default_rng(count).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * semi_axes


def polygon(count, height):
    angles = 2 * np.pi * np.arange(count) / count
    return np.c_[0.015 * np.cos(angles), 0.015 * np.sin(angles), np.full(count, height)]


def on_bulging_box(count, half):
    points = np.random.default_rng(count).uniform(-1, 1, (count, 3))
    points /= np.abs(points).max(axis=1, keepdims=True)
    return points * half * (1 - 0.01 * np.vecdot(points, points)[:, None])


SIZES = {
    "sphere": 0.015,
    "capsule": (0.008, 0.015),
    "cylinder": (0.015, 0.01),
    "ellipsoid": (0.02, 0.015, 0.01),
    "box": (0.02, 0.015, 0.01),
}
HULLS = {
    "pebble": on_ellipsoid(20, (0.02, 0.015, 0.01)),
    "fingertip": on_ellipsoid(50, 0.012),
    "ball": on_ellipsoid(500, 0.015),
    "needle": on_ellipsoid(100, (0.03, 0.002, 0.002)),
    "lens": on_ellipsoid(200, (0.02, 0.015, 0.0004)),
    "wheel": np.r_[polygon(48, -0.008), polygon(48, 0.008)],
    "brick": on_bulging_box(150, (0.02, 0.015, 0.01)),
    "sheet": polygon(20, 0.0),
}
PAIRS = list(itertools.combinations_with_replacement([*SIZES, *HULLS], 2))
LEVER = np.tile([1, 1, 1, 0.02, 0.02, 0.02], 2)  # m, so that turns count as much as shifts


def add_part(builder, name, kind, body=None, **material):
    if body is None:
        body = builder.add_body(name, mass=0.05, inertia=(6e-6, 8e-6, 1e-5))
        builder.add_joint(body, "free")
    if kind in HULLS:
        builder.add_shape(body, "hull", vertices=HULLS[kind], **material)
    else:
        builder.add_shape(body, kind, SIZES[kind], **material)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def meetings(kinds, worlds, rng):
    """Closing, from 0.2 mm apart to 2 mm deep. In half of the worlds they are nearly aligned."""
    builder = sf.Builder(gravity=(0, 0, 0))
    for name, kind in zip("ab", kinds, strict=True):
        add_part(builder, name, kind, stiffness=2e3, dissipation=1.0, friction=0.6)
    sim = sf.Simulator(with_every_family(builder), 0.002, "float64", tolerance=1e-12)

    is_aligned = np.arange(worlds)[:, None] % 2 == 0
    twist = np.where(is_aligned, 10 ** rng.uniform(-3, -1, (worlds, 1)), 3)
    first = Rotation.random(worlds, rng=rng)
    second = first * Rotation.from_rotvec(twist * rng.normal(size=(worlds, 3)))
    away = 5 * is_aligned * np.eye(3)[rng.integers(0, 3, worlds)] + rng.normal(size=(worlds, 3))
    away = first.apply(unit(away))
    turns = [each.as_quat(scalar_first=True) for each in (first, second)]
    q = np.c_[np.zeros((worlds, 3)), turns[0], 0.07 * away, turns[1]]

    depth = 10 ** rng.uniform(-5, -2.7, (worlds, 1)) * rng.choice([-0.1, 1, 1], (worlds, 1))
    for _ in range(5):
        contacts = sim.contacts(sim.state(q=q), margin=0.2)
        rows = nearest(contacts, worlds)
        slant = np.maximum(np.vecdot(away, contacts.normal[rows]), 0.3)[:, None]
        q[:, 7:10] -= (contacts.distance[rows, None] + depth) * away / slant
    q[:, 7:10] += rng.normal(size=(worlds, 3)) * depth / 5
    v = 0.05 * rng.normal(size=(worlds, 12)) / LEVER
    v[:, 6:9] -= 0.15 * contacts.normal[rows]
    # Those poses are where the forces are taken, half a step after the start.
    poses, back = q.reshape(-1, 7), -sim.dt / 2 * v.reshape(-1, 6)
    turned = Rotation.from_quat(poses[:, 3:], scalar_first=True) * Rotation.from_rotvec(back[:, 3:])
    start = np.c_[poses[:, :3] + back[:, :3], turned.as_quat(scalar_first=True)]
    return sim, start.reshape(q.shape), v


def assert_right(sim, q, v, steps, rng):
    seed = rng.normal(size=v.shape) * LEVER[: sim.model.nv]
    given = {"q": q, "shape_size": np.repeat(sim.model.shape_size[None], len(q), axis=0)}
    scales = {"q": np.resize([0.02] * 3 + [1] * 4, sim.model.nq), "shape_size": given["shape_size"]}

    def run(method, q, **params):
        return method(sim.state(q=q, v=v), np.zeros((steps, 0)), params=params)

    path, tape = run(sim.record, **given)
    grads = tape.backward(final={"v": seed})
    assert not grads.status.any()
    for name, gradient in {"q": grads.q, **grads.params}.items():
        direction = scales[name] * rng.normal(size=gradient.shape)

        def rise(nudge, name=name, direction=direction):
            final = run(sim.rollout, **given | {name: given[name] + nudge * direction}).final
            return np.vecdot(final.v - path.final.v, seed)

        errors, _ = compare((gradient * direction).reshape(len(q), -1).sum(axis=1), rise)
        assert np.isfinite(errors).mean() > 0.7, f"too few steady differences by {name}"
        assert np.nanmax(errors) < ALLOWED, f"by {name}, in world {np.nanargmax(errors)}"
    return path


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
@pytest.mark.slow
def test_every_pair(kinds):
    rng = np.random.default_rng(0)
    assert_right(*meetings(kinds, 96, rng), 1, rng)


@pytest.mark.parametrize("kinds", [(a, b) for a in ("capsule", "ball", "wheel") for b in HULLS])
def test_rounding_does_not_decide_the_force(kinds):
    rng = np.random.default_rng(1)
    sim, q, v = meetings(kinds, 256, rng)
    one, other = (
        sim.step(sim.state(q=q + 1e-14 * rng.normal(size=q.shape), v=v)).v for _ in range(2)
    )
    assert np.abs((one - other) * LEVER).max() < 1e-7


def test_a_fingertip_thrown_at_a_box_from_every_side():
    builder, rng = sf.Builder(gravity=(0, 0, 0)), np.random.default_rng(0)
    add_part(builder, "block", "box", body="world")
    add_part(builder, "tip", "fingertip")
    sim = sf.Simulator(with_every_family(builder), dtype="float64")
    away = unit(rng.normal(size=(256, 3)))
    q = np.c_[0.04 * away, Rotation.random(256, rng=rng).as_quat(scalar_first=True)]
    v = np.c_[-0.5 * away, np.zeros((256, 3))]
    path = assert_right(sim, q, v, 12, rng)
    assert np.linalg.norm(path.final.v - v, axis=1).min() > 0.1  # each has struck it


@pytest.mark.slow
def test_fingers_that_press_on_each_other_pass_the_gradient_check():
    builder = sf.Builder(self_collision=True)
    for name, side in (("left", -1), ("right", 1)):
        parent, position = "world", (0.02 * side, 0, 0)
        for k, axis in enumerate([(1, 0, 0), (0, 1, 0), (0, 1, 0)]):
            link = {"mass": 0.03, "com": (0, 0, 0.015), "inertia": (1e-5, 1e-5, 4e-6)}
            parent = builder.add_body(f"{name}{k}", parent, position=position, **link)
            builder.add_joint(parent, "revolute", axis=axis, limits=(-1, 1), damping=0.03)
            builder.add_actuator(parent, "position", kp=3.0, kd=0.01)
            position = 0, 0, 0.03
        builder.add_shape(parent, "hull", vertices=HULLS["ball"], position=position)
    sim = sf.Simulator(builder.build(), dtype="float64")
    inward = np.array([0, 0.4, 0.3, 0, -0.4, -0.3])
    ctrls = np.tile(inward + np.random.default_rng(0).uniform(-0.1, 0.1, (16, 6)), (15, 1, 1))
    forces = sim.rollout(sim.state(16), ctrls, 4, outputs=["contact_force"]).contact_force
    assert np.abs(forces).max(axis=(0, 2, 3)).min() > 1
    assert sf.check_gradients(sim, sim.state(16), ctrls, 4).ok
