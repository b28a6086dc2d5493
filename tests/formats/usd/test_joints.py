"""Joints, loops, drives and mimics."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from mjcf_parity import acceleration_difference
from surefoot.model.default_pose import body_poses, frames
from usd_text import at, body, joint, load, prim, reported

CM = 'metersPerUnit = 0.01\nupAxis = "Z"'
Y = 'uniform token physics:axis = "Y"'


def ends(first, second):
    return f"point3f physics:localPos0 = {first}; point3f physics:localPos1 = {second}"


def d6(name, first, second, *lines, schemas="", **ranges):
    """What has no range is locked, and what has None is free."""
    for label in (f"{motion}{axis}" for motion in ("trans", "rot") for axis in "XYZ"):
        if limits := ranges.get(label, (1, -1)):
            schemas += f" PhysicsLimitAPI:{label}"
            lines += tuple(
                f"float limit:{label}:physics:{n} = {x}"
                for n, x in zip(("low", "high"), limits, strict=True)
            )
    return joint("", name, first, second, *lines, schemas=schemas)


def run(model, seconds):
    sim = sf.Simulator(model, 0.002, "float64")
    path = sim.rollout(sim.state(), np.zeros((round(seconds / 0.02), model.nu)), substeps=10)
    assert not path.final.status.any()
    return path.q[:, 0]


def test_the_authored_pose_is_the_default_and_a_reversed_joint_keeps_its_sign():
    limits = "float physics:lowerLimit = 0; float physics:upperLimit = 270"
    model = load(
        body("a", at(angles=(0, 200, 0))),
        body("b", at((0, 0.5, 0), (0, 200, 0))),
        body("c", at((0, 0.5, 0), (0, 170, 0))),
        body("d"),
        joint("Revolute", "wide", "", "a", Y, limits),
        joint("Prismatic", "slide", "a", "b", Y),
        joint("Revolute", "backwards", "c", "b", Y, limits),
        joint("Revolute", "stated", "", "d", "float state:angular:physics:position = 45"),
    )
    np.testing.assert_allclose(
        model.default_q, np.radians([200, np.degrees(0.5), 30, 45]), atol=1e-12
    )
    np.testing.assert_allclose(model.joint_upper[[0, 2]], 1.5 * np.pi)
    turn = Rotation.from_euler("y", 170, degrees=True).as_matrix()
    np.testing.assert_allclose(body_poses(model)[3].matrix, turn, atol=1e-12)
    assert not model.report


def test_a_joints_frames_take_the_scale_of_the_prims_that_it_names():
    mount = prim("Xform", "mount", at((0, 0, 1), scale=(2, 2, 2)))
    parts = body("a", at(scale=(1, 1, 3)), mount), body("b", at((9, 9, 9), scale=(4, 1, 1)))
    model = load(*parts, joint("Revolute", "j", "a/mount", "b", ends((0, 0, 1), (1, 0, 0))))
    np.testing.assert_allclose(body_poses(model)[2].position, [-4, 0, 9], atol=1e-12)
    assert model.joint_anchor[1].tolist() == [4, 0, 0] and reported(model, "frames do not meet")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_d6_joint_slides_and_then_turns_about_x_y_and_z(sign):
    turn = Rotation.from_euler("XZ", [20, -35], degrees=True)
    pose = (
        (sign * np.array([0, 0.3, 0]), turn)
        if sign > 0
        else (turn.inv().apply([0, -0.3, 0]), turn.inv())
    )
    placed = at(tuple(pose[0].tolist()), tuple(pose[1].as_euler("xyz", degrees=True).tolist()))
    model = load(
        body("a", placed),
        d6("j", *("", "a")[::sign], transY=(-1, 1), rotX=(-45, 45), rotZ=None),
    )
    assert model.joint_names[::sign] == ("j_transY", "j_rotX", "j_rotZ") and not model.report
    np.testing.assert_allclose(model.default_q[::sign], [0.3, *np.radians([20, -35])], atol=1e-9)
    np.testing.assert_allclose(model.joint_upper[::sign], [1, np.pi / 4, np.inf])


def test_a_d6_joint_becomes_the_simplest_of_ours():
    turns = dict.fromkeys(["rotX", "rotY", "rotZ"])
    model = load(
        *(body(name, at(angles=(10, 20, 30))) for name in "abcd"),
        d6("ball", "", "a", **turns),
        d6("fixed", "", "b"),
        joint("", "free", "", "c"),
        joint("Revolute", "off", "", "d", "bool physics:jointEnabled = 0"),
    )
    assert model.joint_types == ("ball", "free", "free")
    turn = Rotation.from_euler("xyz", (10, 20, 30), degrees=True).as_matrix()
    np.testing.assert_allclose(
        [pose.matrix for pose in body_poses(model)[1:]], [turn] * 4, atol=1e-12
    )


def test_a_rope_a_rod_and_a_cone_hold():
    spin = "vector3f physics:angularVelocity = (0, 0, 0)"
    cone = (
        'token physics:axis = "X"; '
        "float physics:coneAngle0Limit = 30; "
        "float physics:coneAngle1Limit = 30"
    )
    model = load(
        body("a", spin),
        body("b", at((100, 0, 0))),
        body("c", at((50, 0, 0))),
        joint("Distance", "rope", "", "a", "float physics:maxDistance = 80"),
        joint(
            "Distance",
            "rod",
            "",
            "b",
            "float physics:minDistance = 100; float physics:maxDistance = 100",
        ),
        joint("Spherical", "cone", "", "c", cone, ends((0, 0, 0), (-50, 0, 0))),
        meta=CM,
    )
    places = np.array([[x.position for x in frames(model, q)[0][1:]] for q in run(model, 1.0)])
    assert places[-1, 0, 2] == pytest.approx(-0.8, abs=2e-3)
    assert (
        np.abs(np.linalg.norm(places[:, 1], axis=1) - 1).max() < 3e-3
        and places[:, 1, 2].min() < -0.99
    )
    assert np.arcsin(-places[-1, 2, 2] / 0.5) == pytest.approx(np.radians(30), abs=0.01)


@pytest.mark.parametrize(
    ("kind", "lines", "types"),
    [
        ("Revolute", Y, ("connect", "connect")),
        ("Spherical", "", ("connect",)),
        (
            "Revolute",
            f"{Y}; float physics:lowerLimit = -180; float physics:upperLimit = 180",
            ("weld",),
        ),
    ],
)
def test_a_parallelogram_swings_like_one_pendulum(kind, lines, types):
    """Two cranks, at 45°, carry a coupler that does not turn."""
    model = load(
        body("left", at((0.5, 0, -0.5))),
        body("coupler", at((2, 0, -1))),
        body("right", at((2.5, 0, -0.5))),
        joint("Revolute", "a", "", "left", Y, ends((0, 0, 0), (-0.5, 0, 0.5))),
        joint("Revolute", "b", "left", "coupler", Y, ends((0.5, 0, -0.5), (-1, 0, 0))),
        joint("Revolute", "c", "", "right", Y, ends((2, 0, 0), (-0.5, 0, 0.5))),
        joint(
            kind,
            "d",
            "coupler",
            "right",
            lines,
            ends((1, 0, 0), (0.5, 0, -0.5)),
            "bool physics:excludeFromArticulation = 1",
        ),
    )
    assert model.constraint_types == types and model.body_mass.sum() == 3
    builder, inertia = sf.Builder(), 2 * (0.1 + 0.5) + 2
    builder.add_body("one", mass=4, com=(0.5, 0, -0.5), inertia=[inertia - 2] * 3)
    builder.add_joint("one", "revolute", axis=(0, 1, 0))
    np.testing.assert_allclose(run(model, 1.0)[:, 0], run(builder.build(), 1.0)[:, 0], atol=2e-3)


def test_a_doors_second_hinge_and_an_excluded_fixed_joint_are_constraints():
    model = load(
        *map(body, "ab"),
        joint("Revolute", "top", "", "a", Y, ends((0, 1, 0), (0, 1, 0))),
        joint("Revolute", "bottom", "", "a", Y),
        joint("Fixed", "glue", "a", "b", "bool physics:excludeFromArticulation = 1"),
    )
    assert model.joint_names == ("top", "b") and model.constraint_types == (
        "connect",
        "connect",
        "weld",
    )


def drive(name, label="angular", more="", **values):
    lines = [f"float drive:{label}:physics:{key} = {value}" for key, value in values.items()]
    kind = "Revolute" if label == "angular" else "Prismatic"
    return body(name) + joint(
        kind, f"{name}_joint", "", name, more, *lines, schemas=f"PhysicsDriveAPI:{label}"
    )


def test_drives_give_the_forces_of_usdphysics_in_any_unit():
    by_acceleration = 'uniform token drive:angular:physics:type = "acceleration"'
    model = load(
        drive(
            "a",
            stiffness=2,
            damping=0.5,
            targetPosition=30,
            more="float physxJoint:maxJointVelocity = 900",
        ),
        drive("b", damping=3, targetVelocity=10),
        drive("c", stiffness=2, damping=0.5, targetPosition=30, targetVelocity=40),
        drive("d", "linear", stiffness=4, targetPosition=50),
        drive("e", "linear", stiffness=4, targetPosition=50, maxForce=120),
        drive("f", stiffness=100, targetPosition=10, more=by_acceleration),
        drive("g", maxForce=0),
        meta=CM,
    )
    assert (
        model.actuator_types[:3] == ("position", "velocity", "general")
        and model.actuator_types[6] == "torque"
    )
    assert model.actuator_velocity_limit[0] == pytest.approx(5 * np.pi)
    sim = sf.Simulator(model, dtype="float64")
    found = sim.acceleration(sim.state(), model.keyframe_ctrl[0] + np.eye(7)[6])[0]
    # In the stage's units a torque of 1 on an inertia of 0.1 gives 10 rad/s².
    expected = [600, 300, 800, 2, 1.2, 100 * np.radians(10), 0]
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_mujocos_and_newtons_actuators_and_what_control_puts_in_their_place():
    parts = [body(x) + joint("Revolute", f"j{x}", "", x) for x in "abcd"]
    motor = "double[] mjc:gear = [40]; double mjc:ctrlRange:min = -1; double mjc:ctrlRange:max = 1"
    servo = (
        'token mjc:biasType = "affine"; '
        "double[] mjc:gainPrm = [9]; "
        "double[] mjc:biasPrm = [0, -9, -2]"
    )
    gains = "float newton:kp = 5; float newton:kd = 1; float newton:maxEffort = 3"
    parts += [
        prim("MjcActuator", "motor", "rel mjc:target = </ja>", motor),
        prim("MjcActuator", "servo", "rel mjc:target = </jb>", servo),
        prim(
            "NewtonActuator",
            "pd",
            "rel newton:targets = </jc>",
            gains,
            schemas="NewtonPDControlAPI",
        ),
    ]
    model = load(*parts)
    assert model.actuator_names == ("motor", "servo", "pd") and model.actuator_gear[0] == 40
    assert (model.actuator_kp.tolist(), model.actuator_kd.tolist()) == ([0, 9, 5], [0, 2, 1])
    assert load(*parts, control="torque").actuator_effort.tolist() == [40, np.inf, 3]


def test_mimics_of_physx_and_of_newton():
    physx = (
        "rel physxMimicJoint:rotX:referenceJoint = </ja>; "
        "float physxMimicJoint:rotX:gearing = 2; "
        "float physxMimicJoint:rotX:offset = 90"
    )
    newton = (
        "rel newton:mimicJoint = </ja>; float newton:mimicCoef0 = 90; float newton:mimicCoef1 = 2"
    )
    model = load(
        *map(body, "abcd"),
        joint("Revolute", "ja", "", "a"),
        joint("Revolute", "jb", "", "b", physx, schemas="PhysxMimicJointAPI:rotX"),
        joint("Revolute", "jc", "", "c", newton, schemas="NewtonMimicAPI"),
        joint("Prismatic", "jd", "", "d", physx, schemas="PhysxMimicJointAPI:rotX"),
        meta=CM,
        control="torque",
    )
    expected = [[-np.pi / 2, -2], [np.pi / 2, 2], [-0.9, -0.02 * 180 / np.pi]]
    np.testing.assert_allclose(model.constraint_coefficients[:, :2], expected)
    assert model.actuator_names == ("ja",)


def test_velocities_go_into_a_keyframe():
    moving = (
        "vector3f physics:velocity = (100, 0, 0); vector3f physics:angularVelocity = (0, 0, 180)"
    )
    model = load(
        body("a", at(angles=(0, 0, 90)), moving, "point3f physics:centerOfMass = (0, 100, 0)"),
        body("b"),
        joint("Revolute", "j", "", "b", "float state:angular:physics:velocity = 90"),
        meta=CM,
    )
    np.testing.assert_allclose(
        model.keyframe_v[0], [0, 1 + np.pi, 0, 0, 0, np.pi, np.pi / 2], atol=1e-12
    )


RIGGED = """<mujoco><option density="30"/><worldbody>
  <site name="hook" pos="-1 0 0.2"/><site name="side" pos="0 0 3"/><site name="top" pos="1 1 1"/>
  <geom name="post" size="0.3" contype="0" conaffinity="0"/>
  <body pos="1 0 0"><inertial pos="0 0 0" mass="1" diaginertia="0.1 0.1 0.1"/>
    <joint name="j" type="slide" axis="1 0 0" actuatorfrcrange="-1 2"/><site name="eye"/></body>
