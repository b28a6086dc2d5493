"""Textures on primitives and planes look as they do in MuJoCo."""

import io

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image

import surefoot as sf
from mjcf_text import write_mjcf
from surefoot.view import meshes
from surefoot.view.bodies import Bodies, as_glb
from surefoot.view.ground import Ground
from surefoot.view.server import Server
from surefoot.view.texture_images import paint_of
from surefoot.view.texture_mapping import textured_plane

CHECKER = 'type="2d" builtin="checker" width="8" height="8"'
BOX, PLANE = 'type="box" size=".8 .5 .3"', 'type="plane" size=".8 .5 1"'
CYLINDER, CAPSULE = (f'type="{kind}" size=".4 .6"' for kind in ("cylinder", "capsule"))
UNIFORM = 'texuniform="true"'


def textured(folder, geom, texture=CHECKER, material=""):
    rest = (
        f'<asset><texture name="t" {texture}/><material name="m" texture="t" {material}/></asset>'
    )
    return write_mjcf(folder, f'<geom {geom} material="m"/>', rest)


def faces_of(model):
    """(6, side, side, 3)"""
    atlas = np.asarray(paint_of(model.visuals[0].assets).image)
    side = len(atlas) // 2
    return atlas.reshape(2, side, 3, side, 3).swapaxes(1, 2).reshape(6, side, side, 3)


def place_in_image(part, point):
    """From the image's top left, at the point of the surface that is nearest."""
    corners = part.vertices[part.triangles]
    near = trimesh.triangles.closest_point(corners, np.tile(point, (len(corners), 1)))
    k = np.linalg.norm(near - point, axis=1).argmin()
    u, v = (
        trimesh.triangles.points_to_barycentric(corners[[k]], near[[k]])[0]
        @ part.texture.corners[k]
    )
    return np.array([u, 1 - v]) % 1


@pytest.mark.parametrize("kind", ["2d", "cube"])
@pytest.mark.parametrize("builtin", ["checker", "gradient", "flat"])
@pytest.mark.parametrize("mark", ["none", "edge", "cross"])
def test_a_builtin_image_is_mujocos(tmp_path, kind, builtin, mark):
    colours = 'rgb1="1 0 .3" rgb2="0 1 0" markrgb=".5 0 1" width="9" height="12"'
    path = textured(tmp_path, BOX, f'type="{kind}" builtin="{builtin}" mark="{mark}" {colours}')
    model, theirs = sf.load(path), mujoco.MjModel.from_xml_path(str(path)).tex_data
    ours = faces_of(model) if kind == "cube" else paint_of(model.visuals[0].assets).image
    np.testing.assert_allclose(np.ravel(ours), theirs.astype(int), atol=1)


