import numpy as np
import pinocchio as pin
import pytest
import trimesh

import surefoot as sf
from robots import GO1, coast
from urdf_text import BALL, LIMIT, joint, link, mesh, repairing, reported, write_urdf


@pytest.fixture
def load(tmp_path):
    def load(*elements, at="robot.urdf", **options):
        return sf.load(write_urdf(tmp_path / at, *elements), **options)

    return load


def test_fixed_children_without_inertials_add_no_mass_but_collide(load):
    feet = [(x, y, -0.5) for x in (-1, 1) for y in (-1, 1)]
    parts = [link("body", mass=2)]
    for k, foot in enumerate(feet):
        origin = '<origin xyz="{} {} {}"/>'.format(*foot)
        parts += [link(f"foot{k}", BALL, mass=None), joint("body", f"foot{k}", "fixed", origin)]
    model = load(*parts, floating=True, ground=True)
    assert model.body_mass.tolist() == [0, 2, 0, 0, 0, 0]
    assert model.default_q[2] == pytest.approx(0.6) and reported(model, "raised")
    path = coast(model, 1, outputs=["body_position", "contact_force"])
    np.testing.assert_allclose(path.body_position[-1, 0, 2:], np.add(feet, [0, 0, 0.6]), atol=1e-3)
    np.testing.assert_allclose(path.contact_force[-1, 0, 2:, 2], 2 * 9.81 / 4)


@pytest.mark.parametrize("rpy", ["0 0 1.5707963267948966", "0.3 -0.8 2"])
def test_a_turned_inertial_frame(load, tmp_path, rpy):
    model = load(link("a", moments=(1, 2, 2.5), origin=f'<origin xyz="1 2 3" rpy="{rpy}"/>'))
    theirs = pin.buildModelFromUrdf(str(tmp_path / "robot.urdf"), pin.JointModelFreeFlyer())
    np.testing.assert_allclose(model.body_inertia[1], theirs.inertias[1].inertia, atol=1e-14)
    np.testing.assert_allclose(model.body_com[1], [1, 2, 3])


def test_a_missing_origin_is_zero(load):
    zero = '<origin xyz="0 0 0" rpy="0 0 0"/>'
    assert load(link("a")).digest == load(link("a", origin=zero)).digest


def test_an_impossible_inertia_is_repaired_and_reported(load):
    with repairing():
        model = load(link("a", moments=(1, 1, 3)))
    np.testing.assert_allclose(model.body_inertia[1], np.diag([1.5, 1.5, 3]))
    assert reported(model, "repaired", "'a'", "1, 1, 3")


def test_only_massless_links_that_need_mass_get_it(load):
    chain = [link("a"), link("between", mass=None), link("c"), link("tip", mass=None)]
    across = LIMIT + '<axis xyz="0 1 0"/>'
    joints = [joint("a", "between"), joint("between", "c", content=across), joint("c", "tip")]
    with repairing():
        model = load(*chain, *joints)
    assert model.body_mass[2] == 0 < model.body_mass[4] < 1e-3
    assert reported(model, "repaired", "'tip'") and not reported(model, "repaired", "between")


@pytest.mark.parametrize(
    ("kind", "floating", "nq"),
    [
        ("fixed", None, 0),
        ("fixed", True, 7),
        ("floating", None, 7),
        ("floating", True, 7),
        ("floating", False, 0),
    ],
)
def test_a_world_link_is_the_world(load, kind, floating, nq):
    base = joint("world", "base", kind, '<origin xyz="1 2 3"/>')
    model = load(link("world", mass=None), link("base"), base, floating=floating)
    assert (model.body_names, model.nq, model.nu) == (("world", "base"), nq, 0)
    position = coast(model.replace(gravity=0), 0.005, outputs=["body_position"]).body_position
    assert position[0, 0, 1].tolist() == [1, 2, 3]


def test_a_floating_joint_under_a_link_makes_a_tree_of_its_own(load):
    origin = '<origin xyz="1 0 0" rpy="0 0 1.5707963267948966"/>'
    joints = joint("a", "b", content=LIMIT + origin), joint("b", "c", "floating", origin)
    model = load(link("a"), link("b"), link("c"), *joints)
    np.testing.assert_allclose(model.default_q, [0, 1, 1, 0, 0, 0, 0, 1], atol=1e-15)
    assert reported(model, "'c'", "child of the world")


def test_joints_limits_and_actuators(load):
    contents = {
        "plain": LIMIT + '<dynamics damping="0.5" friction="0.25"/><axis xyz="0 3 4"/>',
        "zeros": '<limit lower="0" upper="0" effort="0" velocity="0"/>',
        "bent": '<limit lower="0.5" upper="2" effort="3" velocity="1e30"/>',
        "follower": LIMIT + '<mimic joint="plain"/><safety_controller k_velocity="1"/>',
    }
    parts = [link(name) + joint("a", name, content=content) for name, content in contents.items()]
    with repairing():
        model = load(link("a"), *parts, control="position", kp=[1, 2, 3], armature=0.125)
    assert model.actuator_names == ("plain", "zeros", "bent")
    assert model.actuator_effort.tolist() == [10, np.inf, 3]
    assert model.actuator_velocity_limit.tolist() == [5, np.inf, np.inf]
    assert model.joint_lower.tolist() == [-1, -np.inf, 0.5, -1]
    assert model.default_q.tolist() == [0, 0, 0.5, 0]
    assert (model.joint_damping[0], model.joint_friction[0], *model.joint_axis[0]) == pytest.approx(
        (0.5, 0.25, 0, 0.6, 0.8)
    )
    assert (model.joint_armature == 0.125).all() and model.actuator_kp.tolist() == [1, 2, 3]
    for words in [("zeros", "effort"), ("zeros", "no room"), ("safety",), ("kd",)]:
        assert reported(model, *words)


