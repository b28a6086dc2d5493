import mujoco
import numpy as np
import pytest

import surefoot as sf
from machines import machine
from robots import quadruped, rotation
from scenes import HEIGHTS, playground, tangle
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.touching import Touching
from surefoot.model.default_pose import body_poses


def start(model):
    twin = to_mujoco(model, 0.002)
    data = mujoco.MjData(twin)
    mujoco.mj_forward(twin, data)
    return twin, data


@pytest.mark.parametrize("shift", [0, 0.3])
def test_bodies_and_shapes_are_in_the_same_places(shift):
    twin, data = start(model := playground())
    np.testing.assert_allclose(twin.qpos0, model.default_q)
    np.testing.assert_allclose(twin.body_mass, model.body_mass)
    assert twin.geom_bodyid.tolist() == model.shape_body.tolist()
    data.qpos += shift
    poses = body_poses(model.replace(default_q=data.qpos))
    mujoco.mj_forward(twin, data)
    for k in range(2, model.nshape):
        pose = poses[model.shape_body[k]] @ Pose(model.shape_offset[k], model.shape_orientation[k])
        np.testing.assert_allclose(data.geom_xpos[k], pose.position, atol=1e-7)
        if model.shape_types[k] != "hull":  # which MuJoCo turns to its principal axes
            np.testing.assert_allclose(data.geom_xmat[k].reshape(3, 3), pose.matrix, atol=1e-12)
            np.testing.assert_allclose(twin.geom_size[k], model.shape_size[k])


def test_springs_and_motors_act_along_the_worlds_axes():
    twin, data = start(model := playground())
    data.qvel[:3], data.ctrl = (1, 2, 3), 5
    mujoco.mj_forward(twin, data)
    span = body_poses(model)[2].apply(np.array([0, 0, 1])) - model.default_q[:3]
    along = span / np.linalg.norm(span)
    tension = 40 * (np.linalg.norm(span) - 0.5) - 0.3 * along @ (1, 2, 3)
    np.testing.assert_allclose(data.qfrc_passive[:3], tension * along)
    np.testing.assert_allclose(data.qfrc_passive[9:12], -2 * model.default_q[10:13])
    assert data.qfrc_actuator[9:12].tolist() == [0, 5, 0]


def test_a_free_joints_spring_rests_where_ours_does():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_body("a", position=(1, 2, 3), rotation=(4, 1, 2, 3), mass=2, inertia=(1, 1, 1))
    builder.add_joint("a", "free", stiffness=3.0)
    model = builder.build().replace(joint_rest=[0.1, 0.2, 0.3, 0.4, -0.5, 0.6])
    sim = sf.Simulator(model, dtype="float64")
    np.testing.assert_allclose(start(model)[1].qacc, sim.acceleration(sim.state())[0], atol=1e-9)


@pytest.mark.parametrize(("bodies", "seed"), [(n, seed) for n in (4, 30) for seed in range(8)])
def test_the_same_pairs_collide(bodies, seed, tmp_path):
    model = tangle(seed, bodies, surfaces_move=False)
    twin, shapes = to_mujoco(model, 0.002), np.arange(model.nshape)
    data = mujoco.MjData(twin)
    mujoco.mj_kinematics(twin, data)
    mujoco.mj_collision(twin, data)
    ours = np.argwhere(np.triu(Touching(model).allows(shapes[:, None], shapes)))
    assert sorted(np.sort(data.contact.geom).tolist()) == ours.tolist()
    model.export(tmp_path / "tangle.xml")
    back = sf.load(tmp_path / "tangle.xml")
    kept = np.flatnonzero(model.shape_group | model.shape_mask)  # the others are only drawn
    again = np.argwhere(np.triu(Touching(back).allows(*np.indices([back.nshape] * 2))))
    assert kept[again].tolist() == ours.tolist()


def test_a_robot_on_the_ground_costs_mujoco_no_exclusions():
    assert to_mujoco(quadruped(), 0.002).nexclude == 0


def height_at(heights, u, v):
    """At a place counted in cells."""
    x, y = int(u), int(v)
    u, v = u - x, v - y
    corner = heights[x + 1, y] if u > v else heights[x, y + 1]
    return (1 - max(u, v)) * heights[x, y] + abs(u - v) * corner + min(u, v) * heights[x + 1, y + 1]


@pytest.mark.parametrize("heights", [HEIGHTS, np.full((4, 6), 0.2)])
def test_a_height_field_has_the_same_surface(heights):
    builder, turn, place = sf.Builder(), (5, 1, -1, 2), np.array([1, 2, 3])
    builder.add_shape(
        "world", "heightfield", (2, 3), heights=heights, position=place, rotation=turn
    )
    builder.add_particle("probe", (0, 0, 99), radius=0.01)
    (twin, data), axes = start(builder.build()), rotation(turn).as_matrix()
    for u, v in np.random.default_rng(0).uniform((0, 0), (3, 5), (40, 2)):
        point = place + axes @ [4 * u / 3 - 2, 6 * v / 5 - 3, height_at(heights, u, v)]
        up = axes[:, 2].copy()
        distance = mujoco.mj_ray(twin, data, point + up, -up, None, 1, 1, np.zeros(1, np.int32))
        assert distance == pytest.approx(1, abs=1e-6)
        # Contact has its own way of splitting cells.
        for clearance, touches in [(0.013, False), (0.007, True)]:
            data.qpos = point + clearance * up
            mujoco.mj_forward(twin, data)
            assert (data.ncon > 0) == touches


def test_a_particle_may_be_a_point():
    builder = sf.Builder()
    builder.add_ground()
    builder.add_particle("point", (0, 0, -0.01), radius=0)
    assert start(builder.build())[1].contact.dist == pytest.approx([-0.01], abs=1e-8)


@pytest.mark.parametrize(
    ("kind", "form", "message"),
    [
        ("plane", {}, "plane on body 'a', because it moves"),
        ("heightfield", {"size": (1, 1), "heights": HEIGHTS}, "heightfield on body 'a'"),
        ("hull", {"vertices": np.eye(3)}, "flat hull on body 'a'"),
    ],
)
def test_what_mujoco_cannot_take_is_named(kind, form, message):
    builder = sf.Builder()
    builder.add_shape(builder.add_particle("a"), kind, **form)
    with pytest.raises(sf.ArgumentError, match=message):
        to_mujoco(builder.build(), 0.002)


def test_a_machine_keeps_its_tendons_actuators_and_constraints():
    model = machine().replace(tendon_friction=0)
    twin, sim = to_mujoco(model, 0.005), sf.Simulator(model, dtype="float64")
    data, rng = mujoco.MjData(twin), np.random.default_rng(0)
    data.qpos = model.default_q
    mujoco.mj_forward(twin, data)
    lift, swing, left, right = 0.1, 0.3, 0, 0
    expected = [
        right - np.polyval([0.1, -0.1, 0.2, 0.3, -0.1], swing),
        2 * lift - 0.3 * swing - 0.11 - 0.5 * (left - 0.5 * right),
        *np.zeros(9),
    ]
    assert data.efc_pos[: data.ne] == pytest.approx(expected, abs=1e-9)
    assert twin.npair == 2  # its own, and one for the mean of the cart's and the ground's friction
    data.qvel, data.act, data.ctrl = (
        rng.normal(size=n) / 2 for n in (model.nv, model.na, model.nu)
    )
    mujoco.mj_forward(twin, data)
    ours = sim.acceleration(sim.state(v=data.qvel, act=data.act), data.ctrl)
    np.testing.assert_allclose(ours[0], data.qacc_smooth, atol=1e-6)
