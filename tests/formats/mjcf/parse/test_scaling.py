"""A frame's `scale` and `massscale` give the model that MuJoCo compiles."""

import mujoco
import numpy as np
import pytest

import mjcf_parity
import surefoot as sf
from mjcf_text import ARM, BALL, TETRAHEDRON, load_both, write_mjcf

PASSIVE = 'stiffness="1 2 3" damping="1 0.5" armature="0.1" range="-1 1.5" springref="0.2"'
CONTENT = f"""<site name="peg" pos="0 0 1"/><geom name="hill" type="hfield" hfield="h"/>
<body name="a" pos="1 1 1" euler="0 0 90">
  <joint name="hinge" pos=".1 .2 .3" {PASSIVE} ref="5"/>
  <geom name="brick" class="brick" margin=".01" solref=".03 1"/><site name="tip" pos=".2 .3 .4"/>
  <geom type="cylinder" size=".1" fromto="0 0 0 0 0 .4"/>
  <frame pos="0 .1 0" scale="1.5"><body name="b" pos=".1 0 0">
    <joint name="slide" type="slide" axis="0 1 0" {PASSIVE} ref="0.1" frictionloss="2"/>
    <inertial pos=".1 .2 0" euler="10 20 30" mass="2" diaginertia=".3 .4 .5"/>
  </body></frame>
</body>
<body name="loose" pos="1 2 3"><freejoint/><geom name="lump" type="mesh" mesh="m"/></body>
<body name="target" mocap="true" pos="0 1 0"/>"""
LAWS = (
    "motor",
    'position kv="2"',
    "velocity",
    'intvelocity actrange="-4 5"',
    'damper kv="2"',
    'general gaintype="affine" biastype="affine" gainprm="1 2 3" biasprm="4 -5 -6"',
    'general biastype="affine" gainprm="5" biasprm="0 -5 -2"',
)
ACTUATORS = "".join(
    f'<{law} {target} ctrlrange="0 1" forcerange="-9 9"/>'
    for law in LAWS
    for target in ('joint="hinge"', 'joint="slide"', 'tendon="cord"')
)
REST = f"""<asset><mesh name="m" {TETRAHEDRON}/>
  <hfield name="h" nrow="2" ncol="2" size="1 2 3 4" elevation="0 1 1 0"/></asset>
<default><default class="brick"><geom type="box" size=".1 .2 .3" pos=".1 0 0"/></default></default>
<contact><pair geom1="brick" geom2="lump" margin="0.02" condim="6"/></contact>
<tendon>
  <spatial name="cord" stiffness="3" springlength="1"><site site="peg"/><site site="tip"/></spatial>
  <spatial stiffness="3" damping="1"><site site="outside"/><site site="tip"/></spatial>
  <fixed stiffness="2"><joint joint="hinge" coef="1"/><joint joint="slide" coef="2"/></fixed>
  <fixed stiffness="2"><joint joint="j" coef="1"/><joint joint="slide" coef="2"/></fixed>
</tendon>
<equality><connect body1="a" anchor="1 2 3" solref=".1 1"/>
  <weld body1="a" body2="loose" anchor="1 2 3" relpose="3 2 1 1 0 0 0" solref=".1 1"/></equality>
<actuator>{ACTUATORS}</actuator>
<sensor><touch site="tip" cutoff="1"/><framepos objtype="site" objname="tip" cutoff="1"/>
  <jointpos joint="slide" cutoff="1"/><torque site="tip" cutoff="1"/><gyro site="tip" cutoff="1"/>
</sensor>
<keyframe><key qpos="1 1 1 2 1 3 1 0 0 0" qvel="1 1 1 1 2 3 1 1 1" ctrl="{"1 " * 21}" act="1 1 1"
  mpos="2 1 3"/></keyframe>"""
SCALES = [
    'scale="2"',
    'scale="0.5" massscale="3"',
    'scale="2" massscale="3" scaling="geometry"',
    'massscale="4"',
    'scale="2 2 3" scaling="geometry"',
]


