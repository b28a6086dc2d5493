"""Pictures through a model's own cameras, under its own lights, of what its file shows."""

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image
from typer.testing import CliRunner

import surefoot as sf
from mjcf_text import write_mjcf
from robots import random_q
from surefoot.cli.main import app
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_poses
from surefoot.model.tracking import mounted_pose
from surefoot.model.types import MOUNT_MODES

RED = 'rgba="1 0 0 1"'
NO_CONTACT = '<option><flag contact="disable"/></option>'


def red(picture):
    """The row and the column of each red pixel."""
    return np.argwhere((picture[..., 0] > 40) & (picture[..., 1:].max(axis=2) < 5))


def picture_of(folder, world, camera="c", rest=NO_CONTACT, **options):
    sim = sf.Simulator(sf.load(write_mjcf(folder, world, rest)))
    return sim.render(sim.state(), camera=camera, **options)


def test_cameras_and_lights_follow_their_bodies_as_in_mujoco(tmp_path):
    mounts = "".join(
        f"""<camera name="{x}" mode="{x}" target="far" pos="0.1 0.2 0.5" euler="20 0 9"/>
        <light name="{x}" mode="{x}" pos="0.3 0 1" dir="1 2 -3"
          {'target="far"' * ("target" in x)}/>"""
        for x in MOUNT_MODES
    )
    world = f"""<body euler="0 30 0"><freejoint/><geom size="0.1"/><frame euler="0 0 40">{mounts}
      </frame><body name="far" pos="0 1 0"><joint type="ball"/>
      <geom size="0.2" pos="1 0 0"/></body></body>"""
    builder, twin = sf.Builder(), mujoco.MjModel.from_xml_path(str(write_mjcf(tmp_path, world)))
    for prefix, x in (("", 0), ("other/", 5)):
        builder.add_file(tmp_path / "model.xml", prefix=prefix, position=(x, 0, 0))
    builder.build().save(tmp_path / "saved.npz")
    model, data = sf.Model.load(tmp_path / "saved.npz"), mujoco.MjData(twin)
    assert model.camera_names[5] == "other/fixed" and model.light_types.count("headlight") == 1
    q = random_q(model, np.random.default_rng(0), 1)[0]
    data.qpos, poses = q[: twin.nq], body_poses(model.replace(default_q=q))
    mujoco.mj_forward(twin, data)
    for k in range(len(MOUNT_MODES)):
        camera, light = (mounted_pose(model, part, k, poses) for part in ("camera", "light"))
        ours = [*camera.position, *camera.matrix.flat, *light.position, *-light.matrix[:, 2]]
        theirs = [*data.cam_xpos[k], *data.cam_xmat[k], *data.light_xpos[k], *data.light_xdir[k]]
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


X, Y = 0.25, 0.15  # the ball, as seen from 1 m
SQUARE = X * X + Y * Y
BENT = 1 + 0.5 * SQUARE
FISH = np.arctan(SQUARE**0.5) * (1 + 0.4 * np.arctan(SQUARE**0.5) ** 2) / SQUARE**0.5
CALIBRATED = 'sensorsize="4 3" focalpixel="300 200"'


@pytest.mark.parametrize(
    ("lens", "right", "up"),
    [
        ('fovy="40"', 206.06 * X, 206.06 * Y),
        ('projection="orthographic" fovy="1.5"', 200 * X, 200 * Y),
        (f'{CALIBRATED} principalpixel="20 -10"', 300 * X - 20, 200 * Y - 10),
        (
            f'{CALIBRATED} distortion="0.5 0 0.1"',
            300 * (BENT * X - 0.2 * X * Y),
            200 * (BENT * Y - 0.1 * (SQUARE + 2 * Y * Y)),
        ),
        (f'{CALIBRATED} projection="fisheye" distortion="0.4"', 300 * FISH * X, 200 * FISH * Y),
    ],
)
def test_a_ball_is_where_the_lens_puts_it(tmp_path, lens, right, up):
    world = f"""<body><joint/><geom size="0.045" pos="{2 * X} {2 * Y} 0" {RED}/></body>
      <camera name="c" pos="0 0 2" resolution="200 150" {lens}/>"""
    assert (picture := picture_of(tmp_path, world)).shape == (150, 200, 3)
    assert red(picture).mean(axis=0) == pytest.approx([74.5 - up, 99.5 + right], abs=0.25)


def test_what_touches_nothing_is_drawn_as_the_file_shows_it(tmp_path):
    trimesh.creation.annulus(0.2, 0.4, 0.1, sections=64).export(tmp_path / "ring.stl")
    world = f"""<geom type="plane" size="0.5 0.5 1" pos="0 0 -1" rgba="0 1 0 1"/>
      <body><joint/><geom type="mesh" mesh="ring" {RED}/><geom size="0.45" group="3"/>
      <geom size="0.45" rgba="1 1 1 0"/><geom size="0.05" pos="0 0 2"/>
      <camera name="c" pos="0 0 2" projection="orthographic" fovy="2"/></body>"""
    rest = '<asset><mesh name="ring" file="ring.stl"/></asset>' + NO_CONTACT
    picture = picture_of(tmp_path, world, sf.Camera(200, 200, name="c"), rest)
    assert len(red(picture)) == pytest.approx(np.pi * (40**2 - 20**2), rel=0.01)
    assert len(red(picture[..., [1, 0, 2]])) + len(red(picture)) == 100 * 100
    assert not len(red(picture_of(tmp_path, world, "c", rest, shapes="collision")))