@pytest.mark.parametrize("suffix", ["STL", "obj", "dae"])
@pytest.mark.parametrize("start", ["package://pkg/meshes", "../meshes", "file://{}/pkg/meshes"])
def test_meshes_are_found_scaled_and_hulled(load, tmp_path, start, suffix):
    (tmp_path / "pkg/meshes").mkdir(parents=True)
    box = trimesh.creation.box((2, 4, 6)).subdivide().apply_translation((0, 0, 1))
    box.export(tmp_path / f"pkg/meshes/Fixed base.{suffix}")
    shape = mesh(f"{start.format(tmp_path)}/Fixed base.{suffix}", 'scale="0.1 0.1 -0.1"')
    model = load(link("a", shape), at="pkg/urdf/robot.urdf", floating=True, ground=True)
    assert len(model.hull_vertices) == 8
    np.testing.assert_allclose(model.shape_size[1], [0.1, 0.2, 0.3])
    assert coast(model, 0.5).final.q[0, 2] == pytest.approx(0.4, abs=1e-3)


def test_missing_meshes(load, tmp_path):
    lost = link("a", mesh("package://pkg/lost.stl"))
    with pytest.raises(sf.FileError, match=r"(?s)robot.urdf:2.*Tried:.*pkg/lost\.stl"):
        load(lost)
    assert reported(load(lost, missing_meshes="skip"), "collision mesh", "lost.stl")
    assert reported(load(lost.replace("collision", "visual")), "visual mesh", "lost.stl")
    (tmp_path / "far/pkg").mkdir(parents=True)
    trimesh.creation.box().export(tmp_path / "far/pkg/lost.stl")
    assert load(lost, package_paths=[tmp_path / "far"]).shape_types == ("hull",)
    (tmp_path / "far/pkg/lost.stl").write_text("not a mesh")
    with pytest.raises(sf.FileError, match=r"lost\.stl"):
        load(lost, package_paths=[tmp_path / "far"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (link("a") + link("a"), r":3: <link> 'a': another link"),
        (link("a") + link("b"), "'a', 'b' have no parent"),
        (link("a") + joint("a", "b"), "no link named 'b'"),
        (link("a") + link("b") + link("c") + joint("b", "c") + joint("c", "b"), "loop"),
        (link("a") + link("b") + joint("a", "b") + joint("a", "b", name="again"), "two parents"),
        (link("a") + link("b") + joint("a", "b", "screw"), "'screw' is not supported"),
        (link("a") + link("b") + joint("a", "b", content='<axis xyz="0 0 0"/>'), ":4:.*axis"),
        (link("a", mass="1,5"), "<mass> of link 'a': value='1,5' must be a number"),
        (link("a", mass="nan"), "must be a number"),
        (link("a", mass=-1), ":2:.*mass must not be negative"),
        (link("a", BALL.replace("sphere", "cone")), "<cone>"),
        ("<xacro:include/>", "xacro"),
        ("<link>", ":2: not well-formed"),
    ],
)
def test_a_bad_file_is_refused_by_line_and_cause(load, content, message):
    with pytest.raises(sf.FileError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "speed"}, "unknown control"),
        ({"kp": 3}, "kp needs control"),
        ({"control": "position", "kp": [1, 2, 3]}, r"kp must have shape \(2,\)"),
        ({"control": "velocity", "kd": -1}, "kd must be finite and not negative"),
        ({"floating": "yes"}, "floating must be True or False"),
        ({"friction": -0.1}, "friction must not be negative"),
        ({"self_collision": "yes"}, "self_collision must be True or False"),
        ({"decompose": 5}, "decompose must be True, False or"),
        ({"missing_meshes": "ignore"}, "missing_meshes"),
    ],
)
def test_impossible_options_are_named(options, message):
    with pytest.raises(sf.ArgumentError, match=message):
        sf.load("cartpole", **options)


def test_the_go1_keeps_every_link_and_its_mass():
    with repairing():
        ours = sf.load(GO1, floating=True)
    theirs = pin.buildModelFromUrdf(str(GO1), pin.JointModelFreeFlyer())
    links = {frame.name for frame in theirs.frames if frame.type == pin.FrameType.BODY}
    assert set(ours.body_names[1:]) == links
    assert ours.body_mass.sum() == pytest.approx(pin.computeTotalMass(theirs), rel=1e-12)
    assert sf.load("quadruped").body_mass.sum() == pytest.approx(ours.body_mass.sum(), rel=0.05)


@pytest.mark.parametrize(("floating", "nq"), [(None, 7), (True, 7), (False, 0)])
def test_a_massless_root_that_holds_a_floating_base_counts_as_the_world(load, floating, nq):
    parts = (
        link("odom", mass=0, moments=(0, 0, 0)),
        link("base"),
        joint("odom", "base", "floating", ""),
    )
    assert load(*parts, floating=floating).nq == nq


def test_a_fixed_robot_inside_the_ground_is_reported(load):
    model = load(link("a"), link("b", BALL), joint("a", "b"), ground=True)
    assert reported(model, "'b'", "0.1 m inside a plane")
