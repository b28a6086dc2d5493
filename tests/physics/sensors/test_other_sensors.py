"""Sensors of frames, cameras and time, against MuJoCo's; and what the builder refuses."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf
from robots import random_q
from sensing import assert_gradients_are_differences, assert_reads_alike, both
from surefoot.model.types import MOUNT_MODES

LENSES = [
    'fovy="70"',
    'projection="orthographic" fovy="3"',
    'sensorsize="0.04 0.03" focal="0.03 0.02" principal="0.01 0.02"',
    'sensorsize="0.04 0.03" focalpixel="4 3" principalpixel="2 1"',
    "",
]
CAMERAS = "".join(
    f'<camera name="{mode}" mode="{mode}" target="far" pos="0.1 0 0.5" euler="20 0 9" '
    f'resolution="4 3" {lens}/>'
    for mode, lens in zip(MOUNT_MODES, LENSES, strict=True)
)
ROBOT = f"""<geom type="plane" size="9 9 1" pos="0 0 -3"/><site name="mark" pos="0.3 2 -1"/>
<body name="base" euler="0 10 20"><freejoint/><geom type="box" size="0.1 0.2 0.3"/>
  <body name="arm" pos="0.3 0 0"><joint name="a" axis="1 1 0"/>{CAMERAS}
    <geom name="rod" type="capsule" size="0.05 0.2" pos="0 0.1 0"/>
    <site name="tip" pos="0.1 0.2 0" euler="170 20 0"/>
    <body name="far" pos="0 1 0"><joint type="ball"/><geom size="0.3" pos="0.1 0 0"/>
      <body pos="0 0 0.6"><joint type="slide"/><geom size="0.2"/></body></body></body></body>"""
FRAMES = [("site", "tip"), ("body", "arm"), ("xbody", "far"), ("geom", "rod"), ("site", "mark")]
FRAMES += [("camera", mode) for mode in MOUNT_MODES]
SENSORS = "".join(
    f'<frame{what} objtype="{kind}" objname="{name}"/>'
    for what in ("linacc", "angacc", "pos", "linvel", "zaxis")
    for kind, name in FRAMES
)
SENSORS += "".join(f'<subtreeangmom body="{name}"/>' for name in ("world", "base", "arm", "far"))
SENSORS += "".join(
    f"""<camprojection camera="{name}" site="mark"/><rangefinder camera="{name}" cutoff="3"/>
    <rangefinder camera="{name}" data="dist dir origin point normal depth"/>
    <framepos objtype="site" objname="tip" reftype="camera" refname="{name}"/>
    <framequat objtype="camera" objname="{name}"/>"""
    for name in MOUNT_MODES
)
SENSORS += """<rangefinder site="tip" data="dir point depth"/><user dim="2"/>
  <magnetometer site="tip"/><magnetometer site="tip" cutoff="0.1"/><clock/>"""
OPTIONS = '<option magnetic="0.2 -0.3 0.4"><flag contact="disable"/></option>'


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    sim, twin = both(tmp_path_factory.mktemp("robot"), ROBOT, SENSORS, OPTIONS)
    rng = np.random.default_rng(0)
    return sim, twin, random_q(sim.model, rng, 8), rng.normal(size=(8, sim.model.nv))


def test_frames_cameras_and_fields_read_as_mujocos(robot):
    assert_reads_alike(*robot, tolerance=1e-5)  # MuJoCo keeps a lens in float32
    assert robot[0].model.sensor("rangefinder61").shape == (3, 4, 14)


def test_they_have_their_gradients(robot):
    sim, _, q, v = robot
    names = "sensor_magnetic", "body_com", "site_offset"
    assert_gradients_are_differences(sim, q[0], v[0], names=names)


LIMITED = """<body pos="0 0 2"><geom size="0.1"/></body><site name="hook" pos="0 0 1.5"/>
<body pos="0 0 1"><joint name="hinge" axis="0 1 0" range="-10 15" margin="0.05" stiffness="3"
    armature="0.1" springref="5"/><geom size="0.1" pos="0.3 0 0"/></body>
<body pos="1 0 1"><joint name="ball" type="ball" range="0 100" stiffness="2"/>
  <geom size="0.1" pos="0.3 0 0"/></body>