@pytest.mark.parametrize("scale", SCALES)
def test_a_scaled_frame_is_mujocos(tmp_path, scale):
    world = (
        f'<site name="outside"/>{ARM}<frame pos="1 0 0" euler="0 30 0" {scale}>{CONTENT}</frame>'
    )
    model, twin = load_both(write_mjcf(tmp_path, world, REST), tolerance=1e-6)
    twin.dof_frictionloss, friction = 0, twin.dof_frictionloss.copy()
    assert mjcf_parity.acceleration_difference(model.replace(joint_friction=0), twin) < 1e-6
    brick, hill = (model.shape_names.index(name) for name in ("brick", "hill"))
    pairs = {
        "friction": (model.joint_friction, friction),
        "limits": (model.joint_upper[:3], twin.jnt_range[:3, 1]),
        "sites": (model.site_size[:3, 0], twin.site_size[:, 0]),
        "hill": (model.shape_size[hill, :2], twin.geom("hill").size[:2]),
        "margin": (model.shape_margin[brick], twin.geom("brick").margin[0]),
        "solimp": (model.shape_solimp[brick], twin.geom("brick").solimp),
        "pair": (model.pair_friction[0], twin.pair_friction[0, 1:4]),
        "connect": (model.constraint_first_anchor[0], twin.eq_data[0, :3]),
        "weld": (model.constraint_second_anchor[1], twin.eq_data[1, :3]),
        "torquescale": (model.constraint_torque_scale[1], twin.eq_data[1, 10]),
        "widths": (model.constraint_solimp, twin.eq_solimp),
        "controls": (model.actuator_ctrl_limits, twin.actuator_ctrlrange),
        "cutoffs": (model.sensor_cutoff, twin.sensor_cutoff),
        "q": (model.keyframe_q, twin.key_qpos),
        "v": (model.keyframe_v, twin.key_qvel),
        "ctrl": (model.keyframe_ctrl, twin.key_ctrl),
        "act": (model.keyframe_act, twin.key_act),
        "mocap": (model.keyframe_mocap[0, 0, :3], twin.key_mpos[0]),
    }
    for name, (ours, theirs) in pairs.items():
        np.testing.assert_allclose(ours, theirs, atol=1e-12, err_msg=name)


def test_a_frame_scales_an_attached_model_and_a_shell(tmp_path):
    shell = ARM.replace("<geom", '<geom shellinertia="true" pos="0 .2 0"')
    write_mjcf(tmp_path, shell, '<actuator><position joint="j" kp="3"/></actuator>', "arm.xml")
    world = (
        '<frame scale="3"><attach model="arm" prefix="a"/></frame><attach model="arm" prefix=""/>'
    )
    path = write_mjcf(tmp_path, world, '<asset><model name="arm" file="arm.xml"/></asset>')
    assert mjcf_parity.acceleration_difference(*load_both(path, tolerance=1e-8)) < 1e-8


STRETCH = 'scale="1 2 3" scaling="geometry"'


@pytest.mark.parametrize(
    ("scale", "content", "message"),
    [
        ('scale="1 2"', BALL, "<frame>: scale must be 1 or 3 positive numbers"),
        ('scale="-1"', BALL, "<frame>: scale must be 1 or 3 positive numbers"),
        ('scale="1 2 3"', BALL, '<frame>: .*needs scaling="geometry"'),
        (STRETCH, BALL, "<geom>: a sphere cannot take the shape"),
        (STRETCH, '<geom type="box" size="1 1 1" euler="0 0 30"/>', "<geom>: a box cannot"),
        (STRETCH, '<body><joint axis="1 1 0"/><geom type="box" size="1 1 1"/></body>', "<joint>"),
    ],
)
def test_what_mujoco_cannot_scale_is_refused(tmp_path, scale, content, message):
    path = write_mjcf(tmp_path, f"<frame {scale}>{content}</frame>")
    with pytest.raises(sf.FileError, match=f"model.xml:3: {message}"):
        sf.load(path, unsupported="skip")
    with pytest.raises(ValueError, match=r"(?i)scal|stretch"):
        mujoco.MjModel.from_xml_path(str(path))


def test_an_actuator_whose_law_cannot_be_scaled_is_refused_by_name(tmp_path):
    rest = '<actuator><cylinder joint="j"/></actuator>'
    with pytest.raises(sf.FileError, match="scaling an actuator of type cylinder"):
        sf.load(write_mjcf(tmp_path, f'<frame scale="2">{ARM}</frame>', rest))
