"""Parts that are found by name have the places that MuJoCo gives them."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf

BODIES = """<body name="base"><freejoint name="root"/><geom name="hull" size=".1"/>
  <body name="arm"><joint name="shoulder" type="ball"/><geom size=".1"/><site name="imu"/>
    <body name="hand"><joint name="wrist"/><joint name="grip" type="slide"/>
      <geom name="palm" size=".1"/><site name="tip"/></body></body></body>"""
REST = """<actuator><motor name="a" joint="wrist"/>
  <general name="b" joint="grip" dyntype="filter"/><motor name="c" joint="grip"/>
  <general name="d" joint="wrist" dyntype="integrator"/></actuator>
<sensor><gyro name="gyro" site="imu"/><ballquat name="turn" joint="shoulder"/>
  <jointpos name="angle" joint="wrist"/></sensor>"""


@pytest.fixture
def both(tmp_path):
    file = write_mjcf(tmp_path, BODIES, REST)
    return sf.load(file), mujoco.MjModel.from_xml_path(str(file))


def test_each_part_has_mujocos_number_and_slices(both):
    model, twin = both
    data = mujoco.MjData(twin)
    for array in (data.qpos, data.qvel, data.ctrl, data.act, data.sensordata):
        array[:] = np.arange(len(array))
    for name in ("root", "shoulder", "wrist", "grip"):
        ours, theirs = model.joint(name), data.joint(name)
        assert ours.id == theirs.id and model.joint(ours.id) == ours
        assert data.qpos[ours.q].tolist() == theirs.qpos.tolist()
        assert data.qvel[ours.v].tolist() == theirs.qvel.tolist()
    for name in "abcd":
        ours, (start,) = model.actuator(name), twin.actuator(name).actadr
        assert data.ctrl[ours.ctrl].tolist() == data.actuator(name).ctrl.tolist()
        assert data.act[ours.act].tolist() == [start] * int(start >= 0)
    for name in ("gyro", "turn", "angle"):
        ours, theirs = model.sensor(name), data.sensor(name).data
        assert data.sensordata[ours.readings].tolist() == theirs.tolist()
        assert ours.shape == theirs.shape
    assert model.body("hand") == ("hand", twin.body("hand").id, None)
    assert model.site("tip").id == twin.site("tip").id
    assert model.shape("palm").id == twin.geom("palm").id
    assert model.joint("shoulder").type == "ball"


@pytest.mark.parametrize(
    ("what", "key", "message"),
    [
        ("joint", "wirst", "did you mean 'wrist'"),
        ("shape", "", "choose from 'hull', 'palm'$"),
        ("sensor", 3, "the number of a sensor"),
        ("body", None, "the number of a body"),
    ],
)
def test_an_unknown_part_is_named(both, what, key, message):
    with pytest.raises(sf.ArgumentError, match=message):
        getattr(both[0], what)(key)
