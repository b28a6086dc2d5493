"""Particles, springs, height fields and exclusions in the builder and in files."""

import copy
import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from machines import machine
from paths import STORED
from scenes import HEIGHTS, TETRAHEDRON, playground
from surefoot.model.analysis.touching import Touching
from surefoot.model.default_pose import body_poses


def test_a_particle_has_its_place_in_q():
    model = playground()
    assert model.joint_types == ("translational", "free", "translational", "revolute")
    assert (model.nq, model.nv) == (14, 13) and model.quaternion_starts.tolist() == [6]
    assert model.default_q[:3].tolist() == [0.3, 0, 1] and not model.body_offset[1].any()
    sled = body_poses(model)[3]
    assert sled.position.tolist() == [-1, 0.5, 2]
    np.testing.assert_allclose(sled.rotation, np.arange(1, 5) / 30**0.5)


def test_an_ellipsoid_is_filled_with_water():
    model, mass = playground(), 1000 * 4 / 3 * np.pi * 0.1 * 0.2 * 0.3
    assert model.body_mass[2] == pytest.approx(mass)
    expected = mass / 5 * np.diag([0.13, 0.1, 0.05])
    np.testing.assert_allclose(model.body_inertia[2], expected, atol=1e-12)


def test_heights_follow_one_another_in_units_of_their_size():
    model = playground()
    assert model.shape_grid[:3].tolist() == [[2, 3], [4, 6], [0, 0]]
    heights = model.field_heights[model.shape_height_start[1] :] * model.shape_size[1, 2]
    np.testing.assert_allclose(heights.reshape(4, 6), HEIGHTS)


def test_hull_triangles_face_outwards():
    model = playground()
    a, b, c = model.hull_vertices[model.hull_triangles.T]
    assert len(a) == 4 and (np.vecdot(np.cross(b - a, c - a), a) > 0).all()


def test_a_spring_rests_in_the_default_pose_unless_given_a_length():
    model = playground()
    assert model.spring_bodies.tolist() == [[1, 2], [0, 3]]
    np.testing.assert_allclose(model.spring_length, [0.5, 5.25**0.5])


def test_a_builder_brings_its_springs_exclusions_and_robots():
    inner, scene = sf.Builder(), sf.Builder(self_collision=True)
    inner.add_particle("a", (1, 0, 0))
    inner.add_joint(inner.add_body("b", "a", mass=1, inertia=(1, 1, 1)), "ball")
    inner.add_spring("world", "a", 5.0, anchors=[(3, 0, 0), (0, 0, 0)])
    inner.exclude("world", "b")
    scene.add_builder(inner, prefix="1/")
    scene.add_builder(inner, prefix="2/", position=(0, 0, 1), rotation=(1, 0, 0, 1))
    model = scene.build()
    assert model.body_robot.tolist() == [0, 1, 1, 2, 2]
    assert model.excluded_bodies.tolist() == [[0, 2], [0, 4]]
    assert model.spring_bodies.tolist() == [[0, 1], [0, 3]]
    np.testing.assert_allclose(model.spring_anchors[:, 0], [[3, 0, 0], [0, 3, 1]], atol=1e-12)
    np.testing.assert_allclose(model.default_q[7:10], [0, 1, 1], atol=1e-12)
    np.testing.assert_allclose(model.spring_length, 2)