<body pos="2 0 1"><joint name="slide" type="slide" range="-0.2 0.1"/><geom size="0.1"/></body>
<body pos="3 0 1"><joint name="free" axis="0 1 0"/><geom size="0.1" pos="0.3 0 0"/></body>
<body pos="0 1 1"><joint name="hung" type="slide"/><geom size="0.1"/><site name="eye"/></body>"""
TENDONS = """<default><joint solreflimit="0.1 1"/><tendon solreflimit="0.1 1"/></default>
<option timestep="1e-8"/>
<tendon><fixed name="fixed" range="-0.3 0.4" stiffness="5"><joint joint="free" coef="2"/></fixed>
  <spatial name="spatial" range="1.05 1.2" stiffness="7" armature="0.3">
    <site site="hook"/><site site="eye"/></spatial></tendon>"""


@pytest.mark.parametrize(("fields", "speed"), [(("pos", "vel"), 1.0), (("frc",), 0.0)])
def test_limits_and_energies_read_as_mujocos(tmp_path, fields, speed):
    """Forces are taken at rest, since MuJoCo's stops ignore the curving of a ball's or a cord's."""
    owners = [("joint", x) for x in ("hinge", "ball", "slide")]
    owners += [("tendon", x) for x in ("fixed", "spatial")]
    sensors = "<e_potential/><e_kinetic/>" + "".join(
        f'<{on}limit{field} {on}="{name}"/>' for field in fields for on, name in owners
    )
    sim, twin = both(tmp_path, LIMITED, sensors, TENDONS)
    rng = np.random.default_rng(0)
    # Much further past a stop, ours would harden.
    q, v = rng.uniform(-0.22, 0.3, (30, 8)), rng.normal(0, speed, (30, 7))
    q[:, 1:5] /= np.linalg.norm(q[:, 1:5], axis=1, keepdims=True)
    q[:, 7] = np.linspace(-0.2, 0.2, 30)
    theirs = assert_reads_alike(sim, twin, q, v, tolerance=1e-9 if speed else 2e-4)  # of 100 N
    is_past = theirs[:, 2:] != 0
    assert is_past.any(axis=0).all() and not is_past.all(axis=0).any()
    names = "joint_stiffness", "tendon_stiffness", "body_mass"
    sim = sf.Simulator(sim.model, 0.002, "float64", tolerance=1e-13)
    assert_gradients_are_differences(sim, q[is_past.sum(axis=1).argmax()], v[0], names=names)


def test_an_exported_model_reads_as_its_file_does(robot, tmp_path):
    sensors = """<contact geom1="rod" subtree2="far" data="found pos" num="2" reduce="mindist"/>
      <contact site="tip"/><distance body1="base" site2="mark" cutoff="9"/><e_kinetic/>
      <insidesite site="tip" objtype="xbody" objname="far" enclosed="true"/><fromto geom1="rod"
      body2="base"/><insidesite site="tip" objtype="camera" objname="track"/>"""
    sim, _ = both(tmp_path, ROBOT, SENSORS + sensors, '<option magnetic="1 2 3"/>')
    sim.model.export(tmp_path / "exported.xml")
    twin = mujoco.MjModel.from_xml_path(str(tmp_path / "exported.xml"))
    assert_reads_alike(sim, twin, *robot[2:], tolerance=1e-5)


def test_a_clock_reads_each_worlds_time_in_every_call():
    builder = sf.Builder()
    builder.add_particle("ball", (0, 0, 0))
    builder.add_sensor("now", "clock")
    sim = sf.Simulator(builder.build(), 0.01, "float64")
    start = sim.state(2).replace(time=np.array([0.0, 5.0]))
    path, tape = sim.record(start, np.zeros((3, 0)), 2, outputs=["sensors"])
    np.testing.assert_allclose(path.sensors["now"][..., 0], start.time + np.c_[[0.02, 0.04, 0.06]])
    assert tape.backward(sensors={"now": np.ones((3, 2, 1))}).time.tolist() == [3, 3]
    assert sim.measure(start, outputs=["sensors"]).sensors["now"].ravel().tolist() == [0, 5]
    stepped = sim.step(start, np.zeros(0), outputs=["sensors"])
    assert stepped.outputs.sensors["now"].ravel() == pytest.approx([0.01, 5.01])
    timed = sf.Simulator(sim.model, 0.01, cost=lambda world: world.measure("sensors")["now"][0])
    assert timed.rollout(timed.state(), np.zeros((2, 0))).cost.ravel() == pytest.approx(
        [0.01, 0.02]
    )


