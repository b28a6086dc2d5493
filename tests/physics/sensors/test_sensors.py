"""Sensors, against MuJoCo's and against statics."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from machines import machine
from mjcf_text import write_mjcf
from robots import G, coast, random_inertia, random_q
from shapes import add_loose
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.model.types import SENSOR_TYPES, SITE_TYPES

OF_FRAMES = (
    "position rotation x_axis y_axis z_axis linear_velocity angular_velocity velocimeter gyro "
    "accelerometer force torque subtree_position subtree_velocity"
)


def test_a_flying_robots_sensors_read_as_mujocos():
    builder, rng, parent = sf.Builder(), np.random.default_rng(0), "world"
    for k, joints in enumerate([["free"], ["prismatic", "revolute"], [], ["ball"], ["revolute"]]):
        pose = {"position": rng.uniform(-0.3, 0.3, 3), "rotation": rng.normal(size=4)}
        mass = {"mass": rng.uniform(1, 2), "com": rng.uniform(-0.1, 0.1, 3)}
        parent = builder.add_body(f"b{k}", parent, inertia=random_inertia(rng), **pose, **mass)
        for kind in joints:
            anchor = rng.uniform(-0.1, 0.1, 3) * (kind != "free")
            builder.add_joint(
                parent, kind, name=f"{kind}{k}", axis=rng.normal(size=3), anchor=anchor
            )
        builder.add_site(
            f"s{k}", parent, position=rng.uniform(-0.2, 0.2, 3), rotation=rng.normal(size=4)
        )
        for kind in OF_FRAMES.split():
            on, _, is_relative = SENSOR_TYPES[kind]
            target, reference = (
                parent if on == "body" else f"s{k}",
                "s0" if is_relative and k > 1 else None,
            )
            builder.add_sensor(f"{kind}{k}", kind, target, reference=reference)
    builder.add_actuator("revolute1")
    model = builder.build()
    twin = to_mujoco(model, 0.005)
    data, sim = mujoco.MjData(twin), sf.Simulator(model, 1e-8, "float64", tolerance=1e-13)
    data.qpos, data.qvel, data.ctrl = random_q(model, rng, 1)[0], rng.normal(size=model.nv), 2.0
    data.xfrc_applied = rng.normal(size=(model.nbody, 6))
    mujoco.mj_forward(twin, data)
    state, forces = sim.state(q=data.qpos, v=data.qvel), data.xfrc_applied[None]
    path = sim.rollout(state, [[2.0]], forces=forces, outputs=["sensors"])
    assert list(path.sensors) == list(model.sensor_names)
    for name, reading in path.sensors.items():
        np.testing.assert_allclose(reading[0, 0], data.sensor(name).data, atol=2e-5, err_msg=name)


def test_joint_tendon_and_actuator_sensors_repeat_the_state():
    model = machine()
    path = coast(model, 0.05, ctrl=0.3, outputs=["sensors", "actuator_force"])
    read, (hook, lift, swing) = (
        path.sensors,
        map(model.joint_names.index, ("hook", "lift", "swing")),
    )
    q, v = model.joint_q_start, model.joint_v_start
    assert (read["joint_position"] == path.q[..., q[hook] : q[hook] + 4]).all()
    assert (read["joint_velocity"] == path.v[..., v[hook] : v[hook] + 3]).all()
    np.testing.assert_allclose(
        read["tendon_length"][..., 0], path.q[..., q[[lift, swing]]] @ [2, -0.3]
    )
    np.testing.assert_allclose(
        read["tendon_velocity"][..., 0], path.v[..., v[[lift, swing]]] @ [2, -0.3]
    )
    assert (read["actuator_force"] == path.actuator_force[..., :1]).all()


def scales():
    """A plate on a post. A ball lies on it off centre, and a weight hangs from it by a connect."""
    builder = sf.Builder()
    builder.add_joint(builder.add_body("post", mass=5), "prismatic", limits=(0, 1))
    builder.add_body("plate", "post", mass=0.5, inertia=(0.01,) * 3)
    builder.add_shape("plate", "box", (0.5, 0.5, 0.01))
    add_loose(builder, "sphere", (0.3, 0, 0.09), mass=2)
    builder.add_connect(
        "plate", add_loose(builder, "sphere", (0, 0.2, -0.3), mass=1), (0, 0.2, -0.1)
    )
    builder.add_site("centre", "plate", rotation=(0, 1, 0, 0))  # upside down
    for kind in ("force", "torque", "accelerometer"):
        builder.add_sensor(kind, kind, "centre")
    builder.add_sensor("saturated", "force", "centre", cutoff=20.0)
    zones = {
        "sphere": 0.02,
        "box": (0.1, 0.1, 0.01),
        "capsule": (0.01, 0.1),
        "cylinder": (0.1, 0.01),
    }
    for kind, size in zones.items():
        for name, x in ((kind, 0.3), (f"empty {kind}", -0.3)):
            builder.add_site(name, "plate", position=(x, 0, 0.005), type=kind, size=size)
            builder.add_sensor(name, "touch", name)
    return builder.build(), zones


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scales_weigh_what_lies_on_them_and_what_hangs_from_them(dtype):
    model, zones = scales()
    sim = sf.Simulator(model, dtype=dtype)
    path = sim.rollout(sim.state(), np.zeros((10, 0)), substeps=20, outputs=["sensors"])
    read = {name: values[-1, 0] for name, values in path.sensors.items()}
    assert read["force"] == pytest.approx([0, 0, -3.5 * G], abs=0.02)
    assert read["torque"] == pytest.approx([0.2 * G, 0.6 * G, 0], abs=0.02)
    assert read["accelerometer"] == pytest.approx([0, 0, -G], abs=0.01)
    assert read["saturated"][2] == pytest.approx(-20)
    for kind in zones:
        assert read[kind] == pytest.approx(2 * G, rel=1e-3) and read[f"empty {kind}"] == 0


def touching(folder, world, sites, rest=""):
    """Our model and MuJoCo's. Each site takes the place of SITES, and has a touch sensor."""
    zones = "".join(f'<site name="s{k}" {site}/>' for k, site in enumerate(sites))
    sensors = "".join(f'<touch site="s{k}"/>' for k in range(len(sites)))
    path = write_mjcf(folder, world.replace("SITES", zones), f"<sensor>{sensors}</sensor>{rest}")
    return sf.load(path), mujoco.MjModel.from_xml_path(str(path))


