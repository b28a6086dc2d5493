"""A file's range finders meet what MuJoCo's do: every geom that is not clear, as it looks."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import BALL, write_bracket, write_mjcf

TOUCHLESS = 'contype="0" conaffinity="0"'
EYE = '<body><joint type="slide"/><geom size="0.1" contype="2" conaffinity="2"/>{}</body>'
ASSETS = """<option gravity="0 0 0"/><asset><material name="glass" rgba="1 1 1 0"/>
  <material name="paint"/><mesh name="ring" file="ring.stl"/>
  <mesh name="pane" material="glass" vertex="-1 -1 0  1 -1 0  0 1 0  0 0 0.5"/></asset>"""


def read_both(folder, world, rest, dtype="float64"):
    write_bracket(folder / "ring.stl")
    path = write_mjcf(folder, world, ASSETS + rest)
    twin = mujoco.MjModel.from_xml_path(str(path))
    mujoco.mj_forward(twin, data := mujoco.MjData(twin))
    sim = sf.Simulator(sf.load(path), dtype=dtype)
    readings = sim.rollout(sim.state(), np.zeros((1, 0)), outputs=["sensors"]).sensors
    return np.ravel([*readings.values()]), data.sensordata


@pytest.mark.parametrize("discards", ["false", "true"])
@pytest.mark.parametrize(
    ("screen", "is_seen"),
    [
        ('rgba="1 1 1 0.01"', True),
        ('rgba="1 1 1 0"', False),
        ('material="glass"', False),
        ('material="glass" rgba="1 0 0 1"', False),
        ('material="paint" rgba="1 0 0 0"', True),
        ('type="mesh" mesh="pane"', False),
        (f'{TOUCHLESS} group="4"', True),
        (f'{TOUCHLESS} rgba="0 0 0 0"', False),
        (f'{TOUCHLESS} type="plane" zaxis="0 0 -1"', True),
    ],
)
def test_a_range_finder_sees_through_what_is_clear(tmp_path, screen, is_seen, discards):
    world = EYE.format('<site name="s"/>') + f'<geom size="0.5 0.5 1" pos="0 0 2" {screen}/>'
    rest = f'<compiler discardvisual="{discards}"/><sensor><rangefinder site="s"/></sensor>'
    ours, theirs = read_both(tmp_path, world + '<geom size="1" pos="0 0 5"/>', rest)
    assert ours == pytest.approx(theirs) and (discards == "true" or (ours[0] < 3) == is_seen)


def test_cutoffs_and_a_site_of_the_world(tmp_path):
    world = EYE.format('<site name="down" zaxis="1 0 -2"/><site name="up"/>')
    world += '<geom type="plane" size="0 0 1" pos="0 0 -1"/><site name="fixed" zaxis="0 1 -1"/>'
    sensors = "".join(
        f'<rangefinder site="{site}" cutoff="{cutoff}"/>'
        for site in ("down", "up", "fixed")
        for cutoff in (0, 0.5, 3)
    )
    ours, theirs = read_both(
        tmp_path, world.replace('"fixed"', '"fixed" pos="1 0 0"'), f"<sensor>{sensors}</sensor>"
    )
    assert ours == pytest.approx(theirs) and ours[3:].tolist() == [-1, -0.5, -1] * 2


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-4), ("float64", 1e-6)])
def test_rays_meet_a_mesh_and_not_its_hull(tmp_path, dtype, bound):
    rng = np.random.default_rng(0)
    starts = rng.uniform(-0.2, 0.2, (300, 3))
    aims = rng.uniform(-0.1, 0.1, (300, 3)) + np.array([0.02, 0.03, 0.1]) - starts
    sites = "".join(
        f'<site name="{k}" pos="{x} {y} {z}" zaxis="{i} {j} {h}"/>'
        for k, (x, y, z, i, j, h) in enumerate(np.c_[starts, aims])
    )
    world = EYE.format(sites) + '<geom type="mesh" mesh="ring"/>'
    world += f'<geom type="mesh" mesh="ring" euler="80 20 0" pos="0 0.1 0" {TOUCHLESS}/>'
    sensors = "".join(f'<rangefinder site="{k}"/>' for k in range(300))
    ours, theirs = read_both(tmp_path, world, f"<sensor>{sensors}</sensor>", dtype)
    np.testing.assert_allclose(ours, theirs, atol=bound)
    assert 30 < (ours < 0).sum() < 270


def test_no_ray_slips_between_triangles(tmp_path):
    roof = 'vertex="0 0 0  1 0 1  0 1 1  -1 0 1  0 -1 1" '
    roof += 'face="0 2 1  0 3 2  0 4 3  0 1 4  1 2 3  1 3 4"'
    steps = np.linspace(-0.7, 0.7, 29)
    world = EYE.format("".join(f'<site name="{k}" pos="{x} 0 0"/>' for k, x in enumerate(steps)))
    world += f'<geom type="mesh" mesh="roof" pos="0 0 1" {TOUCHLESS}/>'
    sensors = "".join(f'<rangefinder site="{k}"/>' for k in range(len(steps)))
    rest = f'<asset><mesh name="roof" {roof}/></asset><sensor>{sensors}</sensor>'
    sim = sf.Simulator(sf.load(write_mjcf(tmp_path, world, ASSETS.split("<asset>")[0] + rest)))
    readings = sim.rollout(sim.state(), np.zeros((1, 0)), outputs=["sensors"]).sensors
    np.testing.assert_allclose(np.ravel([*readings.values()]), 1 + np.abs(steps), rtol=1e-6)


def test_what_only_rays_meet_is_no_ground_and_is_saved(tmp_path):
    write_bracket(tmp_path / "ring.stl")
    world = f"""<geom type="plane" size="1 1 1" {TOUCHLESS}/>
      <body><freejoint/>{BALL}<geom type="mesh" mesh="ring" {TOUCHLESS}/><site name="s"/></body>"""
    plain = sf.load(write_mjcf(tmp_path, world, ASSETS), ground=True)
    rest = ASSETS + '<sensor><rangefinder site="s"/></sensor>'
    model = sf.load(write_mjcf(tmp_path, world, rest), ground=True)
    assert (plain.nshape, model.nshape) == (2, 4) and model.default_q[2] == pytest.approx(0.1)
    np.testing.assert_array_equal(model.body_inertia, plain.body_inertia)
    model.save(tmp_path / "model.npz")
    saved = sf.Model.load(tmp_path / "model.npz")
    assert saved.digest == model.digest and len(saved.mesh_triangles) == 56


@pytest.mark.parametrize("size", ["1 2 1", "0 2 1", "1 0 1"])
def test_a_plane_ends_at_its_rectangle(tmp_path, size):
    aims = np.random.default_rng(0).uniform(-4, 4, (40, 2))
    sites = (f'<site name="{k}" zaxis="{x} {y} -1"/>' for k, (x, y) in enumerate(aims))
    world = EYE.format("".join(sites))
    world += f'<geom type="plane" size="{size}" pos="0.5 0 -1" euler="0 0 30"/>'
    sensors = "".join(f'<rangefinder site="{k}"/>' for k in range(len(aims)))
    ours, theirs = read_both(tmp_path, world, f"<sensor>{sensors}</sensor>")
    assert ours == pytest.approx(theirs) and 0 < (ours < 0).sum() < len(aims)
