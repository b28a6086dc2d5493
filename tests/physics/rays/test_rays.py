"""Rays against closed forms and MuJoCo's `mj_ray`, and their gradients against differences."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import coast, random_q
from shapes import SHAPES, add_loose
from surefoot.compiler import Interpreter
from surefoot.formats.mjcf.export import to_mujoco

LOOKING_ALONG_X = (0.5, 0.5, -0.5, -0.5)  # with z up
APART = {"group": 0, "mask": 0}  # what touches nothing needs no code for contact


def clutter(seed, **material):
    """Two of each shape in the air, over a tilted height field on the ground."""
    builder, rng = sf.Builder(gravity=(0, 0, 0)), np.random.default_rng(seed)
    builder.add_ground(**material)
    heights, pose = (
        rng.uniform(0, 0.1, (9, 12)),
        {"position": (0, 0, 0.05), "rotation": (1, 0.01, 0, 0.2)},
    )
    builder.add_shape("world", "heightfield", (0.6, 0.5), heights=heights, **pose, **material)
    for kind in [*SHAPES] * 2:
        position = rng.uniform(-0.4, 0.4, 3) + np.array([0, 0, 0.7])
        add_loose(builder, kind, position, rng.normal(size=4), **material)
    return builder


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-4), ("float64", 1e-6)])
@pytest.mark.parametrize("seed", range(3))
def test_random_rays_meet_what_mujocos_do(seed, dtype, bound):
    model, rng = clutter(seed).build(), np.random.default_rng(seed)
    origins = rng.uniform(-0.9, 0.9, (3000, 3)) * [1, 1, 0.5] + [0, 0, 0.65]
    origins[:200] = model.default_q.reshape(-1, 7)[rng.integers(12, size=200), :3]  # from inside
    directions = rng.uniform(-0.5, 0.5, (3000, 3)) + np.array([0, 0, 0.4]) - origins
    sim, twin = sf.Simulator(model, dtype=dtype), to_mujoco(model, 0.005)
    distance, shape, normal = (each[0] for each in sim.cast_rays(sim.state(), origins, directions))
    mujoco.mj_forward(twin, data := mujoco.MjData(twin))
    geoms, normals = np.zeros((3000, 1), np.int32), np.zeros((3000, 3))
    rays = zip(origins, directions, geoms, normals, strict=True)
    theirs = np.array([mujoco.mj_ray(twin, data, o, d, None, 1, -1, g, n) for o, d, g, n in rays])
    assert set(shape) == set(range(-1, model.nshape))
    np.testing.assert_array_equal(shape, geoms[:, 0])
    np.testing.assert_allclose(distance, theirs, rtol=bound, atol=bound)
    assert np.quantile(np.abs(normal - normals).max(axis=1), 0.995) < 100 * bound


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "ellipsoid", "box"])
def test_rays_along_the_axes(kind, dtype):
    builder = sf.Builder()
    builder.add_shape("world", kind, **SHAPES[kind])
    sim, size = sf.Simulator(builder.build(), dtype=dtype), np.atleast_1d(SHAPES[kind]["size"])
    reach = size if len(size) == 3 else [size[0], size[0], size[-1] + (kind == "capsule") * size[0]]
    axes = np.r_[np.eye(3), -np.eye(3)]
    hits = sim.cast_rays(sim.state(), 100 * axes, -2 * axes)
    np.testing.assert_allclose(hits.distance[0], (100 - np.tile(reach, 2)) / 2, rtol=2e-7)
    np.testing.assert_allclose(hits.normal[0], axes, atol=1e-6)
    beside = sim.cast_rays(sim.state(), axes + 0.15 * np.roll(axes, 1, axis=1), -axes)
    assert (beside.shape == -1).all() and (beside.distance == -1).all()


def test_unsound_rays_are_named_and_no_rays_are_no_fault():
    builder = sf.Builder()
    builder.add_shape("world", "sphere", 1)
    sim = sf.Simulator(builder.build())
    with pytest.raises(sf.ArgumentError, match="origins must not be NaN"):
        sim.cast_rays(sim.state(), (np.nan, 0, 0), (0, 0, 1))
    with pytest.raises(sf.ArgumentError, match="directions must not be NaN"):
        sim.cast_rays(sim.state(), (0, 0, 0), (0, 0, np.inf))
    assert sim.cast_rays(sim.state(), (0, 0, 0), np.zeros((0, 3))).distance.shape == (1, 0)


def test_a_flat_hull_has_a_rim_and_a_line_is_never_met():
    builder = sf.Builder()
    builder.add_shape("world", "hull", vertices=np.eye(3))
    builder.add_shape("world", "hull", vertices=[(0, 0, 0), (0.5, 0.5, 0.01)])
    sim = sf.Simulator(builder.build(), dtype="float64")
    hits = sim.cast_rays(
        sim.state(),
        [(0.2, 0.3, 2), (0.2, 0.3, -2), (0.7, 0.7, 2)],
        [(0, 0, -1), (0, 0, 1), (0, 0, -1)],
    )
    assert hits.distance[0] == pytest.approx([1.5, 2.5, -1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_ray_slips_through_the_seams_of_a_height_field(dtype):
    builder, heights = sf.Builder(), np.random.default_rng(0).uniform(-0.02, 0.02, (11, 11))
    builder.add_shape("world", "heightfield", (1, 1), heights=heights)
    sim = sf.Simulator(builder.build(), dtype=dtype)
    nodes = np.c_[np.indices((9, 9)).reshape(2, -1).T / 5 - 0.8, heights[1:-1, 1:-1].ravel()]
    for back in [(0, 0, 1), (1, 0, 1), (0, -1, 1), (1, 1, 1), (1, -1, 1), (-2, -2, 1)]:
        hits = sim.cast_rays(sim.state(), nodes + back, np.negative(back))
        np.testing.assert_allclose(hits.distance[0], 1, atol=1e-5)


def room():
    """A wall at x = 2, a step of 0.2 m from x = 0.5 on, and a robot whose head is 1 m up."""
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_ground(colour=(1, 0, 0))
    builder.add_shape("world", "box", (0.1, 9, 1.5), position=(2.1, 0, 0), colour=(0, 0, 1))
    builder.add_shape("world", "box", (0.1, 0.1, 0.2), position=(0.6, 0, 0))
    head = add_loose(builder, "sphere", (0, 0, 1), **APART)
    builder.add_shape(builder.add_body("leg", head, position=(0, 0, -0.5)), "sphere", 0.05, **APART)
    builder.add_site("head", head)
    builder.add_site("eye", head, rotation=LOOKING_ALONG_X)
    builder.add_site("down", head, rotation=(0, 1, 0, 0))
    return builder


def read(builder, q=None):
    path = coast(builder.build(), 0.005, q=q, outputs=["sensors"])
    return {name: values[0, 0] for name, values in path.sensors.items()}


def test_range_finders_and_a_lidar():
    builder, azimuths = room(), np.array([-0.5, 0, 0.3, np.pi])
    builder.add_range_finder("leg", "down")
    builder.add_range_finder("sky", "head")
    builder.add_range_finder("short", "down", far=0.3)
    builder.add_lidar("ring", "head", azimuths, far=30.0)
    builder.add_lidar("fan", "head", azimuths, [0.1, -0.6], far=30.0)
    found, wall = read(builder), np.r_[2 / np.cos(azimuths[:3]), 30]
    assert [found[name].item() for name in ("leg", "sky", "short")] == pytest.approx(
        [0.45, -1, 0.3]
    )
    assert found["ring"] == pytest.approx(wall)
    np.testing.assert_allclose(
        found["fan"], [np.minimum(wall / np.cos(0.1), 30), [1 / np.sin(0.6)] * 4]
    )


def test_rays_pass_through_a_shape_that_is_not_visible():
    builder = room()
    builder.add_shape("world", "box", (0.1, 9, 1.5), position=(1, 0, 0), visible=False)
    builder.add_lidar("wall", "head", [0])
    assert read(builder)["wall"] == pytest.approx([2])


def test_a_height_scan_turns_with_the_heading_and_sees_only_what_is_static():
    builder = room()
    builder.add_height_scan("scan", "head", [0, 0.6, 2.1], [0, 0.6])
    np.testing.assert_allclose(read(builder)["scan"], [[1, 1], [0.8, 1], [-0.5, -0.5]])
    turned_right_and_pitched = np.array([np.cos(0.2), np.sin(0.2), np.sin(0.2), -np.cos(0.2)])
    found = read(builder, np.r_[0, 0, 0.9, turned_right_and_pitched])["scan"]
    np.testing.assert_allclose(found, [[0.9, 0.7], [0.9, 0.9], [0.9, 0.9]])


def test_a_cameras_three_images():
    builder = room()
    for image in ("depth", "segmentation", "colour"):
        builder.add_camera(image, "eye", image, width=8, height=6, fov=2 * np.arctan(0.75), far=5.0)
    found, down = read(builder), (np.arange(6) - 2.5) / 4
    expected = np.where(down < -0.25, 5, np.where(down < 0.5, 2, 1 / down))
    np.testing.assert_allclose(found["depth"], np.tile(expected[:, None], 8))
    assert (found["segmentation"].T == [-1, -1, 1, 1, 1, 0]).all()
    assert (found["colour"].argmax(axis=2).T == [2, 2, 2, 2, 2, 0]).all()
    assert not found["colour"][2:, :, 1].any() and 0.3 < found["colour"].max(axis=2).min() <= 1


def watched(seed=0):
    builder = clutter(seed, mask=0)
    shapes = builder.parts.shapes
    k, hull = next((k, x) for k, x in enumerate(shapes) if x.type == "hull")
    triangles = hull.geometry.vertices[hull.geometry.triangles]
    shapes[k] = replace(hull, geometry=replace(hull.geometry, mesh=triangles))
    eye = builder.add_site(
        "eye", add_loose(builder, "sphere", (-1.2, 0, 0.6), mask=0), rotation=LOOKING_ALONG_X
    )
    for image in ("depth", "colour"):
        builder.add_camera(image, eye, image, width=16, height=16, fov=1.1, far=4.0)
    builder.add_height_scan("scan", builder.add_site("belly", "sphere0"), [-0.1, 0.1], [-0.1, 0.1])
    builder.add_camera("segmentation", eye, "segmentation", width=16, height=16, fov=1.1)
    return builder.build()


PARAMETERS = ["shape_size", "shape_offset", "shape_orientation", "site_orientation"]


@pytest.mark.parametrize("name", ["q", *PARAMETERS])
def test_gradients_by_poses_and_sizes(name):
    model, rng = watched(), np.random.default_rng(0)
    sim = sf.Simulator(model, dtype="float64")
    q = model.default_q + 0.05 * (random_q(model, rng, 4) - model.default_q)
    inputs = {"q": q} | {n: np.repeat(getattr(model, n)[None], 4, axis=0) for n in PARAMETERS}
    value = inputs[name]

    def record(value):
        """Always with parameters, since a tape without any has a kernel of its own."""
        params = inputs | {name: value}
        state = sim.state(q=params.pop("q"))
        return sim.record(state, np.zeros((1, 0)), params=params, outputs=["sensors"])

    (path, tape), direction = record(value), rng.normal(size=value.shape)
    seen = path.sensors["segmentation"].astype(int)
    assert {model.shape_types[k] for k in seen[seen >= 0]} == set(model.shape_types)
    assert set(np.diff(model.shape_triangle_start)[seen[seen >= 0]] > 0) == {False, True}
    more, less = (record(value + step * direction)[0].sensors for step in (1e-8, -1e-8))
    for sensor in ("depth", "colour", "scan")[: 2 if name.startswith("site") else 3]:
        seed = rng.normal(size=more[sensor].shape)
        grads = tape.backward(sensors={sensor: seed})
        gradient = grads.q if name == "q" else grads.params[name]
        difference = np.sum(seed * (more[sensor] - less[sensor])) / 2e-8
        assert np.sum(gradient * direction) == pytest.approx(difference, rel=1e-5), sensor


def test_a_worlds_images_are_its_own_and_the_interpreters():
    model = watched(1)
    q = random_q(model, np.random.default_rng(0), 19)

    def images(q, device="cpu"):
        sim = sf.Simulator(model, device=device)
        return sim.cast_rays(
            sim.state(q=q),
            (-1, 0.1, 0.7),
            np.c_[np.ones(12), np.zeros(12), np.linspace(-1, 0.2, 12)],
        )

    for alone, together in zip(images(q[7], Interpreter()), images(q), strict=True):
        assert_same_bits(alone[0], together[7])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.add_camera("c", "eye", "infrared"), "unknown image"),
        (lambda b: b.add_camera("c", "eye", fov=60), "below π"),
        (lambda b: b.add_camera("c", "eye", width=10**5, height=10**5), "height must be at most"),
        (lambda b: b.add_camera("c", "nose"), "unknown site"),
        (lambda b: b.add_lidar("l", "eye", []), "from 1 to"),
        (lambda b: b.add_lidar("l", "eye", [np.nan]), "finite"),
        (lambda b: b.add_lidar("l", "eye", [0, 90]), "'l': azimuths must be in rad"),
        (lambda b: b.add_lidar("l", "eye", 0, [-15, 15]), "'l': elevations must be in rad"),
        (lambda b: b.add_height_scan("h", "eye", 0, 0, far=np.inf), "far"),
        (lambda b: b.add_range_finder("r", "eye", far=0), "'r': far must be positive"),
        (lambda b: b.add_shape("world", "sphere", 1, visible="no"), "True or False"),
        (lambda b: b.add_shape("world", "sphere", 1, colour=(255, 0, 0)), "from 0 to 1"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(sf.ArgumentError, match=message):
        mistake(room())
