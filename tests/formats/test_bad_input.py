"""Files as editors and people leave them, and files that must be refused."""

import time

import numpy as np
import pytest
import trimesh

import surefoot as sf
from urdf_text import BALL, LIMIT, joint, link, mesh, repairing, reported, write_urdf


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my robot.urdf"


def robot(*parts):
    return f'<robot name="r">\n{"".join(parts)}</robot>\n'


@pytest.mark.parametrize(
    ("encoding", "declared", "name"),
    [
        *((each, None, "Fuß 足") for each in ("utf-8", "utf-8-sig", "utf-16")),
        *((each, "UTF-16", "Fuß 足") for each in ("utf-16-le", "utf-16-be", "utf-8")),
        ("utf-16", "UTF-8", "Fuß 足"),
        ("latin-1", "ISO-8859-1", "Fuß"),
        ("cp1252", "windows-1252", "cœur"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(path, encoding, declared, name, line_end):
    head = '<?xml version="1.0"' + (f' encoding="{declared}"?>' if declared else "?>")
    head = f"{head}\n\n" if "16" in encoding else f"\n\n{head}"
    text = f"{head}\n{robot(link(name), '<gazebo/>')}"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    model = sf.load(path)
    assert model.body_names == ("world", name) and reported(model, "gazebo", "line 6")


@pytest.mark.parametrize("encoding", ["utf-32", "utf-32-be", "shift_jis", "gb2312", "utf-16"])
def test_an_encoding_that_the_parser_cannot_read_is_named_as_the_cause(path, encoding):
    text = f'\n<?xml version="1.0" encoding="{encoding}"?>\n{robot(link("手"))}'
    path.write_bytes(text.encode(encoding))
    with pytest.raises(sf.FileError, match=r"my robot.urdf:\d.*save it as UTF-8"):
        sf.load(path)


def test_undecodable_bytes_matter_only_in_a_value(path):
    path.write_bytes(robot("<!-- 90° -->", link("a")).encode("latin-1"))
    assert sf.load(path).body_names == ("world", "a")
    path.write_bytes(robot(link("Fuß")).encode("latin-1"))
    with pytest.raises(sf.FileError, match=r":2: .*encoding"):
        sf.load(path)


def test_what_ros_forgives_in_xml(path):
    body = robot(
        "<!------\n legs ------>\n", link("a"), "<gazebo><![CDATA[<!--]]></gazebo><!-- -->"
    )
    path.write_text(f'<!-- licence -->\n<?xml version="1.0"?>\n{body}\0')
    assert reported(sf.load(path), "gazebo", "line 7")


@pytest.mark.parametrize(
    ("text", "is_respelt"),
    [
        (" -1.5\r\n 2\t3e0\r\n", False),
        ("-1.5. 2.0f 3", True),
        ("-1.5, 2, 3", True),
        ("\N{MINUS SIGN}1.5 2 3", True),
        ("$(optenv SUREFOOT_UNSET -1.5 2 3)", True),
        ("-1.5 $(optenv SUREFOOT_SET 7) 3", True),
    ],
)
def test_numbers_with_one_meaning(path, monkeypatch, text, is_respelt):
    monkeypatch.setenv("SUREFOOT_SET", "2")
    model = sf.load(write_urdf(path, link("a", origin=f'<origin xyz="{text}"/>')))
    assert model.body_com[1].tolist() == [-1.5, 2, 3]
    assert reported(model, "repaired", "line 2", "read as") == is_respelt


@pytest.mark.parametrize(
    "text",
    [
        *("1,234 0 0", "0,5 0,5 0", "1,5,2,3", "1.2.3 0 0", "1.234,5 0 0", "0.1\n23 0 0", "1 1"),
        *("1_0 0 0", "٣ 0 0", "5mm 0 0", "nan 0 0", "inf 0 0", "1e300 0 0", "${a} 0 0", ""),
    ],
)
def test_other_numbers_are_refused_by_name(path, text):
    path.write_bytes(robot(link("a", origin=f'<origin xyz="{text}"/>')).encode())
    with pytest.raises(sf.FileError) as caught:
        sf.load(path)
    assert f"{path}:2: <origin> of link 'a': xyz={text.replace(chr(10), ' ')!r}" in str(
        caught.value
    )


@pytest.mark.parametrize(
    "reference",
    [
        "package://pkg/meshes/Fixed base.STL",
        "package://pkg/meshes/fixed BASE.Stl",
        "package://pkg/meshes/Fixed%20base.stl",
        "$(find pkg)/meshes/Fixed base.stl",
        "file:///home/author/pkg/meshes/Fixed base.stl",
        "..\\meshes\\Fixed base.stl",
        "meshes/Fixed base.stl",
    ],
)
def test_a_mesh_is_found_from_another_folder(tmp_path, monkeypatch, reference):
    (meshes := tmp_path / "my files/pkg/meshes").mkdir(parents=True)
    trimesh.creation.box((2, 4, 6)).export(meshes / "Fixed base.stl")
    write_urdf(meshes.parent / "urdf/r.urdf", link("a", mesh(reference, 'scale="0.5"')))
    monkeypatch.chdir(tmp_path)
    assert sf.load("my files/pkg/urdf/r.urdf").shape_size.tolist() == [[0.5, 1, 1.5]]


def test_a_mesh_is_found_in_a_package_that_was_renamed(tmp_path):
    (tmp_path / "pkg/meshes").mkdir(parents=True)
    trimesh.creation.box((2, 4, 6)).export(tmp_path / "pkg/meshes/Fixed base.stl")
    reference = mesh("package://renamed/meshes/Fixed%20base.stl")
    with repairing():
        model = sf.load(write_urdf(tmp_path / "pkg/urdf/r.urdf", link("a", reference)))
    assert model.shape_size.tolist() == [[1, 2, 3]]


def test_a_spare_number_is_dropped_only_if_all_are_equal(path):
    model = sf.load(write_urdf(path, link("a", origin='<origin xyz="2 2 2 2"/>')))
    assert model.body_com[1].tolist() == [2, 2, 2] and reported(model, "repaired", "'2 2 2 2'")
    with pytest.raises(sf.FileError, match="rpy='0 1 0 0' must be 3 numbers"):
        sf.load(write_urdf(path, link("a", origin='<origin rpy="0 1 0 0"/>')))


def test_a_mirrored_mesh_is_the_mirror_image(path):
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]])
    trimesh.convex.convex_hull(corners).export(path.with_name("wedge.stl"))
    model = sf.load(write_urdf(path, link("a", mesh("wedge.stl", 'scale="1 -2 1"'))))
    placed = model.hull_vertices * model.shape_size + model.shape_offset
    assert sorted(placed.tolist()) == sorted((corners * [1, -2, 1]).tolist())
    assert trimesh.Trimesh(placed, model.hull_triangles).volume == pytest.approx(2)