</worldbody><tendon>
  <spatial name="rope" stiffness="7" damping="0.5" springlength="0.1 1"><site site="hook"/>
    <geom geom="post" sidesite="side"/><site site="eye"/><pulley divisor="2"/><site site="eye"/>
    <site site="top"/></spatial>
  <fixed name="belt" stiffness="3" armature="0.2"><joint joint="j" coef="-2"/></fixed>
</tendon><actuator><motor tendon="rope" gear="3"/><motor site="eye" gear="0.5 1 0"/></actuator>
</mujoco>"""


def test_mujocos_tendons_site_actuators_and_fluid_give_its_accelerations():
    def site(name, position):
        return prim("Sphere", name, at(position), schemas="MjcSiteAPI")

    rope = (
        "rel mjc:path = [</hook>, </post>, </a/eye>, </top>]; rel mjc:sideSites = </side>",
        "int[] mjc:path:indices = [0, 1, 2, 2, 3]; int[] mjc:path:segments = [0, 0, 0, 1, 1]",
        "double[] mjc:path:divisors = [1, 2]; int[] mjc:sideSites:indices = [-1, 0, -1, -1, -1]",
        "double mjc:stiffness = 7; double mjc:damping = 0.5; double[] mjc:springlength = [0.1, 1]",
    )
    belt = 'token mjc:type = "fixed"; rel mjc:path = </j>; double[] mjc:path:coef = [-2]'
    capped = "double mjc:actuatorfrcrange:min = -1; double mjc:actuatorfrcrange:max = 2"
    model = load(
        prim("PhysicsScene", "scene", "double mjc:option:density = 30"),
        *map(site, ("hook", "side", "top"), [(-1, 0, 0.2), (0, 0, 3), (1, 1, 1)]),
        prim("Sphere", "post", "double radius = 0.3"),
        body("a", at((1, 0, 0)), site("eye", (0, 0, 0))),
        joint("Prismatic", "j", "", "a", ends((1, 0, 0), (0, 0, 0)), capped),
        prim("MjcTendon", "rope", *rope),
        prim("MjcTendon", "belt", belt, "double mjc:stiffness = 3; double mjc:armature = 0.2"),
        prim("MjcActuator", "pull", "rel mjc:target = </rope>; double[] mjc:gear = [3]"),
        prim("MjcActuator", "push", "rel mjc:target = </a/eye>; double[] mjc:gear = [0.5, 1, 0]"),
    )
    assert acceleration_difference(model, mujoco.MjModel.from_xml_string(RIGGED)) < 1e-6


def test_what_newtons_and_mujocos_converters_add():
    shifted = "double mjc:ref = -45; double mjc:springref = -30; float urdf:limit:effort = 7"
    limits = "float physics:lowerLimit = -160; float physics:upperLimit = -40"
    model = load(
        prim("PhysicsScene", "scene", "double mjc:compiler:setTotalMass = 4"),
        body("a", "double[] newton:inertia = [2, 3, 4, 0.1, 0.2, 0.3]"),
        body("b"),
        joint("Revolute", "ja", "", "a", shifted, limits),
        joint("Revolute", "jb", "", "b", "rel newton:mimicJoint = </ja>", schemas="NewtonMimicAPI"),
        control="torque",
    )
    found = model.default_q[0], model.joint_rest[0], model.joint_upper[0]
    np.testing.assert_allclose(np.degrees(found), [-45, -30, -40])
    np.testing.assert_allclose(body_poses(model)[1].matrix, np.eye(3))
    np.testing.assert_allclose(model.constraint_coefficients[0, :2], [np.pi / 4, 1])
    np.testing.assert_allclose(
        model.body_inertia[1] / 2, [[2, 0.1, 0.2], [0.1, 3, 0.3], [0.2, 0.3, 4]]
    )
    assert model.body_mass.tolist() == [0, 2, 2] and model.actuator_effort.tolist() == [7]