def settled_touches(model, twin, ctrl=(), dtype="float64"):
    sim, data = sf.Simulator(model, dtype=dtype), mujoco.MjData(twin)
    path = sim.rollout(sim.state(), np.tile(ctrl, (5, 1)), 200, outputs=["sensors"])
    data.ctrl = ctrl
    mujoco.mj_step(twin, data, 1000)
    return np.array([reading[-1, 0, 0] for reading in path.sensors.values()]), data.sensordata


FLOOR, TABLE = '<geom type="plane" size="1 1 1"', '<geom type="box" size="1 1 0.1" pos="0 0 -0.1"'
FINGER = """<body pos="0 0 0.01"><joint name="press" type="slide" axis="0 0 -1" damping="20"/>
  <geom size="0.01" mass="{}"/>{}</body>"""
PRESS = '<actuator><motor joint="press"/></actuator>'


@pytest.mark.parametrize("ground", [FLOOR, TABLE], ids=["plane", "box"])
@pytest.mark.parametrize("is_on_finger", [True, False])
def test_every_type_of_touch_site_reads_as_mujocos(tmp_path, ground, is_on_finger):
    rng, sites = np.random.default_rng(0), []
    for kind in SITE_TYPES * 40:
        drawn = rng.uniform(0.002, 0.02, 3), rng.uniform(-0.015, 0.015, 3), rng.normal(size=4)
        size, position, rotation = (" ".join(map(str, each)) for each in drawn)
        sites.append(f'type="{kind}" size="{size}" pos="{position}" quat="{rotation}"')
    own, other = ("SITES", "") if is_on_finger else ("", "SITES")
    world = f"{ground}/>{other}{FINGER.format(1, own)}"
    model, twin = touching(tmp_path, world, sites)
    # The two sink to different depths, which decides for a site that the ray only grazes.
    twin.site_size -= 2e-4
    ours, smaller = settled_touches(model, twin)
    twin.site_size += 4e-4
    _, theirs = settled_touches(model, twin)
    is_clear = smaller == theirs
    assert is_clear.sum() >= 190
    np.testing.assert_allclose(ours[is_clear], theirs[is_clear], atol=1e-3)
    felt = (theirs > 0).reshape(40, -1).sum(axis=0)
    assert felt.min() >= 4 and felt.max() <= 36


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_touch_site_outside_a_loaded_face_reads_the_load(tmp_path, dtype):
    sites = [
        'type="box" size="0.11 0.11 0.0005" pos="0 0 -0.0525"',  # 2 mm below the face
        'type="box" size="0.1 0.1 0.05"',  # the box itself, whose corners touch
        'type="box" size="0.11 0.11 0.0005" pos="0 0 0.0525"',  # above the other face
        'type="box" size="0.0995 0.0995 0.06"',  # half a millimetre short of the corners
    ]
    box = '<geom type="box" size="0.1 0.1 0.05" mass="2"/>'
    world = f'{FLOOR}/><body pos="3 -7 0.05" euler="0 0 33"><freejoint/>{box}SITES</body>'
    ours, theirs = settled_touches(*touching(tmp_path, world, sites), dtype=dtype)
    assert ours == pytest.approx([2 * G, 2 * G, 0, 0], rel=1e-3)
    assert ours[[0, 2, 3]] == pytest.approx(theirs[[0, 2, 3]], rel=1e-3)


