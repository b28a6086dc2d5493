"""What stays in view."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import everything
from mjcf_text import write_mjcf
from surefoot import view
from surefoot.envs import make_task
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.tendons import tendon_geometry
from surefoot.model.default_pose import body_poses
from surefoot.physics.deformable.ruts import listed_ruts
from surefoot.view.frames import Frame, Touches, frames_of
from surefoot.view.live_robot import LiveRobot
from surefoot.view.meshes import transformed
from surefoot.view.overlays import FIXED_OVERLAYS
from surefoot.view.player import Player
from surefoot.view.scene import Display, Scene
from surefoot.view.server import Server
from surefoot.view.tendon_paths import segments


@pytest.fixture(scope="module")
def server():
    yield (server := Server(port=0))
    server.stop()


def frame_of(model, x=0.0):
    """The default pose, with all that is not the world moved along x."""
    poses = np.array([[*p.position, *p.rotation] for p in body_poses(model)])
    poses[1:, 0] += x
    none = Touches(np.zeros(0, int), np.zeros((0, 3)), np.zeros((0, 3)))
    ruts = listed_ruts(model, np.zeros(model.na))
    return Frame(0.0, model.default_q, np.zeros(model.nv), poses, none, ruts, dict)


@pytest.mark.parametrize("task", ["Hopper", "Ant"])
def test_a_runner_stays_in_view_and_over_the_grid(server, task):
    model = make_task(f"surefoot/{task}-v0").physics().model
    scene = Scene(server, model, frame_of(model), Display("collision"))
    scene.draw(frame_of(model, 530.0))
    ((grid, _, _),) = scene._ground.planes
    assert scene.root.position == pytest.approx([-530, 0, 0])
    assert grid.position == pytest.approx([500, 0, 0])


def test_only_the_chosen_variant_is_drawn(server):
    builder, flat = sf.Builder(), sf.Builder()
    flat.add_ground()
    builder.add_variants("world", [sf.terrain.Terrain(np.zeros((3, 3)), 1.0), flat])
    builder.add_particle("ball", (0, 0, 1))
    model = builder.build()
    for choice in (0, 1):
        chosen = model.replace(**model.variant_params(choice))
        scene = Scene(server, chosen, frame_of(model), Display("collision"))
        assert len(scene._ground.planes) == choice


def test_a_machine_that_stays_in_its_place_is_not_followed(server):
    for model in (sf.load("cartpole", ground=True), make_task("push").physics().model):
        assert not Scene(server, model, frame_of(model), Display("collision")).display.follows


def test_cloth_solids_and_ruts_are_drawn_where_the_simulator_has_them(server):
    sim = sf.Simulator(model := everything())
    state = sim.step(sim.state(), None, 20)
    true = sim.measure(state, outputs=["vertex_position", "soil_height"])
    scene = Scene(server, model, frame_of(model), Display("visual"))
    scene.draw(frames_of(sim, state.time, state)[0])
    meshes, soil = scene.deformables, scene._soil
    for name, (_, mesh) in zip(("cloth", "solid"), meshes.meshes, strict=True):
        np.testing.assert_allclose(mesh.vertices, true.vertex_position[name][0], atol=1e-6)
    points = np.concatenate([mesh.vertices for _, mesh in soil._tiles.values()])
    cell = np.unravel_index(true.soil_height.argmin(), (15, 10))
    deepest = [*(np.array(cell) + 0.5) * 0.04 - [0.3, 0.2], true.soil_height.min()]
    assert deepest[2] < 0
    np.testing.assert_allclose(points[points[:, 2].argmin()], deepest, atol=1e-6)
    scene.draw(frame_of(model))
    assert not soil._tiles


def test_a_restart_brings_a_robot_that_is_not_followed_back_into_view():
    with view.show(sf.load("quadruped", floating=True, ground=True), port=0) as viewer:
        scene, player = viewer._scene, viewer._player
        scene.draw(frame_of(player.source.model, 9.0))
        scene.display.follows = False
        assert scene.root.position[0] == pytest.approx(-9)
        player.restart(), viewer._draw(is_asked=True)
        assert scene.root.position == pytest.approx([0, 0, 0])


def test_each_contact_has_an_arrow_that_its_body_carries(server):
    builder = sf.Builder()
    builder.add_ground()
    builder.add_joint(builder.add_body("box", position=(3, 0, 0.1), rotation=(1, 1, 0, 0)), "free")
    builder.add_shape("box", "box", (0.2, 0.1, 0.3))
    frame = Player(LiveRobot(model := builder.build())).record(1.0)[-1]
    (scene := Scene(server, model, frame, Display("visual"))).draw(frame)
    contacts = scene._marks["Contacts"]
    _, arrows = contacts._marks[1]
    assert arrows.name.startswith(scene.bodies.nodes[1].name + "/")
    tails, tips = transformed(arrows.points, frame.pose(1)).swapaxes(0, 1)
    np.testing.assert_allclose(np.abs(tails - [3, 0, 0]), [[0.2, 0.3, 0]] * 4, atol=2e-3)
    np.testing.assert_allclose((tips - tails) / contacts._length, [[0, 0, 0.25]] * 4, atol=2e-3)


def test_a_boxs_inertia_is_drawn_as_that_box_round_its_centre_of_mass():
    builder = sf.Builder()
    builder.add_joint(builder.add_body("box"), "free")
    builder.add_shape("box", "box", (0.1, 0.2, 0.3), position=(1, 2, 3), rotation=(4, 1, 2, 3))
    model = builder.build()
    (box,), (inertia,), (centre,) = (
        FIXED_OVERLAYS[name](model, 1.0)
        for name in ("Collision shapes", "Inertias", "Centres of mass")
    )
    np.testing.assert_allclose(*(np.sort(x.vertices, axis=0) for x in (box, inertia)), atol=1e-9)
    np.testing.assert_allclose(centre.vertices.mean(axis=0), [1, 2, 3], atol=1e-9)


def test_joint_axes_are_where_mujoco_has_them(server, tmp_path):
    world = """<body mocap="true" pos="0 0 1"><body pos="1 0 0"><geom size="0.1"/>
      <joint axis="0 1 1" pos="0 0.2 0"/><joint type="slide" axis="1 0 0"/>
      <joint axis="1 0 0" pos="0 0 0.3"/></body></body>"""
    keys = '<keyframe><key qpos="0.5 0.3 1" mpos="1 2 3" mquat="0 0.6 0.8 0"/></keyframe>'
    twin = mujoco.MjModel.from_xml_path(str(path := write_mjcf(tmp_path, world, keys)))
    mujoco.mj_resetDataKeyframe(twin, data := mujoco.MjData(twin), 0)
    mujoco.mj_kinematics(twin, data)
    frame = Player(LiveRobot(model := sf.load(path))).frame
    (scene := Scene(server, model, frame, Display("visual", {"Joint axes"}))).draw(frame)
    for joint, mark in scene._marks["Joint axes"]._marks.items():
        tip = Pose(mark.position, mark.wxyz).matrix @ mark.points[0, 1]
        np.testing.assert_allclose(tip / np.linalg.norm(tip), data.xaxis[joint], atol=1e-5)
        assert joint == 1 or mark.position == pytest.approx(data.xanchor[joint], abs=1e-5)


@pytest.mark.parametrize(
    ("wrap", "side"),
    [
        ('size="0.2"', "0 0 -1"),
        ('size="0.2" type="cylinder" fromto="0 -1 0 0 1 0"', "0 0 -1"),
        ('size="0.05"', "0 0 1"),  # which it misses
        ('size="0.05"', "0 0 0.01"),  # a ring
    ],
)
def test_a_tendon_is_drawn_as_long_as_mujoco_has_it(tmp_path, wrap, side):
    world = f"""<site name="a" pos="-0.3 0 0.25"/><site name="side" pos="{side}"/>
      <geom name="wrap" {wrap}/>
      <body pos="0.4 0.3 0.1"><joint/><geom size="0.01"/><site name="b"/></body>"""
    rest = """<tendon><spatial><site site="a"/><geom geom="wrap" sidesite="side"/><site site="b"/>
      </spatial></tendon>"""
    twin = mujoco.MjModel.from_xml_path(str(path := write_mjcf(tmp_path, world, rest)))
    mujoco.mj_forward(twin, data := mujoco.MjData(twin))
    model = sf.load(path)
    lines = segments(model, body_poses(model), model.default_q)
    length = np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1).sum()
    assert length == pytest.approx(data.ten_length[0], rel=2e-3)


def test_the_soil_has_one_arrow_for_a_body_that_it_bears():
    builder = sf.Builder()
    builder.add_soil((0.6, 0.4), cell=0.04, soil="hard")
    builder.add_joint(builder.add_body("box", position=(0, 0, 0.05), mass=2.0), "free")
    builder.add_shape("box", "box", (0.1, 0.1, 0.05))
    _, points, forces = Player(LiveRobot(builder.build())).record(1.0)[-1].touches
    assert len(points) > 4
    np.testing.assert_allclose(forces[forces.any(axis=1)], [[0, 0, 2 * 9.81]], atol=0.2)


@pytest.mark.parametrize("height", [0.1, -0.5])  # at which it misses the middle pulley
def test_a_tendon_over_several_pulleys_is_drawn_as_long_as_it_is(tmp_path, height):
    places = [(-0.5, 0, 1), (0, height, -1 if height > 0 else 1), (0.5, 0, 1)]
    world = '<site name="a" pos="-1 0 -0.5"/>' + "".join(
        f"""<geom name="p{k}" type="cylinder" size="0.1" fromto="{x} -1 {z} {x} 1 {z}"/>
          <site name="s{k}" pos="{x} 0 {z + 0.2 * side}"/>"""
        for k, (x, z, side) in enumerate(places)
    )
    world += '<body pos="1 0.2 -0.5"><joint/><geom size="0.01"/><site name="b"/></body>'
    wraps = "".join(f'<geom geom="p{k}" sidesite="s{k}"/>' for k in range(3))
    rest = f'<tendon><spatial><site site="a"/>{wraps}<site site="b"/></spatial></tendon>'
    model = sf.load(write_mjcf(tmp_path, world, rest))
    lines = segments(model, body_poses(model), model.default_q)
    length = np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1).sum()
    assert length == pytest.approx(tendon_geometry(model, model.default_q)[0][0], rel=5e-4)