@pytest.mark.parametrize(
    "files",
    [
        'file="0.png"',
        'file="grid.png" gridsize="2 3" gridlayout="UF.LBD"',
        'fileright="0.png" fileup="1.png" fileback="2.png" rgb1="0 0 1"',
    ],
)
def test_a_cube_maps_faces_are_mujocos_and_are_saved_with_the_model(tmp_path, files):
    pixels = np.random.default_rng(0).integers(256, size=(8, 12, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "grid.png")
    for k in range(3):
        Image.fromarray(pixels[:4, 4 * k : 4 * k + 4]).save(tmp_path / f"{k}.png")
    sf.load(path := textured(tmp_path, BOX, files)).save(tmp_path / "model.npz")
    theirs = mujoco.MjModel.from_xml_path(str(path)).tex_data.reshape(-1, 4, 4, 3)
    ours = faces_of(sf.Model.load(tmp_path / "model.npz"))
    np.testing.assert_array_equal(ours, np.broadcast_to(theirs, ours.shape))


# Read from MuJoCo 4.2's pictures of an image whose red grows to the right, and green downwards.
@pytest.mark.parametrize(
    ("geom", "material", "point", "expected"),
    [
        (BOX, "", (-0.8, 0.2, 0.18), (0.7, 0.2)),
        (BOX, "", (0.16, 0.5, 0.18), (0.6, 0.2)),
        (BOX, UNIFORM, (0.16, 0.2, -0.3), (0.48, 0.15)),
        ('type="ellipsoid" size=".8 .5 .3"', "", (0.175, -0.336, -0.212), (0.8, 0.75)),
        (CYLINDER, UNIFORM, (-0.124, 0.38, 0.3), (0.12, 0.1)),
        (CYLINDER, "", (0.08, 0.16, -0.6), (0.6, 0.7)),
        (CAPSULE, "", (0.308, 0.224, 0.724), (0.1, 0.8)),
        (CAPSULE, "", (0.308, 0.224, -0.724), (0.1, 0.2)),
        (PLANE, "", (0.2, 0.3, 0), (0.63, 0.2)),
        (PLANE, UNIFORM, (0.2, 0.3, 0), (0.5, 0.1)),
        ('type="plane" size="0 0 1"', "", (0.2, 0.3, 0), (0.6, 0.35)),
    ],
)
def test_an_image_lies_where_mujoco_lays_it(tmp_path, geom, material, point, expected):
    model = sf.load(textured(tmp_path, geom, material=material))
    (visual,) = model.visuals
    if "plane" in geom:
        part = textured_plane(np.array(visual.size), paint_of(visual.assets), 5.0)
    else:
        (part,) = meshes.visual_pieces(model)
    assert place_in_image(part, np.array(point)) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("geom", [BOX, CYLINDER, CAPSULE, 'size=".4"'])
def test_a_cube_map_covers_the_whole_primitive_with_the_face_that_looks_each_way(tmp_path, geom):
    model = sf.load(textured(tmp_path, geom, 'builtin="flat" width="64"', UNIFORM))
    (piece,), (plain,) = meshes.visual_pieces(model), meshes.collision_pieces(model)
    ours, whole = (trimesh.Trimesh(x.vertices, x.triangles) for x in (piece, plain))
    assert ours.volume == pytest.approx(whole.volume, rel=0.05)
    for face, way in enumerate(np.kron(np.eye(3), [[1], [-1]])):
        point = way * np.abs(piece.vertices).max(axis=0)
        middle = (np.array([face % 3, face // 3]) + 0.5) / [3, 2]
        assert place_in_image(piece, point) == pytest.approx(middle, abs=0.01)


def test_a_textured_ball_is_shaded_smoothly_across_its_seam(tmp_path):
    (piece,) = meshes.visual_pieces(sf.load(textured(tmp_path, 'size="1"')))
    (mesh,) = trimesh.load(io.BytesIO(glb := as_glb(piece)), "glb").geometry.values()
    assert b"NORMAL" in glb
    np.testing.assert_allclose(mesh.vertex_normals, mesh.vertices, atol=0.03)


def test_a_urdfs_texture_lies_on_its_box(tmp_path):
    Image.new("RGB", (4, 4), "lime").save(tmp_path / "a.png")
    (path := tmp_path / "robot.urdf").write_text(
        '<robot name="r"><link name="a"><visual><geometry><box size="1 2 3"/></geometry>'
        '<material name="m"><texture filename="a.png"/></material></visual></link></robot>'
    )
    (piece,) = meshes.visual_pieces(sf.load(path))
    assert piece.texture and piece.colour == (0, 1, 0, 1)


def test_a_texture_that_is_missing_or_damaged_spares_its_primitive(tmp_path):
    path = textured(tmp_path, BOX, 'file="a.png" gridsize="2 3" gridlayout="RL"')
    assert "'a.png' was not found" in str(sf.load(path).report)
    Image.new("RGB", (6, 4)).save(tmp_path / "a.png")
    for cause in ("does not fill its gridsize", "it is no image"):
        with pytest.warns(sf.SurefootWarning, match=f"a texture is left out.*{cause}"):
            (piece,) = meshes.visual_pieces(sf.load(path))
        assert piece.texture is None and len(piece.triangles) == 12
        (tmp_path / "a.png").write_text("text")


def test_a_textured_floor_follows_by_whole_tiles_and_goes_with_its_plane(tmp_path):
    path, server = textured(tmp_path, PLANE, material='texrepeat="3 7"'), Server(port=0)
    try:
        floor, none = (
            Ground(server.scene, model, Bodies(server.scene, model, "/bodies"))
            for model in (sf.load(path), sf.load(path, ground=False))
        )
        floor.centre_on(place := np.array([530.0, -270, 0]))
        ((handle, _, _),) = floor.planes
        tiles = handle.position[:2] / [1.6 / 3, 1 / 7]
        assert handle.glb_data and np.abs(handle.position - place).max() < 51
        assert tiles == pytest.approx(tiles.round()) and not none.planes
    finally:
        server.stop()


def test_a_floors_texture_changes_no_digest_picture_or_export(tmp_path):
    model = sf.load(textured(tmp_path, PLANE))
    plain = sf.load(write_mjcf(tmp_path, f"<geom {PLANE}/>"))
    assert model.digest == plain.digest
    model.export(tmp_path / "first.xml"), plain.export(tmp_path / "second.xml")
    assert (tmp_path / "first.xml").read_text() == (tmp_path / "second.xml").read_text()
    camera = sf.Camera(width=16, height=16)
    first, second = (x.render(x.state(), 0, camera) for x in map(sf.Simulator, (model, plain)))
    np.testing.assert_array_equal(first, second)
