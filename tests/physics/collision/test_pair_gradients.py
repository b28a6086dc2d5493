"""Gradients through contact between shapes, against central differences."""

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from shapes import (
    PAIRS,
    SHAPES,
    add_loose,
    nearest,
    pile,
    random_turns,
    two_bodies,
    with_every_family,
)

SOFT = {"stiffness": 4e3, "dissipation": 1.0, "friction": 0.6}
PARAMETERS = [
    "shape_size",
    "shape_offset",
    "shape_orientation",
    "shape_friction",
    "shape_stiffness",
    "body_mass",
]


def errors(model, q, v, steps=3, dtype="float64"):
    """For each input and world, the relative error of the slope along one random direction."""
    sim, rng, worlds = sf.Simulator(model, dtype="float64"), np.random.default_rng(0), len(q)
    given = {"q": q, "v": np.broadcast_to(v, (worlds, model.nv))}
    given |= {n: np.repeat(getattr(model, n)[None], worlds, axis=0) for n in PARAMETERS}
    seeds = {"q": rng.normal(size=q.shape), "v": rng.normal(size=(worlds, model.nv))}

    def record(sim, q, v, **params):
        return sim.record(sim.state(q=q, v=v), np.zeros((steps, model.nu)), params=params)

    def loss(changed):
        final = record(sim, **given | changed)[0].final
        return np.vecdot(final.q, seeds["q"]) + np.vecdot(final.v, seeds["v"])

    grads = record(sf.Simulator(model, dtype=dtype), **given)[1].backward(final=seeds)
    assert not grads.status.any()
    found = {}
    for name, gradient in ({"q": grads.q, "v": grads.v} | dict(grads.params)).items():
        scale = given[name] if name in ("shape_size", "shape_stiffness", "body_mass") else 1
        direction, misses = scale * rng.normal(size=given[name].shape), []
        terms = (gradient * direction).reshape(worlds, -1)
        for step in (1e-6, 1e-7, 1e-8):  # the long ones may cross a kink, and the short is noisy
            more, less = (loss({name: given[name] + s * direction}) for s in (step, -step))
            misses.append(np.abs(terms.sum(axis=1) - (more - less) / (2 * step)))
        found[name] = np.min(misses, axis=0) / (np.linalg.norm(terms, axis=1) + 1e-3)
    return found


def assert_right(found, tolerance=1e-3):
    worst = {name: f"{each.max():.2g} in world {each.argmax()}" for name, each in found.items()}
    assert max(each.max() for each in found.values()) < tolerance, str(worst)


def pressed(model, q, moved, depth=1e-3):
    """With the body at q[moved:] moved along the normal until it is so deep in the other."""
    sim, q = sf.Simulator(model, dtype="float64"), q.copy()
    for _ in range(4):
        contacts = sim.contacts(sim.state(q=q), margin=0.2)
        rows = nearest(contacts, len(q))
        q[:, moved : moved + 3] -= (contacts.distance[rows, None] + depth) * contacts.normal[rows]
    # That tends to end where two normals are equally good, and the force jumps.
    q[:, moved : moved + 3] += np.random.default_rng(0).uniform(-depth, depth, (len(q), 3)) / 3
    return q


def random_touches(model, rng, count=16):
    away = rng.normal(size=(count, 3))
    away *= 0.24 / np.linalg.norm(away, axis=1, keepdims=True)
    return pressed(
        model,
        np.c_[np.zeros((count, 3)), random_turns(rng, count), away, random_turns(rng, count)],
        7,
    )


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
@pytest.mark.slow
def test_every_pair(kinds):
    model, rng = two_bodies(kinds, **SOFT), np.random.default_rng(0)
    q, v = random_touches(model, rng), 0.1 * rng.normal(size=(16, 12))
    assert_right(errors(model, q, v))
    assert max(np.median(each) for each in errors(model, q, v, dtype="float32").values()) < 0.01


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_recording_changes_no_bit(kinds):
    model = two_bodies(kinds).replace(gravity=(0, 0, -9.81))
    sim, q = sf.Simulator(model), random_touches(model, np.random.default_rng(0))
    state, ctrls = sim.state(q=q, v=np.c_[q[:, 7:10], np.zeros((16, 9))] * 10), np.zeros((30, 0))
    assert_same_bits(sim.rollout(state, ctrls).q, sim.record(state, ctrls)[0].q)


