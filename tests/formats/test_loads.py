"""Text gives the model that the same text gives as a file."""

import pytest

import surefoot as sf
from surefoot.formats.loading import BUILT_IN_ROBOTS

BALL = """<mujoco model="m"><worldbody>
<body name="bille é"><freejoint/><geom size="0.1"/></body>
</worldbody></mujoco>"""
TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def test_a_urdf_takes_the_options_of_load():
    options = {"floating": True, "ground": True, "control": "position", "kp": 30.0}
    text = BUILT_IN_ROBOTS["quadruped"].read_text("utf-8")
    assert sf.loads(text, **options).digest == sf.load("quadruped", **options).digest


@pytest.mark.parametrize(
    "start",
    [
        "",
        "\n  ",
        "\ufeff",
        *(f'\n<?xml version="1.0" encoding="{x}"?>' for x in ("latin1", "utf-16")),
    ],
)
def test_text_is_already_decoded_whatever_it_declares(start, tmp_path):
    (file := tmp_path / "ball.xml").write_text(BALL, "utf-8")
    model = sf.loads(start + BALL)
    assert model.body_names[1] == "bille é" and model.digest == sf.load(file).digest


def test_meshes_and_includes_are_found_in_the_folder(tmp_path, monkeypatch):
    (tmp_path / "part.obj").write_text(TETRAHEDRON)
    (tmp_path / "assets.xml").write_text('<mujoco><asset><mesh file="part.obj"/></asset></mujoco>')
    text = BALL.replace('size="0.1"', 'type="mesh" mesh="part"')
    text = text.replace("<worldbody>", '<include file="assets.xml"/><worldbody>')
    with pytest.raises(sf.FileError, match=r"assets\.xml"):
        sf.loads(text)
    model = sf.loads(text, folder=tmp_path)
    assert model.body_mass[1] == pytest.approx(1000 / 6)
    monkeypatch.chdir(tmp_path)
    assert sf.loads(text).digest == model.digest


def test_a_repair_warns_at_the_callers_line():
    inertial = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="9"/></inertial>'
    with pytest.warns(sf.SurefootWarning, match="<string> was repaired") as caught:
        sf.loads(f'<robot name="r"><link name="a">{inertial}</link></robot>', floating=True)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BALL.replace("0.1", "big"), {}, "<string>:2: <geom"),
        (BALL.replace("é", "\ud800"), {}, "<string>:2: not well-formed"),
        (BALL[:-3], {}, "<string>:3: not well-formed"),
        (" ", {}, "<string> is empty"),
        (BALL + " " * 2**24, {}, "larger than the limit"),
        ("robot.urdf", {}, "sf.load takes a path"),
        (BALL.encode(), {}, "must be a string, not bytes"),
        (BALL, {"folder": "no such folder"}, "cannot find the folder"),
        (BALL, {"xacro_args": {}}, "only from a file"),
        ('<robot><xacro:property name="a" value="1"/></robot>', {}, "save it as"),
        (BALL, {"grond": True}, "did you mean 'ground'"),
    ],
    ids=range(11),
)
def test_bad_input_is_named(text, options, message):
    with pytest.raises(sf.SurefootError, match=message):
        sf.loads(text, **options)


def test_a_missing_mesh_points_to_the_folder():
    text = """<robot name="r"><link name="a"><collision><geometry><mesh filename="gone.stl"/>
      </geometry></collision></link></robot>"""
    with pytest.raises(sf.FileError, match=r"gone\.stl.*as folder=, or go without"):
        sf.loads(text)
