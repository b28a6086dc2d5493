"""Mesh files as people and exporters write them."""

import mujoco
import numpy as np
import pytest
import trimesh

from surefoot.formats.meshes import read_mesh

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]])
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])


def obj_vertices(shift=0):
    return "".join(f"v {x + shift} {y} {z}\n" for x, y, z in CORNERS)


def obj_faces(first=1):
    return "".join(f"f {a} {b} {c}\n" for a, b, c in FACES + first)


def volume(mesh):
    return trimesh.Trimesh(*mesh, process=False).volume


@pytest.mark.parametrize("start", ["", "o a\n", "o empty\ng a\nusemtl red\n"])
@pytest.mark.parametrize("between", ["o b", "g b", " g\tb", "g ", "g", "usemtl blue", "s 1"])
def test_the_first_object_of_an_obj_is_mujocos(tmp_path, start, between):
    path = tmp_path / "two.obj"
    path.write_text(
        f"{obj_vertices()}{start}{obj_faces()}{between}\n{obj_vertices(5)}{obj_faces(5)}"
    )
    theirs = mujoco.MjModel.from_xml_string(
        f'<mujoco><asset><mesh file="{path}" inertia="exact"/></asset>'
        '<worldbody><body><geom type="mesh" mesh="two" density="1"/></body></worldbody></mujoco>'
    )
    first = read_mesh(path, first_object=True)
    assert (len(first.vertices), len(first.triangles)) == (theirs.nmeshvert, theirs.nmeshface)
    assert volume(first) == pytest.approx(theirs.body_mass[1])
    assert volume(read_mesh(path)) == pytest.approx(2)