@pytest.mark.parametrize("kind", ["box", "cylinder", "capsule", "hull"])
@pytest.mark.parametrize("pose", ["level", "overhanging", "twisted on an equal"])
def test_faces_at_rest(kind, pose):
    builder, corners = sf.Builder(), np.indices((2, 2, 2)).reshape(3, -1).T * 0.1 - 0.05
    half = 0.05 if pose == "twisted on an equal" else 0.2
    add_loose(builder, "box", size=(half, half, 0.05), **SOFT)
    shape = {"box": {"size": [0.05] * 3}, "hull": {"vertices": corners}}.get(
        kind, {"size": (0.05, 0.05)}
    )
    turn = (1, 1, 0.3, 0.3) if kind == "capsule" else (1, 0, 0, 0.3)
    add_loose(
        builder,
        kind,
        (0.183 if pose == "overhanging" else 0.01, 0.02, 0.099),
        turn,
        **shape,
        **SOFT,
    )
    model = with_every_family(builder)
    # Between equal faces the normal has a kink where they are parallel.
    q = model.default_q + (pose != "level") * 2e-3 * np.eye(14)[11]
    assert_right(errors(model, q[None], np.r_[np.zeros(6), 0.05, 0, 0, 0, 0, 0.3]))


def test_a_sphere_hits_a_box_on_a_face_an_edge_and_a_corner_or_starts_inside():
    model = two_bodies(("box", "sphere"), **SOFT)
    outward = np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1]])
    normals = outward / np.linalg.norm(outward, axis=1, keepdims=True)
    q = np.tile(model.default_q, (5, 1))
    q[:3, 7:10], q[3, 7:10] = outward * SHAPES["box"]["size"] + 0.0912 * normals, 0.01
    v = np.c_[np.zeros((5, 6)), np.r_[-normals, np.zeros((2, 3))] + [0.1, 0, 0], np.zeros((5, 3))]
    found = errors(model, q, v, steps=8)
    assert_right({name: each[:3] for name, each in found.items()})
    assert all(np.isfinite(each).all() for each in found.values())


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_coincident_shapes_and_shapes_of_no_size_have_finite_gradients(kinds):
    model = two_bodies(kinds)
    sim, sizes = sf.Simulator(model), np.repeat(model.shape_size[None], 4, axis=0)
    sizes[1, :2], sizes[2, :2, 1:], sizes[3, :2, 0] = 0, 0, 0
    params = {"shape_size": sizes}
    path, tape = sim.record(sim.state(4), np.zeros((3, 0)), params=params)
    assert not tape.backward(q=1.0, v=1.0).status.any()
    assert np.abs(path.v[..., :3]).max() < 0.2


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("surface", ["heightfield", "plane"])
def test_every_shape_on_a_surface_that_moves(kind, surface):
    builder, rng = sf.Builder(), np.random.default_rng(0)
    builder.add_joint(builder.add_body("tray", mass=3, inertia=(0.1, 0.1, 0.1)), "free")
    field = {"size": (0.3, 0.4), "heights": rng.uniform(-0.02, 0.02, (9, 10))}
    builder.add_shape(
        "tray", surface, **(field if surface == "heightfield" else {}), group=2, mask=2, **SOFT
    )
    add_loose(builder, kind, mask=3, **SOFT)
    model = with_every_family(builder)
    q = np.tile(model.default_q, (16, 1))
    q[:, 7:] = np.c_[rng.uniform(-0.1, 0.1, (16, 2)), np.full(16, 0.15), random_turns(rng, 16)]
    assert_right(errors(model, pressed(model, q, 7), 0.1 * rng.normal(size=(16, 12))))


def test_a_pile():
    model, q = pile(worlds=4, **SOFT)
    sim = sf.Simulator(model, dtype="float64")
    state = sim.rollout(sim.state(q=q), np.zeros((60, 0))).final
    assert np.bincount(sim.contacts(state).world).min() > 4
    assert_right(errors(model, state.q, state.v, steps=10))


def test_a_robot_that_touches_itself():
    options = {"floating": True, "control": "position", "kp": 35.0, "kd": 0.5, "ground": True}
    model = sf.load("quadruped", self_collision=True, **options).replace(shape_stiffness=2e4)
    sim = sf.Simulator(model, dtype="float64")
    crossed = np.tile([0.7, 0.9, -1.8, -0.7, 0.85, -1.7], 2)
    state = sim.rollout(
        sim.state(q=model.default_q + np.eye(19)[2]), np.tile(crossed, (60, 1))
    ).final
    assert (sim.contacts(state).shapes > 0).all(axis=1).any()
    assert_right(errors(model, state.q, state.v))
