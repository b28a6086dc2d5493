"""URDF's versions, misspelt names, and other tools' extensions."""

import numpy as np
import pinocchio as pin
import pytest

import surefoot as sf
from robots import rotation
from urdf_text import BALL, LIMIT, joint, link, mesh, repairing, reported, write_urdf

ARM = link("a") + link("b")


@pytest.fixture
def load(tmp_path):
    return lambda *parts, version=None, **options: sf.load(
        write_urdf(tmp_path / "r.urdf", *parts, version=version), **options
    )


def arm(content, kind="revolute"):
    return ARM + joint("a", "b", kind, content)


def test_a_quaternion_makes_a_quarter_turn_about_x(load):
    model = load(arm(LIMIT + '<origin quat_xyzw="0.7071068 0 0 0.7071068"/>'), version="1.1")
    np.testing.assert_allclose(model.body_orientation[2], [0.5**0.5, 0.5**0.5, 0, 0])


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_every_origin_takes_a_quaternion_as_in_pinocchio(load, tmp_path, version):
    origin = '<origin xyz="1 2 3" quat_xyzw="1 -2 3 4"/>'
    shapes = "".join(
        f'<{tag}>{origin}<geometry><box size="1 2 3"/></geometry></{tag}>'
        for tag in ("collision", "visual")
    )
    parts = link("a"), link("b", shapes, moments=(1, 2, 2.5), origin=origin)
    model = load(*parts, joint("a", "b", content=LIMIT + origin), version=version)
    theirs = pin.buildModelFromUrdf(str(tmp_path / "r.urdf"))
    np.testing.assert_allclose(model.body_inertia[2], theirs.inertias[1].inertia, atol=1e-14)
    for ours in model.body_orientation[2], model.shape_orientation[0], model.visuals[0].rotation:
        expected = theirs.jointPlacements[1].rotation
        np.testing.assert_allclose(rotation(ours).as_matrix(), expected, atol=1e-14)


def test_a_quaternion_in_version_1_0_yields_to_rpy_or_else_is_a_repair(load):
    both = load(arm(LIMIT + '<origin rpy="0 0 0" quat_xyzw="1 0 0 0"/>'))
    assert both.body_orientation[2].tolist() == [1, 0, 0, 0] and reported(both, "quat_xyzw")
    with repairing():
        alone = load(arm(LIMIT + '<origin quat_xyzw="1 0 0 0"/>'))
    assert alone.body_orientation[2].tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("version", "content", "message"),
    [
        ("1.1", LIMIT + '<origin rpy="0 0 0" quat_xyzw="0 0 0 1"/>', "both rpy and quat_xyzw"),
        ("1.1", LIMIT + '<origin quat_xyzw="0 0 0 0"/>', "quat_xyzw must not be zero"),
        ("1.1", LIMIT + '<origin quat_xyzw="0 0 1"/>', "must be 4 numbers"),
        ("1.2", '<limit upper="1"/>', "both lower and upper"),
        ("1.3", LIMIT, 'since version 1.2.*unsupported="skip"'),
    ],
)
def test_what_a_version_forbids_is_refused(load, version, content, message):
    with pytest.raises(sf.FileError, match=message):
        load(arm(content), version=version)


def test_version_1_2_needs_no_effort_and_has_limits_for_planners(load):
    model = load(arm('<limit lower="-1" upper="1" acceleration="2" jerk="3"/>'), version="1.2")
    assert model.actuator_effort.tolist() == [np.inf] and reported(model, "ignored", "jerk")


def test_a_floating_joint_keeps_its_damping_and_friction(load):
    dynamics = '<dynamics damping="2" friction="0.5"/>'
    model = load(link("a"), joint("world", "a", "floating", dynamics))
    assert model.joint_damping.tolist() == [2] * 6 and model.joint_friction.tolist() == [0.5] * 6