@pytest.mark.parametrize(
    ("mesh", "area"),
    [
        ('vertex="0 0 0  1 0 0  0 1 0  0 0 1"', 0.5),
        ('builtin="supertorus" params="64 0.5 1 1"', 2 * np.pi),
    ],
)
def test_a_mesh_without_a_file_is_drawn_from_a_saved_model(tmp_path, mesh, area):
    world = f"""<body><joint/><geom type="mesh" mesh="m" {RED}/></body>
      <camera name="c" pos="0 0 2" projection="orthographic" fovy="3.6"/>"""
    rest = f'<asset><mesh name="m" {mesh}/></asset>{NO_CONTACT}'
    sf.load(write_mjcf(tmp_path, world, rest)).save(tmp_path / "saved.npz")
    sim = sf.Simulator(sf.Model.load(tmp_path / "saved.npz"))
    assert len(red(sim.render(sim.state(), camera="c"))) / 1e4 == pytest.approx(area, rel=0.015)


@pytest.mark.parametrize(("body", "bits"), [("world", 1), ("arm", 0)])
def test_an_obstacle_or_a_marker_is_drawn_beside_a_files_visuals(tmp_path, body, bits):
    world = """<geom size="0.1"/><body name="arm"><joint/><geom size="0.1"/></body>
      <camera name="c" pos="0 0 2" projection="orthographic" fovy="3.6"/>"""
    (builder := sf.Builder()).add_file(write_mjcf(tmp_path, world))
    builder.add_shape(body, "sphere", 0.1, group=bits, mask=bits, colour=(1, 0, 0))
    sim = sf.Simulator(model := builder.build())
    offsets = model.shape_offset + (model.shape_condim == 0)[:, None] * [0.5, 0, 0]
    picture = sim.render(sim.state(), camera="c", params={"shape_offset": offsets})
    assert red(picture).mean(axis=0) == pytest.approx([179.5, 289.5], abs=0.1)


def test_a_spot_lights_its_cone_and_casts_its_shadow(tmp_path):
    world = """<geom type="box" size="9 9 0.1" pos="0 0 -0.1" rgba="1 1 1 1"/>
      <body><joint/><geom size="0.1" pos="0.3 0 1"/></body>
      <geom type="box" size="9 9 0.1" pos="0 0 9"/>
      <light pos="0 0 2" cutoff="30" exponent="2" diffuse="1 0.5 0" attenuation="0 1 0"/>
      <camera name="c" pos="0 0 5" projection="orthographic" fovy="4.01" resolution="401 401"/>"""
    rest = '<visual><headlight diffuse="0.1 0.1 0.1" ambient="0.3 0.3 0.3"/></visual>'
    row = picture_of(tmp_path, world, rest=rest)[200] / 255
    for x, is_lit in ((0, True), (-1.1, True), (-1.2, False), (0.6, False), (0.9, True)):
        distance = np.hypot(x, 2)
        expected = 0.4 + is_lit * (2 / distance) ** 3 / distance * np.array([1, 0.5, 0])
        assert row[round(200 + 100 * x)] == pytest.approx(expected, abs=0.005)


def test_a_camera_on_a_mocap_body_goes_with_it():
    builder = sf.Builder()
    builder.add_shape(builder.add_particle("ball", (1, 0, 0)), "sphere", 0.1, colour=(1, 0, 0))
    builder.add_viewpoint("c", builder.add_body("rig", mocap=True), position=(0, 0, 2))
    sim = sf.Simulator(builder.build().replace(gravity=0))
    state = sim.step(sim.state(), np.zeros(0), mocap=[[1, 0, 0, *Pose().rotation]])
    assert red(sim.render(state, camera="c")).mean(axis=0) == pytest.approx([179.5, 239.5], abs=0.1)
    with pytest.raises(sf.ArgumentError, match="unknown camera 'd'"):
        sim.render(state, camera="d")


def test_a_wrong_camera_or_light_is_reported_and_changes_no_digest(tmp_path):
    body = '<body><joint/><geom size="0.1"/></body>'
    looks = """<camera name="wide" fovy="200"/><light name="dark" diffuse="-1 0 0"/><light/>
      <light name="off" active="false"/>
      <camera name="lost" mode="targetbody" target="x"/><camera/>"""
    model = sf.load(write_mjcf(tmp_path, body + looks), strict=True)
    assert (model.ncamera, model.light_types) == (1, ("spot", "headlight"))
    assert all(f"{name!r} at model.xml:" in str(model.report) for name in ("wide", "dark", "lost"))
    assert model.digest == sf.load(write_mjcf(tmp_path, body)).digest


def test_run_films_through_a_named_camera(tmp_path):
    world = (
        '<body><joint/><geom size="0.1"/></body><camera name="c" pos="0 0 1" resolution="40 30"/>'
    )
    arguments = ["run", str(write_mjcf(tmp_path, world)), "--worlds", "1", "--seconds", "0.1"]
    arguments += ["--video", str(tmp_path / "run.gif"), "--camera"]
    assert CliRunner().invoke(app, [*arguments, "wrong"]).exit_code
    assert not CliRunner().invoke(app, [*arguments, "c"]).exit_code
    with Image.open(tmp_path / "run.gif") as film:
        assert film.size == (40, 30)