def field(size=(1, 1), heights=HEIGHTS):
    return lambda builder: builder.add_shape("world", "heightfield", size, heights=heights)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: sf.Builder(self_collision=1), "self_collision must be True or False"),
        (lambda b: b.add_particle("a"), "already a"),
        (lambda b: b.add_particle("x", mass=0), "mass must be positive"),
        (lambda b: b.add_particle("x", radius=-1), "radius must not be negative"),
        (lambda b: b.add_particle("x", (1, 2)), "position must be finite"),
        (lambda b: b.add_particle("x", restitution=1.5), "restitution must not exceed 1"),
        (lambda b: b.add_particle("x", group=2**32), "group must be at most"),
        (lambda b: b.add_particle("x", mask=0.5), "mask must be a whole number"),
        (lambda b: b.add_ground(restitushun=1), "did you mean 'restitution'"),
        (lambda b: b.add_joint("b", "translational"), "child of the world"),
        (lambda b: b.add_spring("a", "a", 1), "must differ"),
        (lambda b: b.add_spring("a", "c", 1), "unknown body 'c'"),
        (lambda b: b.add_spring("a", "b", -1), "stiffness must not be negative"),
        (lambda b: b.add_spring("a", "b", 1, length=np.nan), "length must be one finite"),
        (lambda b: b.add_spring("a", "b", 1, anchors=(0, 0, 0)), r"shape \(2, 3\)"),
        (lambda b: b.exclude("a", "a"), "must differ"),
        (lambda b: b.exclude("a", 1), "unknown body"),
        (lambda b: b.add_shape("a", "ellipsoid", (1, 2)), "semi-axis"),
        (lambda b: b.add_shape("a", "box", (1, 1, 1), heights=HEIGHTS), "no other takes them"),
        (lambda b: b.add_shape("a", "hull", 1, vertices=TETRAHEDRON), "a hull takes vertices"),
        (field(heights=None), "needs heights"),
        (field(heights=[[1, 2]]), "at least 2 × 2"),
        (field(heights=HEIGHTS * np.inf), "heights must be finite"),
        (field(size=(1, 0)), "size must be positive"),
        (lambda b: b.add_builder(copy.deepcopy(b), parent="b", prefix="/"), "cannot hang from"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(mistake, message):
    builder = sf.Builder()
    builder.add_body("b", builder.add_particle("a"))
    before = builder.build().digest
    with pytest.raises(sf.SurefootError, match=message):
        mistake(builder)
    assert builder.build().digest == before


def meshed():
    builder = sf.Builder()
    builder.add_shape("world", "hull", vertices=TETRAHEDRON)
    (hull,) = builder.parts.shapes
    geometry = hull.geometry.with_mesh(np.array([TETRAHEDRON[:3]]))
    builder.parts.shapes[0] = dataclasses.replace(hull, geometry=geometry)
    return builder.build()


def test_three_models_use_every_table():
    packs = [model.pack()[1] for model in (playground(), machine(), meshed())]
    assert all(any(tables[name].size for tables in packs) for name in packs[0])


@pytest.mark.parametrize("make", [playground, machine, meshed])
def test_every_table_comes_back_from_a_file(make, tmp_path):
    model = make()
    model.save(tmp_path / "model.npz")
    assert sf.Model.load(tmp_path / "model.npz").digest == model.digest
    assert pickle.loads(pickle.dumps(model)).digest == model.digest


@pytest.mark.parametrize(
    "name", ["body_robot", "excluded_bodies", "hull_triangles", "shape_grid", "spring_bodies"]
)
def test_an_index_out_of_range_is_refused(name):
    model = playground()
    with pytest.raises(sf.ModelError, match="does not fit"):
        dataclasses.replace(model, **{name: getattr(model, name) + 99})


@pytest.mark.parametrize(
    "path", [STORED / "model-1.npz", Path(sf.__file__).parent / "diagnosis/reference/menagerie.npz"]
)
def test_the_shapes_of_version_one_still_touch_planes_only(path, tmp_path):
    model = sf.Model.load(path)
    touching, shapes = Touching(model), np.arange(model.nshape)
    meet = touching.is_surface[:, None] & (touching.shape_piece > 0)
    np.testing.assert_array_equal(touching.allows(shapes[:, None], shapes), meet | meet.T)
    assert not (model.nspring or model.shape_restitution.any())
    assert len(model.hull_triangles) == 2 * len(model.hull_vertices) - 4 * model.shape_types.count(
        "hull"
    )
    model.save(tmp_path / "model.npz")
    assert sf.Model.load(tmp_path / "model.npz").digest == model.digest