@pytest.mark.parametrize(
    ("content", "right"),
    [
        (arm(LIMIT + '<axes xyz="0 0 1"/>'), "<axis>"),
        (arm(LIMIT + '<origin xzy="0 0 1"/>'), "'xyz'"),
        (arm(LIMIT + '<origin xyz="0 0 1" ryp="0 0 1"/>'), "'rpy'"),
        (arm(LIMIT + '<origin quat_wxyz="1 0 0 0"/>'), "'quat_xyzw'"),
        (arm('<orgin xyz="0 0 1"/>', "fixed"), "<origin>"),
        (arm(LIMIT + '<axis XYZ="0 0 1"/>'), "'xyz'"),
        (arm(LIMIT.replace("limit", "limits")), "<limit>"),
        (arm(LIMIT.replace("effort", "efort")), "'effort'"),
        (arm(LIMIT + '<dynamic damping="1"/>'), "<dynamics>"),
        (arm(LIMIT + '<dynamics dampening="1"/>'), "'damping'"),
        (arm(LIMIT + '<mimic joint="c" multiplyer="2"/>'), "'multiplier'"),
        (link("a").replace("inertial", "inertia"), "<inertial>"),
        (link("a").replace("ixy", "iyx"), "'ixy'"),
        (link("a", BALL.replace("collision", "colision")), "<collision>"),
        (link("a", BALL.replace("sphere", "shpere")), "<sphere>"),
        (link("a", mesh("a.stl", 'scal="2 2 2"')), "'scale'"),
        (link("a", mesh("a.stl", 'size="2 2 2"')), "'scale'"),
        (arm(LIMIT).replace("type=", 'axis="0 0 1" type='), "<axis>"),
        (arm(LIMIT).replace("type=", 'damping="1" type='), "<dynamics>"),
        (arm(LIMIT + "<pose>0 0 1 0 0 0</pose>"), "<origin>"),
        (link("a", origin="<pose>0 0 1 0 0 0</pose>"), "<origin>"),
        (arm(LIMIT + "<origin><xyz>0 0 1</xyz></origin>"), "'xyz'"),
        (arm(LIMIT + "<origin>0 0 1</origin>"), "'xyz'"),
        (arm(LIMIT + "<dynamics><damping>1</damping></dynamics>"), "'damping'"),
    ],
)
def test_a_misspelt_name_is_refused_with_the_right_one(load, content, right):
    with pytest.raises(sf.FileError, match=rf"r.urdf:\d: .*did you mean {right}"):
        load(content)


def test_other_tools_extensions_change_nothing(load):
    in_joint = (
        '<axis xyz="0 1 0" rpy="0 0 0"/><axes/><dynamics K="7" spring_stiffness="0.0"/>'
        '<safety_controller k_velocity="1"/><calibration rising="0"/><drake:axis/>'
        + LIMIT.replace("/>", ' drake:acceleration="3" current="9"/>')
    )
    in_link = (
        BALL.replace("<geometry>", "<drake:proximity_properties/><geometry>")
        + '<contact><lateral_friction value="1"/></contact><collision_checking/>'
    )
    in_robot = (
        '<gazebo reference="b"><mu1>1</mu1><springStiffness>0</springStiffness><collision/>'
        '<plugin><joint name="b">b</joint><link>b</link></plugin></gazebo>'
        '<mujoco><compiler fusestatic="false"/></mujoco><drake:collision_filter_group/>'
        '<ros2_control><joint name="b"/></ros2_control>'
        '<transmission><joint name="b"/></transmission>'
    )
    dressed = load(link("a"), link("b", in_link), joint("a", "b", content=in_joint), in_robot)
    plain = load(link("a"), link("b", BALL), joint("a", "b", content=LIMIT + '<axis xyz="0 1 0"/>'))
    assert dressed.digest == plain.digest


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (arm(LIMIT, "planar"), "range of a planar joint"),
        (arm(LIMIT, "spherical"), "range of a spherical joint"),
        (arm('<mimic joint="b"/>', "floating"), "floating joint that mimics"),
        (arm(LIMIT + '<dynamics spring_stiffness="5"/>'), "spring"),
        (arm(LIMIT) + "<gazebo><springStiffness>5</springStiffness></gazebo>", "spring"),
        (arm(LIMIT) + '<gazebo><joint name="loop"><parent>b</parent></joint></gazebo>', "a joint"),
        (arm(LIMIT) + '<drake:linear_bushing_rpy name="loop"/>', "drake:linear_bushing_rpy"),
        (arm(LIMIT) + '<loop_joint name="loop"/>', "loop_joint"),
        (link("a", BALL.replace("sphere", "cone")), "a shape other than"),
        (link("a", BALL + BALL.replace("collision", "colision")), "<colision>"),
        (link("a", f"<visual>{BALL}</visual>"), "<collision> outside a <link>"),
        (link("a") + '<include filename="hand.urdf"/>', "<include>"),
        (link("a", link("b")), "<link> outside a <robot>"),
        (link("a", '<mass value="2"/>', None), "<mass> outside"),
    ],
)
def test_a_force_or_part_that_is_not_simulated_is_refused_unless_skipped(load, content, what):
    with pytest.raises(sf.FileError, match=f'{what}.*unsupported="skip"'):
        load(content)
    assert reported(load(content, unsupported="skip"), "ignored", what, "not simulated")


