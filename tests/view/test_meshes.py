"""What is drawn has the size and place of what is simulated."""

import numpy as np
import pytest
import trimesh

import surefoot as sf
from painted import painted_robot
from surefoot.view import meshes
from surefoot.view.terrain import grid_lines

CORNERS = np.array([[1, 1, 1], [2, 1, 1], [1, 3, 1], [1, 1, 4.0]])


def test_each_shape_has_its_extent_and_volume():
    builder = sf.Builder()
    shapes = [
        ("sphere", 1, (1, 1, 1), 4 / 3 * np.pi),
        ("capsule", (1, 2), (1, 1, 3), 16 / 3 * np.pi),
        ("cylinder", (1, 2), (1, 1, 2), 4 * np.pi),
        ("ellipsoid", (1, 2, 3), (1, 2, 3), 8 * np.pi),
        ("box", (1, 2, 3), (1, 2, 3), 48),
    ]
    for kind, size, _, _ in shapes:
        builder.add_shape("world", kind, size, position=(5, 0, 0))
    for scale in (1, 2):
        builder.add_shape("world", "hull", vertices=scale * CORNERS)
    *pieces, _, hull = [
        trimesh.Trimesh(x.vertices, x.triangles) for x in meshes.collision_pieces(builder.build())
    ]
    for mesh, (_, _, half, volume) in zip(pieces, shapes, strict=True):
        np.testing.assert_allclose(mesh.bounds - [5, 0, 0], np.outer([-1, 1], half), atol=0.05)
        assert mesh.volume == pytest.approx(volume, rel=0.08)
    assert hull.bounds.tolist() == [[2, 2, 2], [4, 6, 8]] and hull.volume == pytest.approx(8)


def test_terrain_is_drawn_with_the_triangles_of_the_physics():
    heights = np.random.default_rng(0).random((5, 7)).repeat([1, 4, 1, 1, 1], axis=0)
    builder, terrain = sf.Builder(), sf.Terrain(heights, 0.5)
    builder.add_terrain(terrain)
    (piece,) = meshes.terrain_pieces(builder.build())
    x, y, z = piece.vertices[piece.triangles].mean(axis=1).T
    assert len(z) == 2 * 5 * 6  # of the four equal rows, two are left
    np.testing.assert_allclose(z, terrain.height(x, y))


def test_a_mesh_keeps_its_own_colour_unless_it_is_given_one(tmp_path):
    box = trimesh.creation.box()
    box.visual.vertex_colors = (0, 0, 255, 255)
    box.export(tmp_path / "box.glb")
    builder = sf.Builder()
    for colour in (None, (1, 0, 0, 1)):
        builder.add_visual("world", "mesh", mesh=tmp_path / "box.glb", colour=colour)
    assert [x.colour for x in meshes.visual_pieces(builder.build())] == [(0, 0, 1, 1), (1, 0, 0, 1)]


@pytest.mark.parametrize("content", [None, "no mesh at all"])
def test_a_body_whose_mesh_cannot_be_read_shows_its_shapes(tmp_path, content):
    if content:
        (tmp_path / "skin.stl").write_text(content)
    builder = sf.Builder()
    builder.add_shape("world", "box", (1, 2, 3))
    builder.add_visual("world", "mesh", mesh=tmp_path / "skin.stl")
    with pytest.warns(sf.SurefootWarning, match=r"skin\.stl.*not drawn"):
        (piece,) = meshes.visual_pieces(builder.build())
    assert piece.vertices.max(axis=0).tolist() == [1, 2, 3]


def test_the_net_over_a_slope_lies_on_it():
    builder, slope = sf.Builder(), sf.Terrain([[0, 0.5], [1, 1.5]], 4.0)
    builder.add_terrain(slope)
    x, y, z = grid_lines(builder.build(), 0).reshape(-1, 3).T
    assert len(set(x)) == len(set(y)) == 33
    np.testing.assert_allclose(z, slope.height(x, y), atol=0.003)


@pytest.mark.parametrize("owner", ["mesh", "mjcf", "urdf"])
def test_a_texture_lies_on_its_mesh_and_is_saved_with_the_model(tmp_path, owner):
    sf.load(painted_robot(tmp_path, owner)).save(tmp_path / "model.npz")
    (tmp_path / "images/halves.png").unlink()
    (piece,) = meshes.visual_pieces(sf.Model.load(tmp_path / "model.npz"))
    assert piece.texture.image.getpixel((1, 1)) == (255, 0, 255)
    corners = piece.vertices[piece.triangles]
    is_front = (np.abs(corners[..., 1]) < 1e-6).all(axis=1)
    assert is_front.sum() == 2
    expected = (corners[is_front][..., ::2] + 1) / 2
    np.testing.assert_allclose(piece.texture.corners[is_front], expected, atol=1e-6)


@pytest.mark.parametrize("owner", ["mjcf", "urdf"])
def test_a_missing_texture_is_reported_and_its_mesh_is_drawn(tmp_path, owner):
    path = painted_robot(tmp_path, owner)
    (tmp_path / "images/halves.png").unlink()
    (piece,) = meshes.visual_pieces(model := sf.load(path))
    assert piece.texture is None and "halves.png' was not found" in str(model.report)


def test_a_damaged_texture_spares_its_mesh(tmp_path):
    path = painted_robot(tmp_path, "mjcf")
    (tmp_path / "images/halves.png").write_text("no image")
    with pytest.warns(sf.SurefootWarning, match=r"texture of .*square\.obj.*left out"):
        (piece,) = meshes.visual_pieces(sf.load(path))
    assert piece.texture is None and len(piece.triangles) == 6
