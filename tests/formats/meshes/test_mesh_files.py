"""Mesh files as people and exporters write them."""

import json
import struct

import mujoco
import numpy as np
import pytest
import trimesh

import surefoot as sf
from surefoot.formats.meshes.reading import read_mesh, read_parts

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]])
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])


def obj_vertices(shift=0):
    return "".join(f"v {x + shift} {y} {z}\n" for x, y, z in CORNERS)


def obj_faces(first=1):
    return "".join(f"f {a} {b} {c}\n" for a, b, c in FACES + first)


def stl_text(name="part"):
    corners = ["".join(f"   vertex {x} {y} {z}\n" for x, y, z in each) for each in CORNERS[FACES]]
    facets = (f" facet normal 0 0 0\n  outer loop\n{x}  endloop\n endfacet\n" for x in corners)
    return f"solid {name}\n{''.join(facets)}endsolid {name}\n"


def stl_bytes(header=b"", count=4):
    facets = (struct.pack("<12fH", 0, 0, 0, *each.ravel(), 0) for each in CORNERS[FACES])
    return header.ljust(80) + struct.pack("<I", count) + b"".join(facets)


def dae(asset="", faces="{}", node='<instance_geometry url="#g"/>'):
    points, numbers = (" ".join(map(str, each.ravel())) for each in (CORNERS, FACES))
    axes = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
    source = '<input semantic="VERTEX" source="#v" offset="0"/>'
    triangles = f'<triangles count="4" material="m">{source}<p>{numbers}</p></triangles>'
    return f"""<?xml version="1.0"?>
    <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset>{asset}</asset><library_geometries><geometry id="g"><mesh>
    <source id="p"><float_array id="a" count="12">{points}</float_array><technique_common>
    <accessor source="#a" count="4" stride="3">{axes}</accessor></technique_common></source>
    <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>{faces.format(triangles)}
    </mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="s"><node id="n">{node}</node></visual_scene>
    </library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def glb(nodes=({"mesh": 0},), primitive=(), accessor=()):
    points = CORNERS[FACES].astype("<f4").tobytes()
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, **dict(primitive)}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 12, "type": "VEC3", **dict(accessor)}
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(points)}],
        "buffers": [{"byteLength": len(points)}],
    }
    text = json.dumps(header).encode().ljust(1000)
    chunks = struct.pack("<I4s", 1000, b"JSON") + text + struct.pack("<I4s", 144, b"BIN") + points
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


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


OBJ = obj_vertices() + obj_faces()
NO_MATERIAL = (
    '<instance_geometry url="#g"><bind_material><technique_common>'
    '<instance_material symbol="m" target="#lost"/>'
    "</technique_common></bind_material></instance_geometry>"
)
SAME_MESH = {
    "indented.obj": "  " + OBJ.replace("\n", "\n  "),
    "one line indented.obj": OBJ.replace("\nf 2", "\n f 2"),
    "tabs.obj": OBJ.replace(" ", "\t"),
    "crlf.obj": OBJ.replace("\n", "\r\n"),
    "cr.obj": OBJ.replace("\n", "\r"),
    "bom.obj": OBJ.encode("utf-8-sig"),
    "utf-16.obj": OBJ.encode("utf-16"),
    "comments.obj": ("# 90° usemtl f\n" + OBJ.replace("\n", " # v 9 9 9\n")).encode("latin-1"),
    "comment with a backslash.obj": "# C:\\parts\\\n" + OBJ,
    "continued.obj": OBJ.replace(" 3", "\\\r\n3"),
    "relative.obj": obj_vertices() + obj_faces(-4) + obj_vertices(5),
    "normals.obj": "vn 0 0 1\nvt 0 0\n" + OBJ.replace("f 1 3 2", "f 1/1/1 3//1 2/1"),
    "colours.obj": OBJ.replace("v 1 0 0", "v 1 0 0 0.5 0.5 0.5"),
    "lost materials.obj": "mtllib lost.mtl\nusemtl a\n" + OBJ.replace("f 2", "usemtl b\nf 2"),
    "newline.stl": stl_bytes() + b"\n",
    "padded.stl": stl_bytes() + bytes(228),
    "solid.stl": stl_bytes(b"solid part"),
    "solid and newline.stl": stl_bytes(b"solid part\n") + b"\r\n",
    "text.stl": stl_text(),
    "capitals.stl": stl_text().upper().replace(" ", "\t"),
    "cr.stl": stl_text().replace("\n", "\r"),
    "bom.stl": stl_text().encode("utf-8-sig"),
    "utf-16.stl": stl_text().encode("utf-16"),
    "name.stl": stl_text("solid vertex 1 2 3 é").encode("latin-1"),
    "two solids.stl": stl_text().replace("endfacet\n", "endfacet\nendsolid\nsolid b\n", 1),
    "no normals.stl": stl_text().replace(" normal 0 0 0", ""),
    "y up.dae": dae("<up_axis>Y_UP</up_axis>"),
    "z up.dae": dae("<up_axis>Z_UP</up_axis>"),
    "blank line.dae": "\n" + dae(),
    "lost material.dae": dae(node=NO_MATERIAL),
    "lines.dae": dae(faces='{}<linestrips count="0"/>'),
    "y up.glb": glb(),
}


@pytest.mark.parametrize("name", SAME_MESH)
def test_every_spelling_gives_the_same_triangles_along_the_files_own_axes(write, name):
    path = write(name, SAME_MESH[name])
    mesh, expected = read_mesh(path), sorted(CORNERS[FACES].tolist())
    assert sorted(mesh.vertices[mesh.triangles].tolist()) == expected
    drawn = [part.triangles for part in read_parts(path, materials=True)]
    assert sorted(np.concatenate(drawn).tolist()) == expected


def test_a_broken_material_costs_a_collision_mesh_nothing(write):
    material = '<material id="lost"><instance_effect url="#none"/></material>'
    library = f"</asset><library_materials>{material}</library_materials>"
    path = write("part.dae", dae(node=NO_MATERIAL).replace("</asset>", library))
    assert volume(read_mesh(path)) == pytest.approx(1)


TURNED = "<translate>5 0 0</translate><rotate>0 0 1 90</rotate><scale>2 2 2</scale>"
NODES = [
    {"translation": [5, 0, 0], "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "children": [1]},
    {"scale": [2, 2, 2], "mesh": 0},
]
PLACED = {
    "nodes.glb": (glb(NODES), [[1, 0, 0], [5, 2, 6]]),
    "nodes.dae": (dae(node=TURNED + '<instance_geometry url="#g"/>'), [[1, 0, 0], [5, 2, 6]]),
    "mirrored.glb": (glb([{"scale": [-1, 1, 1], "mesh": 0}]), [[-1, 0, 0], [0, 2, 3]]),
    "inches.dae": (dae('<unit meter="0.0254"/>'), [[0, 0, 0], [0.0254, 0.0508, 0.0762]]),
    "comma.dae": (dae('<unit meter="0,01"/>'), [[0, 0, 0], [0.01, 0.02, 0.03]]),
}


@pytest.mark.parametrize("name", PLACED)
def test_nodes_and_units_place_a_mesh(write, name):
    content, bounds = PLACED[name]
    mesh = read_mesh(write(name, content))
    np.testing.assert_allclose([mesh.vertices.min(0), mesh.vertices.max(0)], bounds, atol=1e-6)
    assert volume(mesh) == pytest.approx(np.ptp(bounds, axis=0).prod() / 6)


POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 684\n"
REFUSED = {
    **{f"pointer.{kind}": (POINTER, "Git LFS pointer") for kind in ("stl", "obj", "dae", "glb")},
    **{
        f"page.{x}": ("\n<!DOCTYPE html>\n<html>404</html>", "web page")
        for x in ("stl", "obj", "dae")
    },
    "raw.stl": ("404: Not Found", "web page"),
    "quad beyond.obj": (OBJ + "f 1 2 3 9\n", "missing vertex"),
    "bom pointer.obj": (POINTER.encode("utf-8-sig"), "Git LFS pointer"),
    "short.stl": (stl_bytes()[:-9], "counts 4 triangles, but it holds 3"),
    "miscounted.stl": (stl_bytes(count=2), "counts 2 triangles, but it holds 4"),
    "short text.stl": (stl_text() + stl_text()[:200], "cut short"),
    "lost corner.stl": (stl_text().replace("vertex 0 0 0", "", 3), "not three each"),
    "commas.stl": (stl_text().replace("vertex 1 ", "vertex 1,5 "), ""),
    "commas.obj": (OBJ.replace("v 1 ", "v 1,5 "), ""),
    "two numbers.obj": (OBJ.replace("v 1 0 0", "v 1 0"), "three"),
    "short face.obj": (OBJ[:-3], "three"),
    "from zero.obj": (obj_vertices() + obj_faces(0), "missing vertex"),
    "beyond.obj": (obj_vertices() + obj_faces(2), ""),
    "point.obj": ("v 1 1 1\n" * 4 + obj_faces(), "no size"),
    "curved.obj": (OBJ + "surf 0 1 0 1 1 2 3 4\n", "free-form"),
    "skinned.dae": (dae(node='<instance_controller url="#c"/>'), "skinned"),
    "lost.dae": (dae(node='<instance_geometry url="#h"/>'), "'#h'"),
    "broken.dae": (dae().replace("1 2 3</p>", "1 2 9</p>"), "only 0 of its 4 triangles"),
    "fan.glb": (glb(primitive={"mode": 6}), "fans"),
    "sparse.glb": (glb(accessor={"sparse": {}}), "compressed"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_mesh_that_cannot_be_read_whole_is_refused(write, name):
    content, cause = REFUSED[name]
    with pytest.raises(sf.FileError, match=f"{name}: .*{cause}"):
        read_mesh(write(name, content))