@pytest.mark.parametrize(
    ("content", "right"),
    [
        (LIMIT + '<origin quat="0 1 0 0"/>', "quat_xyzw"),
        (LIMIT + '<origin xyz="1 0 0" quaternion="0 1 0 0"/>', "quat_xyzw"),
        (LIMIT + '<origin euler="1 0 0"/>', "rpy"),
        (LIMIT + '<origin rpy="0 0 0" pos="1 0 0"/>', "xyz"),
        (LIMIT + '<axis direction="0 0 1"/>', "xyz"),
        ('<limit min="-1" max="1" effort="1" velocity="1"/>', "lower"),
        ('<limit lower="-1" upper="1" torque="1" velocity="1"/>', "effort"),
    ],
)
def test_another_formats_name_for_a_missing_attribute_is_refused(load, content, right):
    with pytest.raises(sf.FileError, match=f"did you mean '{right}'"):
        load(arm(content))


def test_another_formats_name_beside_the_right_one_is_reported(load):
    assert reported(load(arm(LIMIT + '<origin rpy="0 0 0" quat="1 0 0 0"/>')), "'quat'")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (arm('<limit effort="1" velocity="1" power="30"/>', "continuous"), "power"),
        (arm('<limit effort="1" velocity="1" min="0"/>', "continuous"), "min"),
        (arm('<limit upper="1" effort="1" velocity="1" power="30"/>'), "power"),
        (arm(LIMIT + "<origin/><pose>0 0 1 0 0 0</pose>"), "pose"),
        (arm("", "fixed").replace("type=", 'axis="0 0 1" type='), "axis"),
        (link("a") + "<version>3</version>", "version"),
    ],
)
def test_a_name_that_hides_no_physics_is_reported(load, content, name):
    assert reported(load(content), "ignored", name)


@pytest.mark.parametrize("call", ['<xacro:include filename="a.xacro"/>', '<xacro:arm side="l"/>'])
def test_unexpanded_xacro_is_refused(load, call):
    with pytest.raises(sf.FileError, match="this is xacro"):
        load(link("a"), call)


def test_the_report_names_what_gazebo_would_add(load):
    plugin = '<gazebo><plugin name="thrust" filename="libmotor.so"/></gazebo>'
    model = load(link("a"), plugin, '<gazebo reference="a"><gravity>false</gravity></gazebo>')
    assert reported(model, "ignored", "thrust", "libmotor.so")
    assert reported(model, "ignored", "<gravity>", "false")


def test_mujocos_time_step_and_gravity_are_read_and_its_other_options_named(load):
    model = load(
        link("a"), '<mujoco><option gravity="0 0 -1" timestep=".001" density="9"/></mujoco>'
    )
    assert model.timestep == 0.001 and model.gravity.tolist() == [0, 0, -1]
    assert reported(model, "ignored", "'density' of <option>") and not reported(model, "timestep")
