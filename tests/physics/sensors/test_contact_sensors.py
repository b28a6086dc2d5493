"""Contact and tactile sensors, against MuJoCo's."""

import itertools

import mujoco
import numpy as np
import pytest
import trimesh

import surefoot as sf
from robots import G
from sensing import assert_gradients_are_differences, assert_reads_alike, both, joined
from surefoot.simulation.arrays import to_numpy

SCENE = """<geom name="floor" type="plane" size="5 5 1" margin="0.002"/>
<site name="left" type="box" size="0.5 0.5 0.5" pos="-0.45 0 0"/>
<body name="crate" pos="0 0 0.098" euler="0.3 0.5 20"><freejoint/>
  <geom name="crate" type="box" size="0.2 0.15 0.1" mass="3"/></body>
<body name="ball" pos="0.1 0.05 0.245"><freejoint/><geom name="ball" size="0.05" mass="1"/>
  <body name="bead" pos="0 0 0.1"><geom name="bead" size="0.02"/></body></body>
<body name="rod" pos="1 0 0.049" euler="0 89.9 0"><freejoint/>
  <geom name="rod" type="capsule" size="0.05 0.2" euler="30 0 0"/>
  <body name="knob" pos="0 0.4 0"><geom name="knob" size="0.053"/></body></body>
<body name="near" pos="-2 0 0.0535"><freejoint/><geom name="near" size="0.05"/></body>"""
FILTERS = [
    "",
    'geom1="crate"',
    'geom2="crate"',
    'geom1="crate" geom2="floor"',
    'geom1="floor" body2="rod"',
    'subtree1="rod" body2="world"',
    'body1="crate" subtree2="ball"',
    'subtree1="ball" geom2="crate"',
    'subtree1="world" subtree2="world"',
    'site="left"',
    'site="left" geom2="floor"',
    'geom1="near"',
    'body1="bead"',
]
GEOMETRY = "found dist pos normal tangent linvel angvel"


def contacts(*options):
    return "".join(f"<contact {a} {b}/>" for a, b in itertools.product(FILTERS, options))


def moving(model):
    return np.random.default_rng(0).normal(0, 0.05, model.nv)


def test_the_geometry_of_contacts_is_mujocos(tmp_path):
    options = [f'data="{GEOMETRY}" reduce="mindist" num="{count}"' for count in (1, 3, 12)]
    sim, twin = both(tmp_path, SCENE, contacts(*options, "", 'data="dist normal" reduce="mindist"'))
    theirs = assert_reads_alike(sim, twin, twin.qpos0, moving(sim.model), tolerance=1e-9)
    assert theirs[0, 0] == 8 and sim.model.sensor(1).shape == (3, 17)


def test_forces_in_the_contact_frame_are_mujocos_for_the_same_forces(tmp_path):
    """MuJoCo's sensors are given our contacts' forces, since the two laws differ."""
    options = [
        f'data="found force torque pos" reduce="{x}" num="2"' for x in ("maxforce", "netforce")
    ]
    rest = '<option cone="elliptic"/>'
    sim, twin = both(
        tmp_path, SCENE, contacts(*options, 'data="force" reduce="mindist" num="9"'), rest
    )
    state, data = sim.state(v=moving(sim.model)), mujoco.MjData(twin)
    data.qvel, listed = state.v[0], sim.contacts(state, margin=0.002)
    mujoco.mj_forward(twin, data)
    for contact in data.contact:
        row = np.linalg.norm(listed.position - contact.pos, axis=1).argmin()
        force = listed.force[row] * np.sign(listed.normal[row] @ contact.frame[:3])
        data.efc_force[contact.efc_address :][:3] = contact.frame.reshape(3, 3) @ force
    mujoco.mj_sensorAcc(twin, data)
    ours = joined(sim.measure(state, outputs=["sensors"]).sensors)[0]
    assert np.abs(ours).max() > 10
    np.testing.assert_allclose(ours, data.sensordata, atol=1e-6)


def test_contact_sensors_have_their_gradients(tmp_path):
    options = [f'data="found force torque {GEOMETRY[6:]}" reduce="mindist" num="3"']
    options.append('data="force torque pos" reduce="netforce"')
    soft = '<default><geom solref="0.02 1"/></default>'
    sim, twin = both(tmp_path, SCENE, contacts(*options), soft)
    names = "body_mass", "shape_size"
    assert_gradients_are_differences(
        sim, twin.qpos0, moving(sim.model), names=names, tolerance=1e-4
    )


@pytest.mark.parametrize("ground", [None, sf.terrain.rough(0.001), False], ids=str)
def test_a_foot_weighs_its_load_on_any_ground_and_in_any_scene(tmp_path, ground):
    world = """<geom name="floor" type="plane" size="5 5 1"/>
      <body pos="0 0 0.06"><joint type="slide"/><geom name="foot" size="0.05" mass="2"/></body>"""
    sensor = '<contact name="c" geom1="floor" geom2="foot" data="found force" reduce="netforce"/>'
    both(tmp_path, world, sensor)
    builder = sf.Builder()
    for k in range(2):
        builder.add_file(tmp_path / "model.xml", ground=ground, prefix=f"{k}/", position=(k, 0, 0))
    builder.build().save(tmp_path / "saved.npz")
    sim = sf.Simulator(sf.Model.load(tmp_path / "saved.npz"))
    path = sim.rollout(sim.state(), np.zeros((20, 0)), 10, outputs=["sensors"])
    for reading in path.sensors.values():
        assert not reading[0].any()
        assert (reading[-1, 0, 0] >= 1) == (ground is not False)
        assert reading[-1, 0, 3] == pytest.approx(2 * G * (ground is not False), rel=1e-2)


