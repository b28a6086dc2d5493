"""Which meshes of a file or a builder keep their triangles."""

import numpy as np
import pytest
import trimesh

import surefoot as sf
from mjcf_text import write_mjcf
from soups import add_soup, floor
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.view.meshes import collision_pieces
from urdf_text import joint, link, mesh, write_urdf

TUBE = trimesh.creation.annulus(r_min=0.06, r_max=0.08, height=0.4)


def ball(radius):
    return f'<collision><geometry><sphere radius="{radius}"/></geometry></collision>'


@pytest.fixture
def urdf(tmp_path):
    TUBE.export(tmp_path / "tube.stl")

    def write(child):
        links = link("base", mesh("tube.stl")), link("arm", child)
        return write_urdf(tmp_path / "robot.urdf", *links, joint("base", "arm"))

    return write


def test_only_a_static_concave_mesh_keeps_its_triangles(urdf, tmp_path):
    path = urdf(mesh("tube.stl"))
    assert sf.load(path).shape_types == ("mesh", "hull")
    assert sf.load(path, floating=True).shape_types == ("hull", "hull")
    assert sf.load(path, floating=True).digest == sf.load(path, floating=True, convex=True).digest
    assert sf.load(path, convex=True).shape_types == ("hull", "hull")

    trimesh.creation.box().export(tmp_path / "box.stl")
    builder = sf.Builder()
    builder.add_mesh("world", tmp_path / "box.stl")
    builder.add_mesh("world", tmp_path / "tube.stl", convex=True)
    builder.add_mesh(builder.add_body("hand", mocap=True), tmp_path / "tube.stl")
    builder.add_joint(builder.add_body("wrist", mass=1.0), "prismatic")
    builder.add_file(path, parent="wrist")
    assert set(builder.build().shape_types) == {"hull"}

    asset = '<asset><mesh name="m" file="tube.stl"/></asset>'
    file = write_mjcf(tmp_path, '<geom type="mesh" mesh="m"/>', asset)
    assert sf.load(file).shape_types == ("hull",)


@pytest.mark.parametrize(("radius", "overlaps"), [(0.05, False), (0.07, True)])
def test_a_link_in_a_hollow_does_not_overlap_it(urdf, tmp_path, radius, overlaps):
    urdf("")
    links = link("base", mesh("tube.stl")), link("arm"), link("tip", ball(radius))
    path = write_urdf(tmp_path / "r.urdf", *links, joint("base", "arm"), joint("arm", "tip"))
    assert len(sf.load(path, self_collision=True).excluded_bodies) == overlaps


def test_it_is_stored_drawn_and_exported_only_if_it_touches_nothing(urdf, tmp_path):
    builder = sf.Builder()
    builder.add_file(urdf(ball(0.05)), position=(1, 0, 0))
    assert to_mujoco(builder.build(), 0.002).ngeom == 2
    builder.add_particle("ball")
    builder.build().save(tmp_path / "model.npz")
    model = sf.Model.load(tmp_path / "model.npz")
    assert model.digest == builder.build().digest
    drawn = trimesh.Trimesh(*collision_pieces(model)[0][1:3])
    assert drawn.volume == pytest.approx(TUBE.volume, rel=1e-5)
    with pytest.raises(sf.ArgumentError, match=r"concave mesh on body 'base'.*decompose=True"):
        to_mujoco(model, 0.002)


@pytest.mark.parametrize(
    ("triangles", "message"),
    [
        (None, "a mesh needs triangles"),
        ([0, 1, 2], r"shape \(count, 3\)"),
        ([[0, 1, 3]], "whole numbers from 0 to 2"),
        ([[0, 1, 1.5]], "whole numbers"),
        ([[0, 1, 1]], "without area"),
    ],
)
def test_bad_triangles_are_refused(triangles, message):
    with pytest.raises(sf.ArgumentError, match=message):
        sf.Builder().add_shape("world", "mesh", vertices=np.eye(3), triangles=triangles)


def test_repeated_and_empty_triangles_change_nothing():
    def rest(corners):
        builder = sf.Builder()
        add_soup(builder, corners)
        builder.add_particle("ball", (0, 0, 0.01))
        sim = sf.Simulator(builder.build(), dtype="float64")
        return sim.step(sim.state(), substeps=100).q[0, 2]

    clean = floor(4)
    assert rest(np.r_[clean, clean, clean[:, [0, 1, 1]]]) == pytest.approx(rest(clean), abs=1e-12)
    assert 0.01 - rest(clean) == pytest.approx(5e-5, rel=0.01)
