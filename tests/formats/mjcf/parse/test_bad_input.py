"""A bad MJCF file is refused at once, with its file, line, element and cause."""

import time

import pytest

import fuzz_readers
import surefoot as sf
from mjcf_text import ARM, BALL, TETRAHEDRON, write_bracket, write_mjcf

MESH = '<geom type="mesh" mesh="m"/>'
FIELD = '<geom type="hfield" hfield="h"/>'


@pytest.mark.parametrize(
    ("world", "rest", "message"),
    [
        ('<body name="b" pos="1 2"/>', "", "3: <body> 'b': pos='1 2' must be 3 numbers"),
        ('<body pos="1,5 0 0"/>', "", "3: <body>: .*a comma is ambiguous"),
        ('<body pos="nan 0 0"/>', "", "3: <body>: .*must be numbers"),
        ('<body pos="1e99 0 0"/>', "", "3: <body>: .*must be finite"),
        ('<body quat="0 0 0 0"/>', "", "3: <body>: .*gives no direction"),
        ('<body quat="1 0 0 0" euler="0 0 1"/>', "", "3: <body>: has two orientations"),
        ('<body childclass="x"/>', "", "3: <body>: unknown default class 'x'"),
        (f"{ARM}\n{ARM}", "", "4: <body> 'arm': another body has this name"),
        ("<joint/>", "", "3: <joint>: belongs in a <body>"),
        ("<geom/>", "", "3: <geom>: a sphere needs"),
        ('<geom type="boxx"/>', "", "3: <geom>: unknown type 'boxx'; did you mean 'box'"),
        ('<geom size="1" condim="2"/>', "", "3: <geom>: .*condim must be 1, 3, 4 or 6"),
        (BALL, '<default><geom friction="a"/></default>', "5: <geom>: friction='a' must be"),
        ("<body><body><freejoint/></body></body>", "", "3: <freejoint>: .*child of the world"),
        ('<body><joint limited="true"/></body>', "", "3: <joint>: range .* leaves no room"),
        (ARM, '<compiler autolimits="false"/>', "3: <joint> 'j': has a range but no limited"),
        (ARM, '<compiler coordinate="global"/>', "5: <compiler>: global coordinates"),
        (ARM, '<actuator><motor joint="k"/></actuator>', "5: <motor>: unknown joint 'k'"),
        (ARM, "<actuator><motor/></actuator>", "5: <motor>: needs exactly one of joint"),
        (ARM, '<keyframe><key qpos="1 2"/></keyframe>', "5: <key>: qpos has 2 numbers"),
        (ARM, '<sensor><ballquat joint="j"/></sensor>', "5: <ballquat>: cannot read the revolute"),
        (MESH, "", "3: <geom>: unknown mesh 'm'"),
        (MESH, f'<asset><mesh name="m" {TETRAHEDRON} face="0 1 9"/></asset>', "5: <mesh> 'm': has"),
        (
            FIELD,
            '<asset><hfield name="h" size="1 1 1 1" nrow="99999" ncol="99999"/></asset>',
            "5: <hfield> 'h': needs at least 2 × 2 and at most 16,000,000",
        ),
        (
            FIELD,
            '<asset><hfield name="h" size="1 1 1 1" file="model.xml" content_type="image/png"/>'
            "</asset>",
            "5: <hfield> 'h': cannot read the image",
        ),
        ('<include file="gone.xml"/>', "", "3: <include>: cannot find the file 'gone.xml'"),
        ("<body/>" * 2001, "", "3: <body>: a model may have at most 2,000"),
        (f'<replicate count="999999999">{BALL}</replicate>', "", "3: <replicate>: .*more than"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_gives_the_file_line_element_and_cause(tmp_path, world, rest, message):
    with pytest.raises(sf.FileError, match=f"model.xml:{message}"):
        sf.load(write_mjcf(tmp_path, world, rest))


def test_an_error_in_an_included_file_names_that_file(tmp_path):
    (tmp_path / "part.xml").write_text('<mujoco>\n<body pos="x"/></mujoco>')
    with pytest.raises(sf.FileError, match=r"part.xml:2: <body>: pos='x'"):
        sf.load(write_mjcf(tmp_path, '<include file="part.xml"/>'))


def test_a_cycle_of_includes_is_refused(tmp_path):
    (tmp_path / "part.xml").write_text('<mujoco><include file="./model.xml"/></mujoco>')
    with pytest.raises(sf.FileError, match=r"part.xml:1: .*model.xml -> part.xml -> model.xml"):
        sf.load(write_mjcf(tmp_path, '<include file="part.xml"/>'))


@pytest.mark.parametrize(
    ("copies", "depth", "last", "message"),
    [
        (10, 20, "", "100,000 elements"),
        (10, 4, f'<site user="{"1 " * 10_000}"/>', "50,000,000 characters"),
        (1, 40, "", "32 deep"),
    ],
    ids=["elements", "characters", "depth"],
)
def test_includes_that_multiply_are_refused_quickly(tmp_path, copies, depth, last, message):
    for k in range(depth + 1):
        content = f'<include file="{k + 1}.xml"/>' * copies if k < depth else last
        (tmp_path / f"{k}.xml").write_text(f"<mujoco>{content}</mujoco>")
    start = time.process_time()
    with pytest.raises(sf.FileError, match=rf"\d.xml:1: <include>: .*more than {message}"):
        sf.load(write_mjcf(tmp_path, '<include file="0.xml"/>'))
    assert time.process_time() - start < 1


@pytest.mark.slow
def test_a_damaged_file_with_every_feature_loads_or_is_refused(tmp_path):
    write_bracket(tmp_path / "m.stl")
    world = f"""<geom name="floor" type="plane" size="1 1 1" solref="0.01 1"/>{FIELD}
      <body name="base" pos="0 0 1" xyaxes="1 0 0 0 1 1" gravcomp="1"><freejoint/>
        <geom name="hull" type="mesh" mesh="m" solimp="0.5 0.9 0.01 0.5 2"/><site name="s"/>
        <geom type="capsule" mesh="t" fitscale="1"/><geom size="0.1" shellinertia="true" mass="1"/>
        <replicate count="2" offset="1 0 0" euler="0 0 9">
          <frame zaxis="1 0 1">{ARM}</frame></replicate>
        <body name="b"><joint name="k" type="slide" springdamper="0.1 1" actuatorfrcrange="-1 1"/>
          <inertial pos="0 0 0" mass="1" fullinertia="1 1 1 0 0 0"/></body></body>"""
    rest = f"""<compiler settotalmass="5" boundmass="0.1"/><option timestep="0.01"/>
      <asset><mesh file="m.stl" scale="1 1 1"/><mesh name="t" {TETRAHEDRON}/>
        <hfield name="h" size="1 1 0.1 1" nrow="2" ncol="2" elevation="0 1 2 3"/></asset>
      <contact><pair geom1="floor" geom2="hull" condim="4"/>
        <exclude body1="b" body2="arm"/></contact>
      <tendon><fixed name="t" springlength="0.1" range="0 1">
        <joint joint="j" coef="1"/></fixed></tendon>
      <equality><weld body1="b" relpose="0 0 0 1 0 0 0"/>
        <tendon tendon1="t" polycoef="0.1"/></equality>
      <actuator><position tendon="t" kp="2" dampratio="1" inheritrange="1" timeconst="0.1"/>
        <general joint="k" gear="2" dyntype="filter" dynprm="0.1" forcerange="-2 2"/></actuator>
      <sensor><framepos objtype="geom" objname="hull" reftype="site" refname="s"/></sensor>
      <keyframe><key qpos="0 0 1 1 0 0 0" act="1 2 3"/></keyframe>"""
    path = write_mjcf(tmp_path, world, rest)
    assert sf.load(path).nu == 3
    loaded, findings = fuzz_readers.fuzz([path], cases=200, seed=0, seconds=10)
    assert [finding.problem for finding in findings] == [] and 10 < loaded < 190


@pytest.mark.parametrize(
    ("body", "right"),
    [
        (f'<body rpy="0 0 1">{BALL}</body>', "'euler'"),
        (f'<body mass="2">{BALL}</body>', "<inertial>"),
        (f'<body><origin xyz="0 0 1"/>{BALL}</body>', "'pos'"),
        ('<body><geom size="1" xyz="0 0 1"/></body>', "'pos'"),
        (f'<body><joint friction="1"/>{BALL}</body>', "'frictionloss'"),
        (f'<body><joint limit="-1 1"/>{BALL}</body>', "'range'"),
        (f'<body><joint><axis xyz="1 0 0"/></joint>{BALL}</body>', "'axis'"),
    ],
)
def test_another_formats_name_for_a_missing_one_is_refused(tmp_path, body, right):
    (path := tmp_path / "m.xml").write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    with pytest.raises(sf.FileError, match=f"did you mean {right}"):
        sf.load(path)


def test_another_formats_name_beside_the_right_one_is_reported(tmp_path):
    body = f'<body quat="1 0 0 0" rpy="0 0 0">{BALL}</body>'
    (path := tmp_path / "m.xml").write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    assert any("'rpy'" in entry.subject for entry in sf.load(path).report)
