"""Faces with more than three corners."""

import mujoco
import numpy as np
import pytest
import trimesh

import surefoot as sf
from surefoot.formats.meshes.reading import read_mesh
from surefoot.geometry.polygons import triangulate

L = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]
POINTS = [(x, y, z) for z in (0, 1) for x, y in L]
FACES = [[5, 4, 3, 2, 1, 0], [6, 7, 8, 9, 10, 11]]
FACES += [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
RING = [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]


def text(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def star(seed):
    rng = np.random.default_rng(seed)
    angles = (np.arange(n := 4 + seed) + rng.uniform(0, 0.9, n)) * 2 * np.pi / n
    return np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.1, 1, (n, 1))


@pytest.mark.parametrize(
    "outline",
    [L, RING, [(0, 0), (1, 0), *L[:5]], [(0, 4), (-1, 0), (0, 1), (1, 0)], *map(star, range(12))],
)
def test_triangles_cover_a_face_once_wherever_it_starts_and_faces(outline):
    x, y = np.transpose(outline)
    area = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
    for start in range(len(outline)):
        corners = np.roll(np.c_[x * (-1) ** start, y, 0 * x], (start, start), (0, 1))
        cut = corners[triangulate(corners.tolist())]
        assert trimesh.triangles.area(cut).sum() == pytest.approx(area)


@pytest.mark.parametrize("inertia", ["legacy", "exact", "shell"])
@pytest.mark.parametrize("bulge", [0, 0.3])
def test_a_concave_prism_weighs_as_in_mujoco(tmp_path, inertia, bulge):
    points = np.array(POINTS, float)
    points[0, 0] += bulge  # which warps a quad
    lines = [f"v {text(x)}" for x in points] + [f"f {text(np.add(x, 1))}" for x in FACES]
    (tmp_path / "l.obj").write_text("\n".join(lines))
    (path := tmp_path / "l.xml").write_text(
        f'<mujoco><asset><mesh file="l.obj" inertia="{inertia}"/></asset><worldbody>'
        '<body><freejoint/><geom type="mesh" mesh="l"/></body></worldbody></mujoco>'
    )
    theirs = mujoco.MjModel.from_xml_path(str(path))
    assert sf.load(path).body_mass[1] == pytest.approx(theirs.body_mass[1], rel=1e-6)


@pytest.mark.parametrize("tag", ["polylist", "polygons"])
def test_a_dae_prism_has_its_area_and_volume(tmp_path, tag):
    lists = "".join(f"<p>{text(face)}</p>" for face in FACES)
    if tag == "polylist":
        lists = f"<vcount>{text([len(x) for x in FACES])}</vcount>{lists.replace('</p><p>', ' ')}"
    axes = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
    (path := tmp_path / "l.dae").write_text(
        f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
        <library_geometries><geometry id="g"><mesh><source id="p">
        <float_array id="a" count="36">{text(POINTS)}</float_array><technique_common>
        <accessor source="#a" count="12" stride="3">{axes}</accessor></technique_common></source>
        <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
        <{tag} count="8"><input semantic="VERTEX" source="#v" offset="0"/>{lists}</{tag}>
        </mesh></geometry></library_geometries><library_visual_scenes><visual_scene id="s">
        <node id="n"><instance_geometry url="#g"/></node></visual_scene></library_visual_scenes>
        <scene><instance_visual_scene url="#s"/></scene></COLLADA>"""
    )
    prism = trimesh.Trimesh(*read_mesh(path), process=False)
    assert (prism.area, prism.volume) == pytest.approx((14, 3))
