"""Flush boxes against one large box. Each scene is a place in one model, so all share kernels."""

import functools
import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from shapes import add_loose
from surefoot.physics.collision.flush import flush_faces
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout

MATERIAL = {"friction": 0.05, "stiffness": 1e5}
R = 0.05
_PRISM = [(R * np.cos(a), R * np.sin(a), z) for a in np.arange(5) * 1.2566 for z in (-R, R)]
KINDS = {
    "box": {"size": (0.07, 0.06, R)},
    "sphere": {"size": R},
    "capsule": {"size": (R, 0.08)},
    "cylinder": {"size": (R, R)},
    "hull": {"vertices": _PRISM},
}
_QUARTERS = list(itertools.product((-1, 1), repeat=2))
# Each box is (x, y, top, half x, half y, yaw). The seams cross at the origin.
FLOORS = {
    "whole": [(0, 0, 0, 1, 1, 0)],
    "abutting": [(x / 2, y / 2, 0, 0.5, 0.5, np.pi / 2 * (x > y)) for x, y in _QUARTERS],
    "gap": [(x / 2, y / 2, 0, 0.4999, 0.4999, 0) for x, y in _QUARTERS],
    "overlapping": [(x / 2, y / 2, 0, 0.52, 0.52, 0) for x, y in _QUARTERS],
    "turned": [(-0.45, 0, 0, 0.55, 1, 0), (0.3, 0, 0, 0.5, 0.5, np.pi / 4)],
    "small": [(x * 0.08, y * 0.08, 0, 0.04, 0.04, 0) for x in range(-2, 3) for y in range(-2, 3)],
    "step": [(-0.5, 0, 0, 0.5, 1, 0), (0.5, 0, 1e-3, 0.5, 1, 0)],
    "wall": [(0, 0, 0, 1, 1, 0), (0.5, 0, 0.15, 0.5, 1, 0)],
    "gutter": [(0, y, top, 1, 0.5, 0) for y, top in ((0, 0), (0.56, 0.15))],
    "gutters": [(x, y, top, 0.5, 0.5, 0) for y, top in ((0, 0), (0.56, 0.15)) for x in (-0.5, 0.5)],
    "ghost": [(-0.5, 0, 0, 0.5, 1, 0), (0.5, 0, 0, 0.5, 1, 0)],
}
PLACE = {
    name: np.array([3.0 * (k % 3 - 1), 3.0 * (k // 3 - 1), 0]) for k, name in enumerate(FLOORS)
}
TILED = ["abutting", "gap", "overlapping", "turned"]
LYING, UPRIGHT = Rotation.from_euler("x", np.pi / 2), Rotation.identity()
POSES = [(kind, UPRIGHT) for kind in KINDS if kind != "capsule"]
POSES += [("capsule", LYING), ("cylinder", LYING)]


def quaternion(turn):
    return turn.as_quat(scalar_first=True)


def add_floors(builder, turn=UPRIGHT, moving=False):
    free = {"mass": 1e5, "gravity_compensation": 1.0} if moving else {}
    builder.add_body("floors", rotation=quaternion(turn), **free)
    if moving:
        builder.add_joint("floors", "free")
    for name, boxes in FLOORS.items():
        for k, (x, y, top, *half, yaw) in enumerate(boxes):
            body = builder.add_body(f"{name}{k}", parent="floors", position=PLACE[name], **free)
            builder.add_shape(
                body,
                "box",
                (*half, 0.1),
                position=(x, y, top - 0.1),
                rotation=quaternion(Rotation.from_euler("z", yaw)),
                **MATERIAL,
                **({"group": 2, "mask": 2} if (name, k) == ("ghost", 0) else {}),
            )
    for other in ("cylinder", "hull", "sphere"):  # so that every scene has the same families
        builder.add_shape("floors", other, position=(0, 0, -5), **KINDS[other])


@functools.cache
def scene(kind, tilt=0.0, moving=False):
    """All the floors, turned about x with gravity, and one loose shape, whose q comes first."""
    turn = Rotation.from_euler("x", tilt)
    builder = sf.Builder(gravity=turn.apply([0, 0, -9.81]))
    add_loose(builder, kind, **KINDS[kind], **MATERIAL)
    add_floors(builder, turn, moving)
    return builder.build()


def launch(pose, speed, heading, aside, steps, rolls=False, sunk=5e-5):
    """The q and v of a shape that passes the origin about halfway through its run."""
    yaw = Rotation.from_euler("z", heading)
    start = yaw.apply([-0.47 * steps * 0.005 * speed, aside, R - sunk])
    spin = pose.inv().apply([0, rolls * speed / R, 0])
    return np.r_[start, quaternion(yaw * pose), yaw.apply([speed, 0, 0]), spin]


def run(model, floor, starts, steps, tilt=0.0, params=None):
    """Positions and velocities at each step, in the floor's own frame."""
    starts, turn = np.atleast_2d(starts), Rotation.from_euler("x", tilt)
    q, v = np.tile(model.default_q, (len(starts), 1)), np.zeros((len(starts), model.nv))
    q[:, :3] = turn.apply(starts[:, :3] + PLACE[floor])
    q[:, 3:7] = quaternion(turn * Rotation.from_quat(starts[:, 3:7], scalar_first=True))
    v[:, :3], v[:, 3:6] = turn.apply(starts[:, 7:10]), starts[:, 10:]
    sim = sf.Simulator(model, dt=0.005)
    state, path = sim.state(q=q, v=v), []
    for _ in range(steps):
        state = sim.step(state, params=params)
        assert not state.status.any()
        place, speed = (turn.inv().apply(np.array(x[:, :3], float)) for x in (state.q, state.v))
        path.append(np.c_[place - PLACE[floor], speed, state.v[:, 3:6]])
    return np.array(path)


def assert_same_motion(found, expected, speed=1e-3):
    """Two tiles both hold a point within microns of their border, and lift it a little."""
    tolerance = np.r_[[speed / 5] * 3, speed, speed, 0.02, [speed / R] * 3]
    worst = np.abs(found - expected).max(axis=0)
    assert (worst < tolerance).all(), f"worlds and columns {np.argwhere(worst >= tolerance)}"


def crossings(pose, steps, speeds=(0.05, 0.3, 1.0, 5.0)):
    ways = [(0, 0.2), (0, 0), (0.5, 0.15), (np.pi / 4, 0), (np.pi, 0.03)]
    cases = itertools.product(speeds, ways, (False, True) if pose is LYING else (False,))
    return np.array([launch(pose, speed, *way, steps, rolls) for speed, way, rolls in cases])


@pytest.mark.parametrize(
    ("kind", "pose"), POSES, ids=[f"{k}{'-lying' * (p is LYING)}" for k, p in POSES]
)
@pytest.mark.parametrize(
    ("tilt", "moving"), [(0, False), (np.pi / 2, False), (0.7, True)], ids=["floor", "wall", "deck"]
)
def test_a_shape_crosses_seams_as_it_does_one_box(kind, pose, tilt, moving):
    model, starts = scene(kind, tilt, moving), crossings(pose, 40)
    # A shape's front, too, crosses at a walking pace.
    starts = np.r_[starts, starts[:5] - 0.07 * np.eye(13)[0]]
    expected = run(model, "whole", starts, 40, tilt)
    for floor in TILED:
        assert_same_motion(run(model, floor, starts, 40, tilt), expected)


@pytest.mark.parametrize("kind", ["box", "sphere"])
def test_tiles_smaller_than_the_shape(kind):
    starts = crossings(UPRIGHT, 10, speeds=(0.3, 3.0))[[1, 3, 4, 6, 8, 9]]
    assert_same_motion(*(run(scene(kind), floor, starts, 10) for floor in ("small", "whole")))


@pytest.mark.parametrize("kind", KINDS)
def test_a_shape_rests_spins_and_lands_on_a_seam(kind):
    pose = LYING if kind == "capsule" else UPRIGHT
    starts = np.tile(launch(pose, 0, 0.3, 0, 0), (4, 1))
    starts[1, 10:] = pose.inv().apply([0, 0, 3])
    starts[2:, [0, 2, 7, 9]] = [-0.09, 0.08, 2, -2], [-0.04, 0.08, 2, -2]
    expected = run(scene(kind), "whole", starts, 20)
    for floor in ("abutting", "overlapping"):
        assert_same_motion(run(scene(kind), floor, starts, 20), expected, 2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_contacts_are_those_of_one_box_in_any_pose(kind):
    """From 3 mm deep, as after a fall, to 3 mm above."""
    rng, sim, count = np.random.default_rng(0), sf.Simulator(scene(kind)), 200
    turns = Rotation.random(count, rng=rng)
    q = np.c_[rng.uniform(-0.08, 0.08, (count, 2)), np.full(count, 0.12), quaternion(turns)]

    def distances(floor, margin):
        contacts = sim.contacts(sim.state(q=q + np.r_[PLACE[floor], 0, 0, 0, 0]), margin=margin)
        least = np.full(count, np.inf)
        np.minimum.at(least, contacts.world, contacts.distance)
        return least, np.abs(contacts.normal[:, :2]).max()

    q[:, 2] += rng.uniform(-3e-3, 3e-3, count) - distances("whole", 0.2)[0]
    for floor in TILED:
        least, lean = distances(floor, 0.02)
        np.testing.assert_allclose(least, distances("whole", 0.02)[0], atol=2e-5, err_msg=floor)
        assert lean < 1e-5, floor


def test_a_sled_of_flush_boxes_crosses_seams():
    builder, starts = sf.Builder(), crossings(UPRIGHT, 40)
    builder.add_joint(builder.add_body("sled", mass=1.0), "free")
    for x in (-0.035, 0.035):
        builder.add_shape("sled", "box", (0.035, 0.06, R), position=(x, 0, 0), **MATERIAL)
    add_floors(builder)
    model = builder.build()
    for floor in TILED:
        assert_same_motion(run(model, floor, starts, 40), run(model, "whole", starts, 40))


@pytest.mark.parametrize("kind", ["box", "sphere"])
def test_outer_edges_stay(kind):
    """It tips off the edge, at a seam or beside one, unless its middle is over the floor."""
    starts = np.tile(launch(UPRIGHT, 0, 0, 0, 0), (5, 1))
    starts[:, :2] = (0.3, 1.01), (0.02, 1.01), (0.3, 0.9995), (0.3, 1.0005), (-0.1, 1.02)
    starts[4, 7] = 1.0 if kind == "sphere" else 0.0  # along the edge, and over a seam
    found, expected = (run(scene(kind), floor, starts, 30) for floor in ("abutting", "whole"))
    assert expected[-1, 0, 2] < R - 2e-3
    assert_same_motion(found, expected, 0.01)


@pytest.mark.parametrize("floor", ["step", "wall"])
def test_a_step_and_a_wall_stop_a_box(floor):
    """Their ends are flush with the floor's, and the second box hangs over those."""
    starts = np.tile(launch(UPRIGHT, 0.3, 0, 0, 0), (2, 1))
    starts[:, :2] = (-0.08, 0), (-0.08, 0.97)
    path = run(scene("box"), floor, starts, 40)
    assert np.abs(path[-1, :, :3] - [(-0.07, 0, R), (-0.07, 0.97, R)]).max() < 5e-3
    assert path[:, :, 0].max() < -0.068


@pytest.mark.parametrize("kind", ["box", "sphere", "cylinder"])
def test_a_shape_slides_along_a_tiled_wall_on_a_tiled_floor(kind):
    aside = 0.0 if kind == "box" else 0.01
    starts = [launch(UPRIGHT, speed, 0, aside, 40) for speed in (0.3, 1.0, 5.0)]
    params = {"gravity": [0, 5, -8]}
    found, expected = (
        run(scene(kind), x, starts, 40, params=params) for x in ("gutters", "gutter")
    )
    assert expected[:, :, 1].max() < aside + 1e-3
    assert_same_motion(found, expected)


def test_a_tile_that_params_raise_is_a_step():
    model = scene("box")
    offset = model.shape_offset.copy()
    offset[
        np.isin(model.shape_body, [model.body_names.index(f"abutting{k}") for k in (2, 3)]), 2
    ] += 1e-3
    start = launch(UPRIGHT, 0.3, 0, 0.2, 0) - 0.08 * np.eye(13)[0]
    assert run(model, "abutting", start, 40)[-1, 0, 0] > -0.04
    assert (
        run(model, "abutting", start, 40, params={"shape_offset": offset})[:, 0, 0].max() < -0.068
    )


def test_a_tile_that_cannot_be_touched_hides_no_edge():
    model = scene("sphere")
    sim = sf.Simulator(model)
    contacts = sim.contacts(sim.state(q=[*(PLACE["ghost"] + [-0.03, 0, 0.0399]), 1, 0, 0, 0]))
    np.testing.assert_allclose(np.abs(contacts.normal), [[0.6, 0, 0.8]], atol=0.01)


@pytest.mark.parametrize(("kind", "pose"), POSES[:2] + POSES[3:])
def test_gradients(kind, pose):
    starts = np.array([launch(pose, 1.0, a, y, 3) for a, y in ((0.1, 0.2), (0.6, 0.01), (2, 0.02))])
    starts[:, :3] += PLACE["abutting"]
    starts[:, 10:] += [0.1, -0.05, 0.3]
    model, rng = scene(kind), np.random.default_rng(0)
    sim, seed = sf.Simulator(model, dt=0.005, dtype="float64"), rng.normal(size=(3, 6))
    given = {"q": starts[:, :7], "v": starts[:, 7:]}
    for name in ("shape_size", "shape_offset", "shape_orientation"):
        given[name] = np.repeat(getattr(model, name)[None], 3, axis=0)

    def record(q, v, **params):
        return sim.record(sim.state(q=q, v=v), np.zeros((3, 0)), params=params)

    grads = record(**given)[1].backward(final={"v": seed})
    for name, gradient in ({"q": grads.q, "v": grads.v} | dict(grads.params)).items():
        if name in given:
            nudge = 1e-8 * rng.normal(size=given[name].shape)
            more, less = (record(**given | {name: given[name] + x})[0] for x in (nudge, -nudge))
            terms = (gradient * nudge).reshape(3, -1)
            miss = terms.sum(axis=1) - np.vecdot(more.final.v - less.final.v, seed) / 2
            assert (np.abs(miss) < 1e-3 * np.linalg.norm(terms, axis=1)).all(), name


def test_bits_do_not_depend_on_the_batch():
    starts = crossings(UPRIGHT, 10)
    together = run(scene("hull"), "abutting", starts, 10)
    for k in (3, 11, 18):
        assert np.array_equal(run(scene("hull"), "abutting", starts[k], 10)[:, 0], together[:, k])


def tiled(places):
    builder = sf.Builder()
    for place in places:
        builder.add_shape("world", "box", (0.5, 0.5, 0.1), position=place)
    add_loose(builder, "box")
    return Layout(builder.build())


def test_only_flush_boxes_are_listed():
    assert not Features.of(tiled([(0, 0, 0), (1, 0.1, 1e-3), (-1.002, 0, 0)])).has_seams
    n = 30
    found = flush_faces(tiled([(x, y, 0) for x in range(n) for y in range(n)]))
    # Top faces meet along sides and at corners, and each pair is listed both ways.
    assert (found[:, 1] == 4).sum() == 2 * (2 * n * (n - 1) + 2 * (n - 1) ** 2)
