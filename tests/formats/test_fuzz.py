"""A short run of `scripts/fuzz_readers.py`."""

import pytest
import trimesh

import fuzz_readers
import surefoot as sf
from urdf_text import BALL, LIMIT, joint, link, mesh, write_urdf

PLACED = '<origin xyz="0.1 0 0.2" rpy="0 0.5 0"/><axis xyz="0 1 0"/><dynamics damping="0.1"/>'
URDF = [
    link("base", BALL + mesh("cube.stl", 'scale="0.1 -0.1 0.1"'), mass=2),
    link("between", mass=None) + joint("base", "between", content=LIMIT + PLACED),
    link("arm", BALL) + joint("between", "arm", "continuous", ""),
    link("tip") + joint("arm", "tip", content=LIMIT + '<mimic joint="between" multiplier="-1"/>'),
    link("puck", BALL.replace("sphere", 'capsule length="1"')),
    joint("base", "puck", "planar", PLACED),
]
MACROS = [
    '<xacro:arg name="mass" default="2"/><xacro:property name="half" value="${$(arg mass) / 2}"/>',
    '<xacro:include filename="r.urdf"/><xacro:macro name="toe" params="name:=toe *at">',
    link("${name}", BALL, "${half}"),
    joint("tip", "${name}", "fixed", '<xacro:insert_block name="at"/>'),
    '</xacro:macro><xacro:if value="${half > 0}"><xacro:toe><origin/></xacro:toe></xacro:if>',
]
MJCF = """<mujoco model="m">
<compiler angle="degree"/><option gravity="0 0 -9.81"/>
<default><joint damping="0.1"/><default class="thin"><geom size="0.02"/></default></default>
<asset><mesh name="cube" file="cube.stl" scale="0.1 0.1 0.1"/></asset>
<worldbody><geom type="plane" size="1 1 1"/>
<body name="base" pos="0 0 1" euler="0 10 0"><freejoint/><geom type="mesh" mesh="cube"/>
<site name="imu"/>
<body name="arm" pos="0.2 0 0" childclass="thin">
<joint name="a" axis="0 1 0" range="-30 30"/><joint name="b" type="slide" axis="1 0 0"/>
<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/><geom type="capsule" fromto="0 0 0 0.2 0 0"/>
</body></body></worldbody>
<tendon><fixed name="t"><joint joint="a" coef="1"/><joint joint="b" coef="2"/></fixed></tendon>
<equality><joint joint1="a" joint2="b" polycoef="0 1 0 0 0"/></equality>
<actuator><position joint="a" kp="10"/><motor tendon="t" gear="2" ctrlrange="-1 1"/></actuator>
<sensor><gyro site="imu"/></sensor><keyframe><key name="k" ctrl="0 0.5"/></keyframe>
</mujoco>"""


@pytest.fixture
def folder(tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    write_urdf(tmp_path / "r.urdf", *URDF)
    write_urdf(tmp_path / "r.xacro", *MACROS)
    (tmp_path / "r.xml").write_text(MJCF)
    return tmp_path


@pytest.mark.parametrize("name", ["r.urdf", "r.xacro", "r.xml"])
@pytest.mark.slow
def test_damaged_files_load_or_are_refused(folder, name):
    assert sf.load(folder / name).nv > 0
    loaded, findings = fuzz_readers.fuzz([folder / name], cases=200, seed=0, seconds=10)
    assert [finding.problem for finding in findings] == []
    assert 10 < loaded < 190  # the damage is neither always fatal nor always harmless


@pytest.mark.parametrize(
    ("reader", "problem"),
    [(lambda: [][0], "IndexError"), (lambda: any(0 for _ in iter(int, 1)), "Hang")],
)
def test_the_fuzzer_notices_crashes_and_hangs(folder, monkeypatch, reader, problem):
    monkeypatch.setattr(sf, "load", lambda *_, **__: reader())
    _, (finding,) = fuzz_readers.fuzz([folder / "r.urdf"], cases=1, seed=0, seconds=0.05)
    assert problem in finding.problem
