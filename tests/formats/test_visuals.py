"""The readers give a model its looks, and never fail for their sake."""

import mujoco
import numpy as np
import pytest
import trimesh

import surefoot as sf
from mjcf_text import TETRAHEDRON, write_bracket, write_mjcf
from surefoot.geometry.pose import Pose
from surefoot.view.meshes import visual_pieces
from urdf_text import BALL, joint, link, reported, write_urdf

SPHERE = '<sphere radius="0.2"/>'


def visual(shape=SPHERE, more=""):
    return f"<visual><geometry>{shape}</geometry>{more}</visual>"


def material(rgba, name=""):
    return f'<material name="{name}"><color rgba="{rgba}"/></material>'


def test_urdf_visuals_have_their_size_pose_and_colour(tmp_path):
    origin = '<origin xyz="1 2 3" rpy="0 0 1.5707963267948966"/>'
    path = write_urdf(
        tmp_path / "r.urdf",
        link("a", BALL + visual('<box size="2 4 6"/>', origin + '<material name="red"/>')),
        link("b", BALL + visual('<cylinder radius="1" length="4"/>', '<material name="later"/>')),
        link("c", BALL + visual() + visual(more=material("0 0 1 0.5", "later"))),
        material("1 0 0 1", "red"),
        joint("a", "b"),
        joint("a", "c"),
    )
    model = sf.load(path)
    box, cylinder, plain, _ = model.visuals
    assert (box.body, box.type, box.size, box.position) == ("a", "box", (1, 2, 3), (1, 2, 3))
    assert box.rotation == pytest.approx([0.5**0.5, 0, 0, 0.5**0.5])
    assert (box.colour, cylinder.colour, plain.colour) == ((1, 0, 0, 1), (0, 0, 1, 0.5), None)
    assert cylinder.size == (1, 2, 0) and not reported(model, "ignored")
    assert model.shape_colour.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]


def test_urdf_visual_meshes_are_found_but_not_read(tmp_path):
    for name in ("skin.stl", "skin.dae"):
        (tmp_path / name).write_text("no mesh at all")
    visuals = [
        visual(f'<mesh filename="{name}" scale="1 -2 3"/>', material("0 1 0 1"))
        for name in ("skin.stl", "skin.dae", "gone.stl")
    ]
    model = sf.load(write_urdf(tmp_path / "r.urdf", link("a", "".join(visuals))))
    assert [(x.mesh, x.size, x.colour) for x in model.visuals] == [
        (str(tmp_path / "skin.stl"), (1, -2, 3), (0, 1, 0, 1)),
        (str(tmp_path / "skin.dae"), (1, -2, 3), None),
    ]
    assert reported(model, "'gone.stl' was not found")


@pytest.mark.parametrize(
    ("content", "cause", "kept"),
    [
        ("<visual/>", "needs a <geometry>", 0),
        (visual(""), "needs one shape", 0),
        (visual("<cone/>"), "a shape must be", 0),
        (visual("<mesh/>"), "'filename'", 0),
        (visual('<sphere radius="-1"/>'), "none negative", 0),
        (visual(more='<origin xyz="nan 0 0"/>'), "xyz", 0),
        (visual(more=material("255 0 0 1")), "from 0 to 1", 1),
        (visual(more=material("red")), "rgba", 1),
        (visual('<box size="1,2,3"/>'), "is read as", 1),
    ],
)
def test_a_malformed_urdf_visual_is_only_reported(tmp_path, content, cause, kept):
    model = sf.load(write_urdf(tmp_path / "r.urdf", link("a", BALL + content)), strict=True)
    assert reported(model, cause) and (len(model.visuals), model.nshape) == (kept, 1)


def test_mjcf_colours_and_groups(tmp_path):
    world = """<body name="b"><joint/>
      <geom size="1" material="red" contype="0" conaffinity="0" group="2"/>
      <geom size="2" material="red" rgba="0 1 0 0.5"/>
      <geom size="3" material="inherits"/>
      <geom size="4" group="3"/></body>"""
    rest = """<default><default class="blue"><material rgba="0 0 1 1"/></default></default>
      <asset><material name="red" rgba="1 0 0 1" specular="1"/>
        <material name="inherits" class="blue"/></asset>"""
    model = sf.load(write_mjcf(tmp_path, world, rest), strict=True)
    looks = [(each.size[0], each.colour) for each in model.visuals]
    assert looks == [(1, (1, 0, 0, 1)), (2, (0, 1, 0, 0.5)), (3, (0, 0, 1, 1))]
    assert model.shape_colour.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    "placing",
    ['scale="1 -2 3" refpos="0.1 0 0.2"', 'scale="2 2 2" refpos="0 1 0" refquat="1 2 3 4"'],
)
def test_an_mjcf_mesh_is_drawn_where_mujoco_puts_it(tmp_path, placing):
    write_bracket(tmp_path / "m.stl")
    world = '<geom type="mesh" mesh="m" pos="1 2 3" euler="10 20 30" contype="0" conaffinity="0"/>'
    path = write_mjcf(tmp_path, world, f'<asset><mesh file="m.stl" {placing}/></asset>')
    twin, (piece,) = mujoco.MjModel.from_xml_path(str(path)), visual_pieces(sf.load(path))
    pose = Pose(twin.geom_pos[0], twin.geom_quat[0])
    theirs = twin.mesh_vert @ pose.matrix.T + pose.position
    assert np.linalg.norm(piece.vertices[:, None] - theirs, axis=2).min(axis=1).max() < 1e-5
    assert trimesh.Trimesh(piece.vertices, piece.triangles).volume > 0


def test_an_mjcf_hull_without_a_file_is_still_drawn(tmp_path):
    world = '<body><geom type="mesh" mesh="t"/><geom size="1"/></body>'
    model = sf.load(write_mjcf(tmp_path, world, f'<asset><mesh name="t" {TETRAHEDRON}/></asset>'))
    hull, _ = visual_pieces(model)
    assert len(hull.triangles) == 4


@pytest.mark.parametrize(
    ("attributes", "cause"), [('rgba="red"', "rgba="), ('material="gold"', "unknown material")]
)
def test_a_malformed_mjcf_colour_is_only_reported(tmp_path, attributes, cause):
    model = sf.load(write_mjcf(tmp_path, f'<geom size="1" {attributes}/>'), strict=True)
    assert reported(model, "colour is left out", cause) and model.visuals[0].colour is None