SKIN = 'type="cylinder" size="0.005 0.0005" pos="0 0 -0.0095"'


@pytest.mark.parametrize("ground", [FLOOR, TABLE], ids=["plane", "box"])
def test_a_thin_skin_feels_a_hard_press_and_has_its_gradient(tmp_path, ground):
    model, twin = touching(tmp_path, f"{ground}/>{FINGER.format(0.1, 'SITES')}", [SKIN], PRESS)
    ours, theirs = settled_touches(model, twin, [20.0])
    assert ours == pytest.approx(20 + 0.1 * G, rel=1e-3) and ours == pytest.approx(theirs, rel=1e-3)

    sim, ctrls = sf.Simulator(model, dtype="float64", tolerance=1e-12), np.full((4, 3, 1), 20.0)
    ctrls[:, 1:, 0] += [1e-4, -1e-4]
    path, tape = sim.record(sim.state(3), ctrls, 5, outputs=["sensors"])
    ((name, read),) = path.sensors.items()
    slope = tape.backward(sensors={name: np.ones_like(read)}).ctrl[:, 0].sum()
    assert slope > 1 and slope == pytest.approx((read[:, 1] - read[:, 2]).sum() / 2e-4, rel=1e-5)


@pytest.mark.parametrize("ground", [FLOOR, TABLE], ids=["plane", "box"])
def test_a_thin_skin_feels_the_whole_of_a_landing(tmp_path, ground):
    model, _ = touching(tmp_path, f"{ground}/>{FINGER.format(1, 'SITES')}", [SKIN])
    sim = sf.Simulator(model.replace(joint_damping=0), dtype="float64")
    start = sim.state(q=-np.linspace(0.01, 0.012, 8)[:, None], v=[0.7])
    path = sim.rollout(start, np.zeros((1, 0)), 100, outputs=["sensors"])
    (read,) = path.sensors.values()
    np.testing.assert_allclose(0.2 * read[0], 0.2 * G + 0.7 - path.final.v, rtol=1e-5)


def test_an_accelerometer_feels_a_whole_bounce():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_ground(restitution=0.5)
    builder.add_particle("ball", (0, 0, 0.1), restitution=0.5)
    builder.add_sensor("imu", "accelerometer", builder.add_site("imu", "ball"))
    path = coast(builder.build(), 0.1, v=[0, 0, -2], outputs=["sensors"])
    assert path.sensors["imu"].sum() * 0.005 == pytest.approx(3, rel=1e-4)


def test_the_torque_of_a_contact_is_about_its_bodys_origin():
    path = coast(scales()[0], 1, outputs=["contact_torque"])
    assert path.contact_torque[-1, 0, 2] == pytest.approx([0, 0.6 * G, 0], abs=0.01)