SKINS = {
    "plate": 'builtin="plate" params="7 6" scale="0.05 0.04 0.02"',
    "wedge": 'builtin="wedge" params="6 5 70 50 0.3" scale="0.05 0.04 0.02" refquat="9 1 0 2"',
    "stl": 'file="ball.stl"',
    "obj": 'file="ball.obj"',
}


@pytest.mark.parametrize(
    "other",
    [
        'type="plane" size="1 1 1" pos="0 0 -0.01" euler="9 0 0"',
        'size="0.06" pos="0 0.01 -0.06"',
        'type="capsule" size="0.03 0.02" pos="0 0 -0.03" euler="80 20 0"',
        'type="ellipsoid" size="0.06 0.04 0.03" pos="0 0 -0.03" euler="10 20 0"',
        'type="cylinder" size="0.03 0.02" pos="0 0 -0.025" euler="10 20 0"',
        'type="box" size="0.04 0.03 0.02" pos="0 0 -0.025" euler="10 20 0"',
    ],
)
def test_taxels_read_as_mujocos(tmp_path, other):
    for kind in ("stl", "obj"):
        trimesh.creation.icosphere(1, 0.022).export(tmp_path / f"ball.{kind}")
    skins = "".join(f'<geom name="{x}" type="mesh" mesh="{x}" class="skin"/>' for x in SKINS)
    world = f"""<body><joint axis="1 2 3"/><geom size="0.02" pos="0.02 0 -0.031"/></body>
      <geom {other}/><body><freejoint/><geom size="0.02"/>{skins}</body>"""
    rest = "".join(f'<mesh name="{name}" {mesh}/>' for name, mesh in SKINS.items())
    rest = f"""<asset>{rest}</asset><default><geom solref="0.1 1"/>
      <default class="skin"><geom contype="0" conaffinity="0" mass="0"/></default></default>"""
    sim, twin = both(
        tmp_path, world, "".join(f'<tactile geom="{x}" mesh="{x}"/>' for x in SKINS), rest
    )
    theirs = assert_reads_alike(sim, twin, twin.qpos0, moving(sim.model), tolerance=1e-7)[0]
    for name in sim.model.sensor_names:
        depths = theirs[sim.model.sensor(name).readings].reshape(3, -1)[0]
        assert 2 <= np.count_nonzero(depths) <= len(depths)
    assert_gradients_are_differences(sim, twin.qpos0, moving(sim.model), names=["shape_size"])


@pytest.fixture(scope="module")
def sensed_scene(tmp_path_factory):
    """With sensors of the types that search, sort or follow a camera."""
    sensors = contacts(f'data="found force {GEOMETRY[6:]}" reduce="maxforce" num="2"')
    sensors += """<fromto body1="rod" geom2="crate" cutoff="9"/>
      <rangefinder camera="c" data="point"/>
      <insidesite site="left" objtype="geom" objname="crate" enclosed="true"/><e_potential/>
      <tactile geom="ball" mesh="skin"/><subtreeangmom body="rod"/><clock/>
      <contact data="force" reduce="netforce" delay="0.003" nsample="4" interp="cubic"/>"""
    camera = '<camera name="c" mode="targetbodycom" target="ball" pos="0 -1 1" resolution="2 2"/>'
    skin = '<asset><mesh name="skin" vertex="0 0 -.06  .03 0 0  0 .04 0  -.02 -.02 .06"/></asset>'
    model = both(tmp_path_factory.mktemp("all"), SCENE + camera, sensors, skin)[0].model
    return model, np.random.default_rng(0).normal(0, 0.05, (3, model.nv))


@pytest.mark.slow
def test_a_gpu_and_a_world_alone_give_the_same_bits(sensed_scene, gpu):
    def run(device, v):
        sim = sf.Simulator(sensed_scene[0], device=device)
        path, tape = sim.record(sim.state(v=v), np.zeros((1, 0)), 3, outputs=["sensors"])
        read = {name: to_numpy(name, x)[0] for name, x in path.sensors.items()}
        grads = tape.backward(sensors={name: np.ones_like(x)[None] for name, x in read.items()})
        return np.c_[joined(read), to_numpy("q", grads.q)]

    np.testing.assert_array_equal(run(gpu, sensed_scene[1]), found := run("cpu", sensed_scene[1]))
    np.testing.assert_array_equal(run("cpu", sensed_scene[1][2:]), found[2:])


@pytest.mark.slow
def test_forward_mode_agrees_with_reverse_mode(sensed_scene):
    model, v = sensed_scene
    sim = sf.Simulator(model, dtype="float64", tolerance=1e-12)
    by_state = sim.linearize(state := sim.state(v=v), np.zeros(0), 3, outputs=["sensors"])[2]
    path, tape = sim.record(state, np.zeros((1, 0)), 3, outputs=["sensors"])
    for name, reading in path.sensors.items():
        slopes = by_state["sensors"][name].reshape(3, -1, 2 * model.nv + model.na).sum(axis=1)
        slopes = slopes[:, model.nv : 2 * model.nv]
        expected = tape.backward(sensors={name: np.ones_like(reading)}).v
        np.testing.assert_allclose(slopes, expected, atol=1e-6 * max(1, np.abs(expected).max()))
