"""Shapes on static meshes, against Coal's triangles, planes, boxes and finite differences."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from distances import coal_distance, coal_hull, coal_shape
from kernels import assert_same_bits
from shapes import SHAPES, add_loose, nearest, random_turns, with_every_family
from soups import add_soup, block, field, floor, on_soup, tube

ROUGH = field(np.random.default_rng(0).uniform(-0.04, 0.04, (9, 9)), 0.4)
LYING = [0.5**0.5, 0.5**0.5, 0, 0]  # so that a capsule or a cylinder rolls along x
DTYPES = "float64", "float32"


def run(model, q, v=None, steps=200, dtype="float64"):
    sim = sf.Simulator(model, dtype=dtype)
    return sim.rollout(sim.state(q=q, v=v), np.zeros((steps, 0)))


def beside(kind, *ground, **options):
    """The same scene with another ground."""
    builder = sf.Builder()
    builder.add_shape("world", *ground, **options)
    add_loose(builder, kind, friction=options["friction"])
    return with_every_family(builder)


def at_rest(kind, friction=1.0):
    """On a plane."""
    start = [0, 0, 0.13, *LYING]
    return run(beside(kind, "plane", friction=friction), start, steps=600).final.q[0]


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.slow
def test_distances_and_normals_from_both_sides(kind):
    rng, count, shape, home = np.random.default_rng(0), 16, coal_shape(kind), np.eye(7)[3]
    # Coal needs a volume, so each triangle gets a sliver of one.
    up = np.array([[0, 0, 1e-7]])
    solids = [coal_hull(np.r_[each, each.mean(axis=0) + 10 * up]) for each in ROUGH]

    def by_coal(pose):
        near = np.flatnonzero(np.abs(ROUGH.mean(axis=1)[:, :2] - pose[:2]).max(axis=1) < 0.25)
        return min((coal_distance(solids[k], home, shape, pose) for k in near), key=lambda x: x[0])

    sides = np.resize([1, -1], count)
    q = np.c_[rng.uniform(-0.42, 0.42, (count, 2)), 0.26 * sides, random_turns(rng, count)]
    for _ in range(4):
        q[:, 2] -= sides * (np.array([by_coal(pose)[0] for pose in q]) - 2e-3)
    distance, normal = map(np.array, zip(*map(by_coal, q), strict=True))
    for dtype in DTYPES:
        sim = sf.Simulator(on_soup(kind, ROUGH), dtype=dtype)
        contacts = sim.contacts(sim.state(q=q), margin=0.06)
        rows = nearest(contacts, count)
        tolerance = 1e-4 if kind == "cylinder" else 1e-5
        np.testing.assert_allclose(contacts.distance[rows], distance, atol=tolerance)
        np.testing.assert_allclose(contacts.normal[rows], normal, atol=0.03)


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("friction", [0.0, 0.3])
def test_a_flat_mesh_is_a_plane_however_it_is_cut(kind, friction):
    """Each shape rests, and slides or rolls, also along the seams and over their corners."""
    q = np.tile(at_rest(kind), (4, 1))
    q[:, :2], v = [(0, 0), (0, 0), (0, 0), (0.013, -0.2)], np.zeros((4, 6))
    v[:, :2] = [(0, 0), (1, 0), (0.7, 0.7), (-0.8, 0.3)]
    flat = beside(kind, "heightfield", (2, 2), heights=np.zeros((2, 2)), friction=friction)
    expected = run(flat, q, v, steps=100).q
    coarse, fine = (on_soup(kind, floor(cells), friction=friction) for cells in (1, 200))
    found = run(coarse, q, v, 100).q
    assert np.abs(found - expected)[..., 2].max() < (5e-4 if kind == "hull" else 3e-5)  # it tumbles
    assert np.abs(found - expected)[-1, 0, 2] < 1e-6
    assert np.abs(run(fine, q, v, 100).q - found).max() < 1e-7
    assert np.abs(run(fine, q, v, 100, "float32").q - found)[..., :3].max() < 5e-5


@pytest.mark.parametrize("kind", ["sphere", "box", "cylinder"])
def test_seams_without_shared_vertices_are_smooth(kind):
    """Tiles of different fineness abut and overlap, on a slope, as a file's floats round them."""
    tiles = [floor(3, 0.3), floor(7, 0.3) + np.array([0.6, 0, 0]), floor(2, 0.4) + np.eye(3)[0]]
    turn = Rotation.from_rotvec([0.3, -0.2, 0.5])
    corners = turn.apply(np.concatenate(tiles).reshape(-1, 3)).astype(np.float32)
    model = on_soup(kind, corners.reshape(-1, 3, 3), friction=0.0)
    model, rest = model.replace(gravity=turn.apply([0, 0, -9.81])), at_rest(kind)
    own = turn * Rotation.from_quat(rest[3:], scalar_first=True)
    q = np.r_[turn.apply([0, 0.02, rest[2]]), own.as_quat(scalar_first=True)]
    for dtype in DTYPES:
        path = run(model, q, np.r_[turn.apply([1, 0, 0]), 0, 0, 0], 220, dtype)
        velocity = turn.inv().apply(np.array(path.v[:, 0, :3]))
        assert np.abs(velocity - [1, 0, 0]).max() < 5e-3


