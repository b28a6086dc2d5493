"""What a file says of softness and margins moves bodies as it does in MuJoCo."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf
from robots import coast

OPTION = '<option timestep="0.0005" integrator="implicitfast" {}/>'
SOFT = [
    'solref="0.02 1"',
    'solref="0.05 0.3"',
    'solref="-2000 -40"',
    'solimp="0.015 1 0.031"',
    'solref="0.03 1" solimp="0.5 0.9 0.02 0.3 3"',
]


def both(folder, world, rest="", option="", seconds=1.0, ctrl=()):
    """The path of q here and in MuJoCo."""
    path = write_mjcf(folder, world, OPTION.format(option) + rest)
    sim, twin = sf.Simulator(sf.load(path)), mujoco.MjModel.from_xml_path(str(path))
    data, theirs, steps = mujoco.MjData(twin), [], round(seconds / sim.dt)
    data.ctrl = ctrl
    for _ in range(steps):
        mujoco.mj_step(twin, data)
        theirs.append(data.qpos.copy())
    return sim.rollout(sim.state(), np.tile(ctrl, (steps, 1))).q[:, 0], np.array(theirs)


def drop(ball="", floor="", height=0.15, kind='type="plane" size="1 1 1"'):
    return f"""<geom name="floor" {kind} {floor}/>
        <body pos="0 0 {height}"><freejoint/><geom name="ball" size="0.1" {ball}/></body>"""


def assert_alike(ours, theirs, touch, whole=0.06):
    """Against the deepest violation, and at rest against that which is left."""
    assert np.abs(ours - theirs).max() < whole * np.abs(np.min(theirs) - touch) + 3e-4
    assert ours[-1] - touch == pytest.approx(theirs[-1] - touch, rel=0.02, abs=2e-6)


@pytest.mark.parametrize("soft", SOFT)
@pytest.mark.parametrize(
    ("option", "friction"),
    [
        ("", 'condim="1"'),
        ("", 'friction="0.5"'),
        ('cone="elliptic"', ""),
        ('impratio="5"', 'condim="4"'),
    ],
)
def test_a_dropped_ball(tmp_path, soft, option, friction):
    ours, theirs = both(tmp_path, drop(*[f"{soft} {friction}"] * 2), option=option, seconds=1.5)
    assert_alike(ours[:, 2], theirs[:, 2], 0.1)


@pytest.mark.parametrize(
    ("ball", "floor", "pair"),
    [
        ('solref="0.06 1"', "", ""),
        ('solref="0.06 1" priority="1"', 'solref="0.01 1"', ""),
        ('solref="0.06 1"', 'solref="0.03 1" solimp="0.6 0.8 0.01" priority="2"', ""),
        ('solref="0.06 1"', 'priority="1"', ""),
        ('solref="-500 -50"', 'solref="0.03 1"', ""),
        ('solref="0.0001 1"', 'solref="0.05 1"', ""),
        ('solref="0.02 1" margin="0.01"', 'margin="0.02" gap="0.005"', ""),
        ("", "", 'solref="0.05 1" solimp="0.7 0.9 0.01" margin="0.01"'),
    ],
)
@pytest.mark.parametrize(
    "kind", ['type="plane" size="1 1 1"', 'type="box" size="1 1 0.2" pos="0 0 -0.2"']
)
def test_how_two_geoms_combine(tmp_path, ball, floor, pair, kind):
    rest = f'<contact><pair geom1="floor" geom2="ball" {pair}/></contact>' * bool(pair)
    ours, theirs = both(tmp_path, drop(ball, floor, 0.17, kind), rest, seconds=1.5)
    assert_alike(ours[:, 2], theirs[:, 2], 0.1 + 0.03 * ("gap" in floor) + 0.01 * bool(pair))


def test_a_margin_holds_hard_shapes_apart(tmp_path):
    ours, theirs = both(tmp_path, drop('margin="0.01"', 'margin="0.005"'))
    assert ours[-1, 2] == pytest.approx(0.115, abs=1e-4) == pytest.approx(theirs[-1, 2], abs=5e-4)


@pytest.mark.parametrize("stiffness", [1e3, 1e4, 1e5])
def test_an_undamped_contact_bounces(tmp_path, stiffness):
    soft = f'solref="-{stiffness} 0"'
    ours, theirs = both(tmp_path, drop(soft, soft, 0.6), seconds=1.0)
    assert ours[1000:, 2].max() == pytest.approx(theirs[1000:, 2].max(), rel=0.03)
    assert ours[1000:, 2].max() > 0.55


@pytest.mark.parametrize(("dt", "kept"), [(0.0005, 0.99), (0.002, 0.97), (0.005, 0.93)])
def test_an_undamped_contact_keeps_bouncing(dt, kept):
    builder, soft = sf.Builder(), {"solref": (-1000, 0)}
    builder.add_ground(**soft)
    builder.add_particle("ball", (0, 0, 0.3), radius=0.05, **soft)
    z = coast(builder.build(), 6, dt).q[:, 0, 2] - 0.05
    peaks = z[1:-1][(z[1:-1] > z[:-2]) & (z[1:-1] >= z[2:])]
    assert len(peaks) >= 10 and kept * 0.25 < peaks[:10].min() < peaks.max() < 0.253


SLIDER = """<body name="b"><joint name="j" type="slide" {}/>
<geom size="0.1" contype="0" conaffinity="0"/></body>"""
CORD = '<tendon><fixed name="t" {}><joint joint="j" coef="2"/></fixed></tendon>'


@pytest.mark.parametrize("soft", SOFT)
@pytest.mark.parametrize("owner", ["joint", "tendon"])
def test_a_soft_stop(tmp_path, soft, owner):
    limit = soft.replace("solref", "solreflimit").replace("solimp", "solimplimit")
    world = SLIDER.format(f'range="-0.05 1" {limit}' * (owner == "joint"))
    rest = CORD.format(f'range="-0.1 1" {limit}') * (owner == "tendon")
    ours, theirs = both(tmp_path, world, rest, seconds=1.5)
    assert_alike(ours[:, 0], theirs[:, 0], -0.05)


@pytest.mark.parametrize("soft", SOFT)
@pytest.mark.parametrize(
    "equality", ['joint joint1="j"', 'connect body1="b" anchor="0 0 0"', 'weld body1="b"']
)
def test_a_soft_equality(tmp_path, soft, equality):
    ours, theirs = both(tmp_path, SLIDER.format(""), f"<equality><{equality} {soft}/></equality>")
    assert_alike(ours[:, 0], theirs[:, 0], 0, whole=0.02)


def test_a_soft_weld_gives_to_a_torque(tmp_path):
    world = (
        '<body name="b"><freejoint/><geom type="box" size="0.1 0.02 0.02" pos="0.1 0 0"/></body>'
    )
    rest = '<equality><weld body1="b" solref="0.05 1" torquescale="3"/></equality>'
    ours, theirs = both(tmp_path, world, rest)
    assert abs(theirs[-1, 5]) > 1e-3
    np.testing.assert_allclose(ours[-1], theirs[-1], rtol=0.03, atol=1e-6)


@pytest.mark.parametrize("holder", ["contact", "stop", "equality"])
def test_it_hardens_beyond_ordinary_loads(tmp_path, holder):
    """The load is 2,400 times the weight, and would sink it by 0.5 m or more in MuJoCo's law."""
    world = SLIDER.format('range="0.0001 1" solreflimit="0.02 1"' * (holder == "stop"))
    rest = '<actuator><motor joint="j"/></actuator>'
    if holder == "contact":
        world = world.replace('contype="0" conaffinity="0"', 'solref="0.02 1"')
        world += '<geom type="plane" size="1 1 1" pos="0 0 -0.0999"/>'
    rest += '<equality><joint joint1="j" solref="0.02 1"/></equality>' * (holder == "equality")
    ours, theirs = both(tmp_path, world, rest, ctrl=[-1e5])
    assert ours.min() > -0.01 and theirs[-1, 0] < -0.1
