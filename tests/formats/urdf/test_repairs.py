"""Each repair is reported, and `strict` refuses it."""

import numpy as np
import pytest

import surefoot as sf
from surefoot.formats.adjust.missing_inertia import supply_inertia
from urdf_text import BALL, LIMIT, joint, link, mesh, repairing, reported, write_urdf

ARM = link("a") + link("b")


@pytest.fixture
def load(tmp_path):
    return lambda *parts, **options: sf.load(write_urdf(tmp_path / "r.urdf", *parts), **options)


def arm(content):
    return ARM + joint("a", "b", content=content)


@pytest.mark.parametrize(
    ("content", "place", "fault"),
    [
        (link("a", moments=(1, 1, 3)), "2: <inertia> of link 'a'", "moments 1, 1, 3"),
        (
            link("a", '<inertial><mass value="1"/></inertial>', None),
            "2: <inertial>",
            "no <inertia>",
        ),
        (link("a") + link("b", mass=None) + joint("a", "b"), "3: <link> 'b'", "no inertia"),
        (
            link("a", mass=None) + link("b", BALL, None) + joint("a", "b"),
            "3: <link>",
            "no link has",
        ),
        (link("a", "<collision/>"), "2: <collision>", "no shape"),
        (link("world", mass=None) + link("a"), "2: <link> 'world'", "no joint leads"),
        (arm('<limit lower="0" upper="0"/>'), "4: <limit> of joint 'b'", "0 to 0"),
        (arm('<limit lower="1" upper="-1"/>'), "4: <limit>", "1 to -1"),
        (arm('<limit upper="1" effort="0"/>'), "4: <limit>", "effort limit 0"),
        (arm('<limit upper="1" velocity="-1"/>'), "4: <limit>", "velocity limit -1"),
        (arm(LIMIT + "<axis/>"), "4: <axis>", "no xyz"),
        (arm(LIMIT + '<origin/><origin xyz="1 0 0"/>'), "4: <origin>", "differs from the <origin>"),
        (link("a", '<inertial><mass value="2"/></inertial>'), "2: <inertial>", "differs from"),
        (link("a", mesh("a.stl", 'scale="0 0 0"')), "2: <mesh>", "scale 0"),
        (arm(LIMIT + '<origin quat_xyzw="1 0 0 0"/>'), "4: <origin>", 'version="1.1"'),
        (arm(""), "4: <joint> 'b'", "no <limit>"),
        (arm(LIMIT + '<mimic joint="c"/>'), "4: <mimic>", "no such joint"),
    ],
)
def test_strict_refuses_what_is_otherwise_repaired(load, content, place, fault):
    with repairing():
        assert reported(load(content), "repaired", fault)
    with pytest.raises(sf.FileError, match=f"r.urdf:{place}.*{fault}.*strict=True"):
        load(content, strict=True)


@pytest.mark.parametrize(
    ("content", "place", "fault"),
    [
        (arm('<limit upper="1.57."/>'), "4: <limit>", "'1.57.'"),
        (ARM + joint("a", "b", name=""), "4: <joint>", "no name"),
    ],
)
def test_a_cosmetic_repair_gives_no_warning_but_strict_refuses_it(load, content, place, fault):
    assert reported(load(content), "repaired", fault)
    with pytest.raises(sf.FileError, match=f"r.urdf:{place}.*{fault}.*strict=True"):
        load(content, strict=True)


def test_what_is_only_drawn_or_said_twice_gives_no_warning(load):
    visual = BALL.replace("collision>", "visual>").replace("0.1", "0.1f")
    model = load(link("a", visual), link("b"), joint("a", "b", content=LIMIT * 2), strict=True)
    (repair,) = (entry for entry in model.report if entry.action == "repaired")
    assert len(model.visuals) == 1 and repair.is_cosmetic and "0.1f" in repair.message


@pytest.mark.parametrize("name", ["quadruped", "cartpole"])
def test_the_built_in_robots_need_no_repair(name):
    assert not reported(sf.load(name, strict=True, self_collision=True), "repaired")


def test_strict_changes_nothing_in_a_sound_file(load):
    parts = link("world", mass=None), ARM, joint("world", "a", "fixed", ""), joint("a", "b")
    frame = link("tool", mass=None), joint("b", "tool", "fixed", ""), "<gazebo/>"
    models = [load(*parts, *frame, floating=True, strict=strict) for strict in (False, True)]
    assert models[0].digest == models[1].digest and not reported(models[0], "repaired")


def test_a_file_without_any_mass_takes_it_from_its_shapes(load):
    box = (
        '<collision><origin xyz="0 0 1"/><geometry><box size="0.1 0.2 0.3"/></geometry></collision>'
    )
    links = link("a", BALL, None), link("b", box, 0, (0, 0, 0)), link("c", mass=None)
    with repairing():
        model = load(*links, joint("a", "b"), joint("b", "c", "fixed", ""))
    np.testing.assert_allclose(model.body_mass, [0, 4 / 3 * np.pi, 6, 0])
    np.testing.assert_allclose(model.body_com[2], [0, 0, 1])
    np.testing.assert_allclose(model.body_inertia[2], np.diag([0.065, 0.05, 0.025]), atol=1e-14)


def test_a_file_without_mass_or_shapes_gets_a_kilogram_a_moving_link(load):
    links = [link(name, mass=None) for name in "abc"]
    with repairing():
        model = load(*links, joint("a", "b", "planar", ""), joint("b", "c"))
    assert model.body_mass.tolist() == [0, 0, 1, 1] and not model.joint_armature.any()


@pytest.mark.parametrize("mass", [0, 5e-324, 1e-25, 1e-12])
def test_a_token_mass_counts_as_none(load, mass):
    with repairing():
        model = load(link("a", mass=10), link("b", "", mass, (0, 0, 0)), joint("a", "b"))
    assert model.body_mass[2] == pytest.approx(1e-3)


def test_only_the_middle_of_a_massless_gimbal_gets_mass(load):
    links = link("a"), link("x", mass=None), link("y", mass=None), link("z")
    hinges = [
        joint(parent, child, content=f'{LIMIT}<axis xyz="{axis}"/>')
        for parent, child, axis in zip("axy", "xyz", ["1 0 0", "0 1 0", "0 0 1"], strict=True)
    ]
    with repairing():
        assert load(*links, *hinges).body_mass.tolist() == [0, 1, 0, 1e-3, 1]


@pytest.mark.parametrize(("reach", "can_lock"), [(1.0, False), (2.0, True)])
def test_three_hinges_of_one_body_get_armature_if_they_can_lock(reach, can_lock):
    builder = sf.Builder()
    builder.add_body("arm", mass=1, inertia=(1, 1, 1))
    for name, axis in zip("xyz", np.eye(3), strict=True):
        builder.add_joint("arm", "revolute", name=name, axis=axis, limits=(-reach, reach))
    repairs = supply_inertia(builder)
    model = builder.build()
    assert (model.joint_armature > 0).tolist() == [False, can_lock, False]
    assert ["'y'" in x.fault and "armature" in x.remedy for x in repairs] == [True] * can_lock
    np.testing.assert_array_equal(model.body_inertia[1], np.eye(3))


def test_two_slides_of_one_body_along_one_line_get_armature():
    builder = sf.Builder()
    builder.add_body("sled", mass=2, inertia=(1, 1, 1))
    for name in ("outer", "inner"):
        builder.add_joint("sled", "prismatic", name=name)
    supply_inertia(builder)
    assert builder.build().joint_armature.tolist() == [2e-3, 0]
