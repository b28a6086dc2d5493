import copy
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from surefoot.model.analysis.shapes import depths_in

BUMPS = sf.terrain.rough(0.08, width=0.3, seed=1, size=(3, 2)) + sf.terrain.slope(0.2, size=(3, 2))


def test_a_slope_is_a_plane_through_the_origin():
    terrain = sf.terrain.slope(0.3, heading=2.0, size=(4, 3), cell=0.5)
    assert terrain.heights.shape == (9, 7) and terrain.size.tolist() == [4, 3]
    x, y = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 100))
    plane = np.tan(0.3) * (np.cos(2.0) * x + np.sin(2.0) * y)
    np.testing.assert_allclose(terrain.height(x, y), plane, atol=1e-14)
    assert terrain.height(9, -9) == pytest.approx(terrain.height(2, -1.5))


@pytest.mark.parametrize(
    ("width", "cell", "size"), [(0.5, 0.05, 20), (0.3, 0.1, 6), (0.2, 0.1, 2.1)]
)
def test_steps_have_equal_treads_and_risers_of_one_cell(width, cell, size):
    terrain = sf.terrain.steps(0.07, width=width, size=size, cell=cell)
    rises = np.diff(terrain.heights, axis=0)
    risers = np.flatnonzero(rises[:, 0])
    assert set(np.diff(risers)) == {round(width / cell)}
    np.testing.assert_allclose(rises[risers], 0.07)
    treads = np.arange(-4, 5)
    np.testing.assert_allclose(
        terrain.height(treads * width - cell / 2, 0.4), 0.07 * treads, atol=1e-12
    )


def test_rough_ground_eases_between_seeded_levels():
    terrain = sf.terrain.rough(0.05, width=0.4, seed=3, size=8, cell=0.1)
    levels = np.random.default_rng(3).uniform(-0.05, 0.05, (22, 22))[:-1, :-1]
    np.testing.assert_allclose(terrain.heights[::4, ::4], levels, atol=1e-12)
    quarter = levels[:-1] + 5 / 32 * np.diff(levels, axis=0)  # 3 t² − 2 t³
    np.testing.assert_allclose(terrain.heights[1::4, ::4], quarter, atol=1e-12)
    assert terrain == sf.terrain.rough(0.05, seed=3, size=8) != sf.terrain.rough(0.05, size=8)


def test_a_sum_is_exact_between_the_nodes_too():
    coarse, fine = sf.terrain.rough(size=6, cell=0.3), sf.terrain.steps(size=6)
    x, y = np.random.default_rng(0).uniform(-3, 3, (2, 500))
    both = coarse.height(x, y) + fine.height(x, y)
    np.testing.assert_allclose((coarse + fine).height(x, y), both, atol=1e-13)
    assert coarse + fine == fine + coarse


def test_a_terrain_never_changes():
    heights = np.eye(3)
    terrain = sf.Terrain(heights, 0.5)
    heights[0, 0] = 7
    for each in (terrain, copy.deepcopy(terrain), pickle.loads(pickle.dumps(terrain))):
        assert {each} == {sf.Terrain(np.eye(3), 0.5)}
        with pytest.raises(ValueError, match="WRITEABLE"):
            each.heights.flags.writeable = True
        with pytest.raises(AttributeError):
            each.cell = 1


def test_height_is_that_of_the_simulators_triangles():
    builder, shift = sf.Builder(), np.array([5, -2, 0.7])
    builder.add_terrain(BUMPS, position=shift, friction=0.3)
    builder.add_particle("probe", shift + 1, radius=0)
    sim = sf.Simulator(builder.build(), dtype="float64", threads=1)
    assert sim.model.shape_friction[0] == 0.3
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    found = sim.contacts(sim.state(200, q=shift + np.c_[x, y, BUMPS.height(x, y) - 1e-3]))
    first = np.unique(found.world, return_index=True)[1]
    assert len(first) == 200
    errors = np.abs(found.distance[first] / found.normal[first, 2] + 1e-3)
    # Within a thousandth of a cell of an edge, the simulator may take the triangle beyond it.
    assert np.quantile(errors, 0.98) < 1e-12 and errors.max() < 1e-4


def one_shape(terrain, kind, size, position, rotation=(1, 0, 0, 0), **more):
    builder = sf.Builder()
    builder.add_terrain(terrain)
    builder.add_joint(builder.add_body("it", position=position, rotation=rotation), "free")
    builder.add_shape("it", kind, size, **more)
    return builder.build()


SHAPES = [
    ("sphere", 0.2, {}),
    ("capsule", (0.05, 0.2), {}),
    ("cylinder", (0.15, 0.1), {}),
    ("ellipsoid", (0.1, 0.2, 0.15), {}),
    ("box", (0.3, 0.2, 0.1), {}),
    ("hull", (), {"vertices": np.random.default_rng(0).normal(0, 0.1, (12, 3))}),
]


