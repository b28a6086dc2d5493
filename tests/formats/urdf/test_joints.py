"""Mimic and planar joints."""

import numpy as np
import pinocchio as pin
import pytest

import surefoot as sf
from robots import coast
from urdf_text import joint, link, repairing, reported, write_urdf


@pytest.fixture
def load(tmp_path):
    return lambda *parts, **options: sf.load(write_urdf(tmp_path / "r.urdf", *parts), **options)


def finger(name, lower=-1, upper=1, mimic="", axis="1 0 0", mass=1):
    content = f'<axis xyz="{axis}"/><limit lower="{lower}" upper="{upper}" effort="100"/>{mimic}'
    return link(name, mass=mass) + joint("palm", name, "prismatic", content)


def mimics(driver, multiplier=1, offset=0):
    return f'<mimic joint="{driver}" multiplier="{multiplier}" offset="{offset}"/>'


def test_a_mimic_holds_and_its_load_reaches_the_driver(load):
    fingers = finger("left"), finger("right", mimic=mimics("left", -1, 0.01), axis="0 0 1", mass=2)
    model = load(link("palm"), *fingers, control="position", kp=1000, kd=100)
    assert model.actuator_names == ("left",) and model.default_q.tolist() == [0, 0.01]
    path = coast(model, 2, ctrl=0.03, outputs=["actuator_force"])
    np.testing.assert_allclose(path.q[:, 0, 1], 0.01 - path.q[:, 0, 0], atol=1e-4)
    # Only the follower feels gravity, and the servo holds its weight.
    assert path.actuator_force[-1, 0, 0] == pytest.approx(-2 * 9.81, rel=1e-4)
    assert path.final.q[0, 0] == pytest.approx(0.03 + 2 * 9.81 / 1000, rel=1e-4)


def test_a_chain_declared_backwards_moves_as_one_mass(load):
    tip, middle = finger("c", -9, 9, mimics("b", 3, 0.1)), finger("b", -9, 9, mimics("a", -2, 0.2))
    model = load(link("palm"), tip, middle, finger("a", 0.25, 1))
    np.testing.assert_allclose(model.default_q, [-0.8, -0.3, 0.25])
    assert model.actuator_names == ("a",)
    speeds = coast(model, 0.5, ctrl=41.0).final.v[0]  # the masses count 1 + 2² + 6² times
    np.testing.assert_allclose(speeds, [-3, -1, 0.5], rtol=1e-3)


def test_limits_that_would_jam_the_driver_are_dropped(load):
    with repairing():
        model = load(link("palm"), finger("a", 0, 0.04), finger("b", 0, 0.04, mimics("a", -1)))
    assert model.joint_lower.tolist() == [0, -np.inf] and model.joint_upper[1] == np.inf
    assert reported(model, "repaired", "'b'", "no room to move")


def test_narrower_limits_are_kept_and_the_default_obeys_them(load):
    model = load(link("palm"), finger("a"), finger("b", 0.5, 1.5, mimics("a", -2)))
    assert model.joint_lower.tolist() == [-1, 0.5] and model.default_q.tolist() == [-0.25, 0.5]
    assert reported(model, "'b'", "'a' between -0.75 and -0.25")


def test_the_mimic_of_a_fixed_joint_stays_at_its_offset(load):
    held = finger("b", mimic=mimics("a", 2, 0.3), axis="0 0 1")
    model = load(link("palm"), link("a"), joint("palm", "a", "fixed", ""), held)
    assert model.nu == 0 and reported(model, "fixed joint 'a'")
    assert coast(model, 0.5).final.q[0, 0] == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize(("driver", "words"), [("nobody", "no such joint"), ("a", "itself")])
def test_a_mimic_without_a_driver_moves_on_its_own(load, driver, words):
    with repairing():
        model = load(link("palm"), finger("a", mimic=mimics(driver)))
    assert (model.nu, model.nconstraint) == (1, 0) and reported(model, "repaired", words)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (finger("b", mimic=mimics("a")), r":4: <mimic> of joint 'a'.*cycle: a -> b -> a"),
        (link("b") + joint("palm", "b", "planar", ""), "'b' has more than one axis"),
        (link("b") + joint("palm", "b", "spherical", ""), "'b' is ball"),
        (link("b") + joint("palm", "b", "planar", mimics("a")), "one axis"),
    ],
)
def test_impossible_mimics_are_refused(load, other, message):
    with pytest.raises(sf.FileError, match=message):
        load(link("palm"), finger("a", mimic=mimics("b")), other)


def test_a_planar_joint_against_pinocchio(load, tmp_path):
    puck = link("puck", mass=2, moments=(1, 2, 2.5), origin='<origin xyz="0.1 0.2 0.3"/>')
    slope = '<origin xyz="1 0 0" rpy="0.4 0.2 1"/><axis xyz="0 0 1"/>'
    model = load(link("table"), puck, joint("table", "puck", "planar", slope))
    assert model.joint_names == model.actuator_names == ("puck_x", "puck_y", "puck_turn")
    theirs = pin.buildModelFromUrdf(str(tmp_path / "r.urdf"))
    sim = sf.Simulator(model, dtype="float64")
    # Unturned and at rest, Pinocchio's velocity in the link's axes is the slides' own.
    force = np.array([1.0, -2, 0.5])
    expected = pin.aba(theirs, theirs.createData(), pin.neutral(theirs), np.zeros(3), force)
    np.testing.assert_allclose(sim.acceleration(sim.state(), force)[0], expected)


@pytest.mark.parametrize("normal", [(1, 0, 0), (0, -1, 0), (0, 0, 2), (1, 2, 2)])
def test_a_planar_joints_axis_is_its_normal(load, normal):
    axis = '<axis xyz="{} {} {}"/>'.format(*normal)
    axes = load(link("a"), link("b"), joint("a", "b", "planar", axis)).joint_axis
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-15)
    np.testing.assert_allclose(
        [axes[2], np.cross(*axes[:2])], [normal / np.linalg.norm(normal)] * 2
    )
