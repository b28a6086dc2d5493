"""What the reader works out for actuators, and the files that it refuses."""

import mujoco
import numpy as np
import pytest

import surefoot as sf

ARM = """<mujoco>{more}<default><joint axis="0 1 0" {limits}/></default><worldbody>
  <site name="top" pos="-.1 0 .1"/><geom name="cuff" type="sphere" size=".04" contype="0"/>
  <body><joint name="a" range="-40 70"/><geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/>
    <site name="mid" pos=".15 0 .04"/>
    <body pos=".3 0 0"><joint name="b" range="-100 5"/><site name="end" pos=".08 0 .02"/>
      <geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/></body></body></worldbody>
  <tendon><spatial name="short"><site site="top"/><geom geom="cuff"/><site site="mid"/></spatial>
    <spatial name="long"><site site="top"/><site site="mid"/><site site="end"/></spatial>
    <fixed name="sum" range="-.5 .6"><joint joint="a" coef="1"/><joint joint="b" coef=".5"/></fixed>
  </tendon><actuator>{actuators}</actuator></mujoco>"""
MUSCLES = """<muscle tendon="short"/><muscle tendon="long" gear="2"/><muscle joint="b" gear="-1"/>
  <muscle tendon="sum"/>"""
COUPLED = '<equality><joint joint1="b" joint2="a" polycoef="0 -.4 -.2 0 0"/></equality>'


def arm(actuators, more="", limits=""):
    return ARM.format(actuators=actuators, more=more, limits=limits)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "tolerance"),
    [
        (arm('<muscle joint="b" gear="-1"/>').replace('<joint name="a" range="-40 70"/>', "")
         .replace('<joint joint="a" coef="1"/>', ""), 1e-6),
        (arm(MUSCLES), 1e-3),
        (arm(MUSCLES, COUPLED), 1e-3),
        (arm(MUSCLES, limits='solreflimit=".05 1" margin=".1"'), 1e-3),
        (arm(MUSCLES, '<compiler><lengthrange uselimit="true" accel="5"/></compiler>'), 1e-3),
    ],
    ids=["one joint", "two", "coupled", "soft", "settings"],
)  # fmt: skip
def test_computed_length_ranges_are_mujocos(text, tolerance):
    model, expected = sf.loads(text), mujoco.MjModel.from_xml_string(text).actuator_lengthrange
    found = model.muscle_tendon_length[:, None] + np.outer(
        model.muscle_optimal_length, [0.75, 1.05]
    )
    assert (np.abs(found - expected).max(axis=1) / np.ptp(expected, axis=1)).max() < tolerance


def test_a_key_fills_every_control_and_state():
    actuators = '<pid joint="a" ki="1" slewmax="1" delay=".002" nsample="1"/><muscle joint="b"/>'
    model = sf.loads(arm(actuators, '<keyframe><key ctrl="1 2 3" act="4 5 6"/></keyframe>'))
    assert model.keyframe_ctrl.tolist() == [[1, 2, 3]]
    assert model.keyframe_act[0].tolist() == [4, 5, 6] + [0] * (model.na - 3)


def test_control_drives_the_joints_that_spatial_tendons_did():
    model = sf.loads(arm('<motor tendon="long" ctrlrange="-9 9"/>'), control="torque")
    assert model.actuator_dof.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("actuator", "message"),
    [
        ('<motor cranksite="mid" slidersite="top"/>', "needs the attribute 'cranklength'"),
        ('<motor site="mid" refsite="tops"/>', "'top'"),
        ('<motor joint="a" delay=".1"/>', "nsample of 1 to"),
        ('<motor joint="a" delay=".1" nsample="1000000000"/>', "nsample of 1 to"),
        ('<muscle joint="a" range="1 1"/>', "is empty"),
        ('<muscle site="mid" refsite="end" gear="0 1 0 0 0 0"/>', "length range is empty"),
        ('<pid joint="a" input="position"/>', "input 'position' is not one of"),
        ('<dcmotor joint="a" resistance="1"/>', "needs a positive resistance and motorconst"),
        ('<dcmotor joint="a" nominal="1 1 1" thermal="1"/>', "thermal needs two"),
        ('<orientation joint="a"/>', "needs a ball joint"),
        ('<plugin joint="a" plugin="mujoco.pid"><config key="p" value="1"/></plugin>', "key 'p'"),
    ],
)
def test_a_malformed_actuator_is_named_with_its_line(actuator, message):
    with pytest.raises(sf.FileError, match=rf":10: <\w+>.*{message}"):
        sf.loads(arm(actuator))


def test_a_muscle_without_bounds_is_refused():
    with pytest.raises(sf.FileError, match="give it a lengthrange"):
        sf.loads(arm('<muscle joint="b"/>', limits='limited="false"').replace('range="-.5 .6"', ""))