@pytest.mark.parametrize(("kind", "size", "more"), SHAPES)
def test_the_depth_in_a_slope_is_that_in_its_plane(kind, size, more):
    turn = Rotation.from_rotvec([0.4, -0.7, 0.2])
    given = kind, size, (0.13, 0.31, 0), turn.as_quat(scalar_first=True)
    model = one_shape(sf.terrain.slope(0.3, size=2), *given, **more)
    builder = sf.Builder()
    builder.add_shape("world", "plane", rotation=(np.cos(0.15), 0, -np.sin(0.15), 0))
    builder.add_joint(builder.add_body("it", position=given[2], rotation=given[3]), "free")
    builder.add_shape("it", kind, size, **more)
    in_plane = depths_in(builder.build(), 0)[1]
    assert depths_in(model, 0)[1] == pytest.approx(in_plane / np.cos(0.3), abs=1e-6)


def test_a_peak_or_a_ridge_inside_a_shape_is_reported():
    heights = np.zeros((11, 11))
    heights[5, 5] = 0.3
    peak = sf.Terrain(heights, 0.1)
    (entry,) = one_shape(peak, "box", (0.3, 0.3, 0.1), (0.03, 0.02, 0.25)).report
    assert str(entry) == "assumed: body 'it': its tree starts 0.15 m inside a height field"
    assert not one_shape(peak, "box", (0.3, 0.3, 0.1), (0, 0, 0.4)).report
    assert not one_shape(peak, "sphere", 0.1, (0.7, 0, -1)).report  # beyond the border
    heights[5] = 0.3
    ball = one_shape(sf.Terrain(heights, 0.1), "sphere", 0.05, (0.03, 0.05, 0.3))
    assert depths_in(ball, 0)[1] == pytest.approx(0.04, abs=1e-6)


def test_a_floating_robot_is_raised_until_it_touches_wherever_it_is_put():
    builder = sf.Builder()
    options = {"floating": True, "ground": BUMPS, "friction": 0.5}
    builder.add_file("quadruped", **options)
    builder.add_file(
        "quadruped", position=(1, 0.3, 0.25), rotation=(2, 0, 0, 1), prefix="b", **options
    )
    both, alone = builder.build(), sf.load("quadruped", **options)
    assert both.shape_types.count("heightfield") == 1 and both.shape_friction[0] == 0.5
    assert not any("inside" in entry.message for entry in both.report)
    assert any("to stand on the ground" in entry.message for entry in alone.report)
    np.testing.assert_array_equal(both.default_q[:19], alone.default_q)
    np.testing.assert_allclose(both.default_q[19:21], [1, 0.3])

    sim = sf.Simulator(alone, dtype="float64", threads=1)
    q = both.default_q.reshape(2, 19) - [[0], [0.25]] * np.eye(19)[2]
    found = sim.contacts(sim.state(2, q=q), margin=0.01)
    least = [found.distance[found.world == world].min() for world in range(2)]
    np.testing.assert_allclose(least, 0, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sf.Terrain([1, 2], 1), "at least 2 × 2"),
        (lambda: sf.Terrain([[0, 1], [2, np.nan]], 1), "heights must be finite"),
        (lambda: sf.Terrain(np.eye(2), 0), "cell must be positive"),
        (lambda: sf.terrain.slope(10), "angle is in rad"),
        (lambda: sf.terrain.slope(size=1, cell=0.3), "size must be a whole number of cells"),
        (lambda: sf.terrain.slope(size=(1, -1)), "size must be positive"),
        (lambda: sf.terrain.slope(size=1e4), "at most 16,000,000"),
        (lambda: sf.terrain.steps(width=0.05), "at least 2 cells"),
        (lambda: sf.terrain.steps(width=0.33), "width must be a whole number of cells"),
        (lambda: sf.terrain.rough(-1), "height must not be negative"),
        (lambda: sf.terrain.rough(width=0.01), "at least a cell"),
        (lambda: sf.terrain.rough(seed=0.5), "seed must be a whole number"),
        (lambda: BUMPS + sf.terrain.slope(), "only terrains of one size"),
        (lambda: BUMPS + sf.terrain.slope(size=(3, 2), cell=0.25), "whole number of cells of 0.1"),
        (lambda: BUMPS.height(np.nan, 0), "must be finite"),
        (lambda: BUMPS.height([0, 0], [0, 0, 0]), "do not broadcast"),
        (lambda: sf.Builder().add_terrain(np.eye(2)), "must be a Terrain, not ndarray"),
        (lambda: sf.load("quadruped", ground="rough"), "or a Terrain, not 'rough'"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(sf.ArgumentError, match=message):
        make()