@pytest.mark.parametrize("kind", SHAPES)
def test_a_shape_slides_off_a_table_as_off_a_box(kind):
    """It has sunk in a little, and must not meet the table's sides from within."""
    rest, half = at_rest(kind), np.array([0.3, 0.3, 0.02])
    q, v = np.r_[0, 0, rest[2] + half[2], rest[3:]], np.zeros((2, 6))
    v[:, :2] = (1, 0), (0.8, 0.75)
    expected = run(beside(kind, "box", half, friction=0.0), np.tile(q, (2, 1)), v, 130).q
    for cells in (1, 20):
        found = run(on_soup(kind, block(half, cells), friction=0.0), np.tile(q, (2, 1)), v, 130).q
        assert found[-1, :, 2].max() < 0
        assert np.abs(found - expected)[..., :3].max() < 1e-2  # after a fall of over 0.2 m


def test_a_box_across_a_beam_sinks_as_far_however_the_beam_is_cut():
    half, q = np.array([0.5, 0.03, 0.03]), [0, 0, 0.08, 1, 0, 0, 0]
    coarse, fine = (0.08 - run(on_soup("box", block(half, n)), q).final.q[0, 2] for n in (1, 60))
    assert coarse == pytest.approx(fine, rel=1e-3) and 5e-6 < fine < 1e-4


@pytest.mark.parametrize("kind", SHAPES)
def test_shapes_come_to_rest_in_the_corner_of_a_room(kind):
    rng, count = np.random.default_rng(0), 8
    q = np.c_[rng.uniform(-0.1, 0.1, (count, 3)), random_turns(rng, count)]
    model = on_soup(kind, block(0.3, 5)[50:], friction=0.5).replace(gravity=(-6, -5, -7))
    sim = sf.Simulator(model)
    path = sim.rollout(sim.state(q=q), np.zeros((900, 0)))
    assert not path.final.status.any() and np.abs(path.q[..., :3]).max() < 0.26
    assert sim.contacts(path.final).distance.min() > -2e-4
    assert np.abs(path.final.v[:, :3]).max() < 2e-3


def test_a_ball_drops_through_a_tube_and_rolls_round_a_pipe():
    fall = run(on_soup("sphere", tube(0.09, 0.3)), [0, 0, 0.5, 1, 0, 0, 0], steps=100)
    assert fall.final.q[0, 2] == pytest.approx(0.5 - 9.81 * 0.5**2 / 2, abs=1e-9)
    # Rolling in a circle of radius R − r has the period 2π √(7 (R − r) / 5 g).
    pipe, arm = np.roll(tube(0.5, 0.3, 1000), 2, axis=-1), 0.42
    x = run(on_soup("sphere", pipe), [0.04, 0, 0.04**2 / 2 / arm - arm, 1, 0, 0, 0], steps=400)
    x = x.q[:, 0, 0]
    assert 0.005 * (200 + x[200:].argmax()) == pytest.approx(1.539, rel=0.01)
    assert x[200:].max() == pytest.approx(0.04, rel=0.05)


SMALL = {
    "sphere": 0.01,
    "capsule": (0.005, 0.005),
    "cylinder": (0.01, 0.01),
    "ellipsoid": (0.01, 0.008, 0.006),
    "box": (0.01, 0.01, 0.001),
}


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("speed", [3, 30, 300])
def test_nothing_leaves_a_closed_mesh(kind, speed):
    """The hull is the corner of a cube, and the middle of its box is outside it."""
    import trimesh

    rng, count = np.random.default_rng(speed), 32
    ball = trimesh.creation.icosphere(3, 0.3)
    rough = (ball.vertices * rng.uniform(0.98, 1.02, (len(ball.vertices), 1)))[ball.faces]
    shape = {"size": SMALL[kind]} if kind in SMALL else {"vertices": 0.02 * np.eye(4)[:, :3]}
    q = np.c_[rng.uniform(-0.14, 0.14, (count, 3)), random_turns(rng, count)]
    v = rng.normal(size=(count, 6))
    v[:, :3] *= speed / np.linalg.norm(v[:, :3], axis=1, keepdims=True)
    for corners, norm in ((rough, 2), (block(0.3, 3), np.inf)):
        path = run(on_soup(kind, corners, shape=shape, friction=0.3), q, v, 60, "float32")
        assert not path.final.status.any()
        assert np.linalg.norm(path.q[..., :3], norm, axis=-1).max() < 0.32


