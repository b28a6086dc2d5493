"""What is drawn has the size and place of what is simulated."""

import numpy as np
import pytest
import trimesh

import surefoot as sf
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