def test_a_capsules_length_leaves_out_its_caps(path):
    capsule = BALL.replace("sphere", 'capsule length="0.6"')
    model = sf.load(write_urdf(path, link("a", capsule)), floating=True, ground=True)
    assert model.default_q[2] == pytest.approx(0.4)


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
MONSTERS = {
    "entity 'e0'": lambda: f'<!DOCTYPE r [<!ENTITY e0 "ha">{LAUGHS}]><robot name="&e12;"/>',
    "entity 'x'": lambda: '<!DOCTYPE r [<!ENTITY x SYSTEM "other.xml">]><robot>&x;</robot>',
    "attribute list": lambda: '<!DOCTYPE r [<!ATTLIST link name CDATA "a">]><robot><link/></robot>',
    "16 MiB": lambda: robot(" " * 2**24),
    "100,000 elements": lambda: robot("<a/>" * 10**6),
    "deeper than the limit of 200": lambda: robot("<a>" * 10**5, "</a>" * 10**5),
    "2,000 links": lambda: robot(*(f'<link name="{k}"/>' for k in range(3000))),
    "5,000 collision": lambda: robot(link("a", BALL * 6000)),
    "must be a number": lambda: robot(link("a", mass="1" * 10**6 + "x")),
    "not well-formed": lambda: robot("<!--" * 10**5, "<?xml " * 10**5),
    "is empty": lambda: "",
    "has no <link>": robot,
    "cannot decode": lambda: '<?xml version="1.0" encoding="klingon"?>' + robot(),
}


@pytest.mark.parametrize("cause", MONSTERS)
def test_monsters_are_refused_quickly(path, cause):
    path.write_text(MONSTERS[cause]())
    start = time.process_time()
    with pytest.raises(sf.FileError, match=f"my robot.urdf.*{cause}") as caught:
        sf.load(path)
    assert time.process_time() - start < 5 and len(str(caught.value)) < 600


def test_a_chain_longer_than_pythons_stack_loads(path):
    links = [link(k) for k in range(1200)]
    joints = [joint(k, k + 1, "fixed", '<origin xyz="1 0 0"/>') for k in range(1199)]
    model = sf.load(write_urdf(path, *links, *joints, link("z"), joint(1199, "z", content=LIMIT)))
    assert model.body_parent.tolist() == list(range(-1, 1201))