def test_a_point_is_held_by_a_sheet():
    builder = sf.Builder()
    add_soup(builder, field(np.abs(np.mgrid[-2:3, -2:3][0]) / 10))
    builder.add_particle("point", (0.1, 0.1, 0.3), radius=0.0)
    assert run(with_every_family(builder), None, steps=400).q[..., 2].min() > 0


@pytest.mark.parametrize("kind", SHAPES)
def test_gradients_equal_finite_differences(kind):
    """By the state, and by both shapes' sizes and places, for shapes that are pressed in."""
    rng, count = np.random.default_rng(1), 12
    model = on_soup(kind, ROUGH, friction=0.4)
    sim = sf.Simulator(model, dtype="float64", tolerance=1e-12)
    q = np.c_[rng.uniform(-0.2, 0.2, (count, 2)), np.full(count, 0.17), random_turns(rng, count)]
    for _ in range(6):
        contacts = sim.contacts(sim.state(q=q), margin=0.2)
        q[:, 2] -= contacts.distance[nearest(contacts, count)] + 1e-4
    given = {"q": q, "v": rng.normal(size=(count, 6)) * 0.05}
    for name in ("shape_size", "shape_offset"):
        given[name] = np.tile(getattr(model, name), (count, 1, 1))
    weights, ctrls = rng.normal(size=(count, 6)), np.zeros((2, 0))

    def record(q, v, **params):
        return sim.record(sim.state(q=q, v=v), ctrls, params=params)

    grads = record(**given)[1].backward(final={"v": weights})
    for name, found in ({"q": grads.q, "v": grads.v} | grads.params).items():
        way = rng.normal(size=given[name].shape) * (given[name] != 0 if name == "shape_size" else 1)
        more, less = (record(**given | {name: given[name] + h * way})[0] for h in (1e-8, -1e-8))
        expected = np.vecdot(more.final.v - less.final.v, weights) / 2e-8
        np.testing.assert_allclose((found * way).reshape(count, -1).sum(1), expected, 1e-3, 1e-3)
        assert np.median(np.abs(expected)) > 1e-3


@pytest.mark.parametrize("kind", ["box", "ellipsoid"])
def test_a_worlds_bits_are_its_own(kind):
    rng, count = np.random.default_rng(0), 11
    q = np.c_[rng.uniform(-0.2, 0.2, (count, 2)), np.full(count, 0.2), random_turns(rng, count)]
    model = on_soup(kind, ROUGH)
    together = run(model, q, steps=100, dtype="float32").q
    for world in (0, 5, 10):
        assert_same_bits(
            run(model, q[world], steps=100, dtype="float32").q[:, 0], together[:, world]
        )


def test_rays_meet_the_nearest_triangle():
    rng, corners = np.random.default_rng(0), np.r_[ROUGH, tube(0.2, 0.3, 12, 3)]
    origins, ways = rng.uniform(-0.5, 0.5, (300, 3)), rng.normal(size=(300, 3))
    ways[:30] = 1e-9, 2.3e-9, -1
    a, b, c = corners.swapaxes(0, 1)
    systems = np.stack(np.broadcast_arrays(a - b, a - c, ways[:, None]), axis=-1) + 1e-13 * np.eye(
        3
    )
    u, v, t = np.moveaxis(np.linalg.solve(systems, (a - origins[:, None])[..., None])[..., 0], 2, 0)
    expected = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, np.inf).min(axis=1)
    sim = sf.Simulator(on_soup("sphere", corners), dtype="float64")
    hits = sim.cast_rays(sim.state(q=[0, 0, 1e4, 1, 0, 0, 0]), origins, ways)
    np.testing.assert_allclose(hits.distance[0], np.where(expected < np.inf, expected, -1), 1e-9)
    assert 50 < (hits.shape == 0).sum() < 250


@pytest.mark.parametrize("kind", SHAPES)
def test_shapes_tumble_down_stairs_of_slivers_and_never_sink_far(kind):
    rng, count = np.random.default_rng(0), 64
    halves = [np.array([0.15, 1, 0.05 * (k + 1)]) for k in range(7)]
    stairs = [block(x, 2) + np.array([0.3 * k - 0.9, 0, x[2] - 0.35]) for k, x in enumerate(halves)]
    places = np.c_[rng.uniform(-0.4, 0.4, (count, 2)), rng.uniform(0.4, 0.7, count)]
    model = on_soup(kind, np.concatenate(stairs), friction=0.8)
    path = run(model, np.c_[places, random_turns(rng, count)], steps=400, dtype="float32")
    sim = sf.Simulator(model)
    # A long side that strikes almost along an edge sinks in at first, on solid boxes too.
    deepest = 1e-2 if kind in ("capsule", "cylinder") else 2e-3
    assert sim.contacts(sim.state(q=path.q.reshape(-1, 7))).distance.min() > -deepest