@pytest.mark.parametrize("keeps", ["", 'fuse="false"', 'gravcomp="0.01"', 'name="named"'])
@pytest.mark.parametrize("fuses", ["false", "true"])
def test_sensors_see_the_bodies_that_fusestatic_leaves(tmp_path, fuses, keeps):
    world = f"""<geom type="plane" size="1 1 1"/><body name="a" pos="0 0 1"><joint type="slide"/>
      <geom size="0.1"/><site name="s" size="2" euler="180 0 0"/>
      <body {keeps} pos="0.01 0 -0.901"><geom size="0.1" mass="9"/></body></body>
      <body name="other" pos="1 0 0.2"><geom size="0.05"/></body>"""
    sensors = """<rangefinder site="s"/><contact body1="a"/><framepos objtype="body" objname="a"/>
      <distance body1="a" body2="other" cutoff="9"/>"""
    sensors += '<subtreecom body="named"/>' * ("name" in keeps)
    rest = f'<compiler fusestatic="{fuses}"/>'
    sim, twin = both(tmp_path, world, sensors, rest)
    is_fused = assert_reads_alike(sim, twin, [0.0])[0, 1] == 1
    assert is_fused == (fuses == "true" and not keeps)
    sim, _ = both(tmp_path, world, sensors + '<touch name="t" site="s"/>', rest)
    assert (sim.measure(sim.state(), outputs=["sensors"]).sensors["t"] > 0) == is_fused


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"type": "contact", "data": "force found"}, "in that order"),
        ({"type": "contact", "data": "forse"}, "force"),
        ({"type": "contact", "data": "linvel", "reduce": "netforce"}, "no linvel"),
        ({"type": "contact", "count": 0}, "count"),
        ({"type": "contact", "reference": "site:s"}, "one site at most"),
        ({"type": "contact", "target": "shape:b"}, "unknown shape"),
        ({"type": "contact", "target": 3}, "body, shape or site"),
        ({"type": "distance", "target": "b"}, "needs a reference"),
        ({"type": "distance", "target": "b", "reference": "world"}, "heightfield"),
        ({"type": "distance", "target": "b", "reference": "s", "cutoff": -1}, "cutoff"),
        ({"type": "protrusion", "target": "b", "reference": "b"}, "one site"),
        ({"type": "projection", "target": "camera:c", "reference": "s"}, "must be a camera"),
        ({"type": "rangefinder", "target": "camera:fish"}, "fisheye"),
        ({"type": "inside", "target": "s"}, "site"),
        ({"type": "gyro", "target": "s", "count": 2}, "takes no count"),
        ({"type": "gyro", "target": "s", "cutoff": 0}, "cutoff"),
        ({"type": "clock", "target": "s"}, "takes no target"),
        ({"type": "tactile", "target": "s", "taxels": [1, 2]}, "taxels"),
    ],
)
def test_a_wrong_sensor_is_refused_and_adds_nothing(arguments, message):
    builder = sf.Builder()
    builder.add_terrain(sf.terrain.rough(0.01))
    builder.add_site("s", builder.add_particle("b", (0, 0, 1)))
    builder.add_viewpoint("c")
    builder.add_viewpoint("fish", projection="fisheye")
    before = builder.build().digest
    with pytest.raises(sf.ArgumentError, match=message):
        builder.add_sensor("wrong", **arguments)
    assert builder.build().digest == before


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        ('<contact geom1="rod" body1="arm"/>', "exactly one of geom1"),
        ('<contact data="dist found"/>', "in that order"),
        ('<contact reduce="least"/>', "unknown reduce"),
        ('<distance geom1="rod"/>', "exactly one of geom2"),
        ('<rangefinder camera="fixd"/>', "unknown camera"),
        ('<clock cutoff="-1"/>', "must not be negative"),
    ],
)
def test_a_malformed_sensor_is_refused_with_its_place(tmp_path, sensor, message):
    with pytest.raises(sf.FileError, match=rf"model.xml:\d+: <\w+>.*{message}"):
        sf.load(write_mjcf(tmp_path, ROBOT, f"<sensor>{sensor}</sensor>"))
