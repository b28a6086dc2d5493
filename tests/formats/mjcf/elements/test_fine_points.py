"""Attributes that are easy to take for tuning, though they change a result."""

import mujoco
import numpy as np
import pytest
import trimesh

import surefoot as sf
from mjcf_text import ARM, assert_same_turns, load_both, write_mjcf
from surefoot.view.meshes import visual_pieces
from urdf_text import repairing, reported

MESHED = '<body><freejoint/><geom type="mesh" mesh="m" {}/></body>'


@pytest.mark.parametrize("most", [4, 9, 30, 999])
@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_maxhullvert_keeps_the_corners_that_mujoco_keeps(tmp_path, most, suffix):
    ball = trimesh.creation.icosphere(2)
    ball.vertices *= np.random.default_rng(0).uniform(0.9, 1, (len(ball.vertices), 1))
    ball.export(tmp_path / f"m.{suffix}")
    rest = f"""<default><mesh maxhullvert="{most}"/></default><asset>
      <mesh file="m.{suffix}" inertia="convex" scale="3 1 0.5" refquat="1 2 3 4"/></asset>"""
    model, twin = load_both(write_mjcf(tmp_path, MESHED.format(""), rest), 1e-6)
    assert len(model.hull_vertices) == twin.mesh_graph[0] <= most


@pytest.mark.parametrize(("joint", "tendon"), [('range="-30 30" margin="0.2"', ""), ("", "0.2")])
def test_a_limit_acts_from_its_margin_on(tmp_path, joint, tendon):
    world = f'<body><joint name="j" axis="0 1 0" {joint}/><geom size="0.1" pos="1 0 0"/></body>'
    rest = f"""<tendon><fixed name="t" range="-0.6 0.6" margin="{tendon}">
      <joint joint="j" coef="1"/></fixed></tendon>
      <actuator><position tendon="t" kp="1" inheritrange="1"/></actuator>"""
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 2000)
    upper = min(model.joint_upper[0], model.tendon_upper[0])
    assert upper == pytest.approx(data.qpos[0], abs=1e-3)
    np.testing.assert_allclose(model.actuator_ctrl_limits, twin.actuator_ctrlrange)


@pytest.mark.parametrize("compiler", ["false", "true"])
@pytest.mark.parametrize("align", ["auto", "false", "true"])
@pytest.mark.parametrize(
    "extra", ["", "<body/>", '<inertial pos="0 1 0" euler="0 9 50" mass="1" diaginertia="2 3 4"/>']
)
def test_an_aligned_free_joint_has_mujocos_coordinates(tmp_path, compiler, align, extra):
    world = f"""<body pos="1 2 3" euler="10 20 30"><freejoint align="{align}"/>
      <geom type="box" size="0.1 0.2 0.3" pos="1 0 0" euler="40 0 70"/>
      <site pos="0 0 1" euler="0 60 0"/>{extra}</body>"""
    model, twin = load_both(write_mjcf(tmp_path, world, f'<compiler alignfree="{compiler}"/>'))
    np.testing.assert_allclose(
        [model.default_q[:3], *model.shape_offset, *model.site_offset],
        [twin.qpos0[:3], *twin.geom_pos, *twin.site_pos],
        atol=1e-12,
    )
    assert_same_turns(
        [model.default_q[3:], *model.shape_orientation, *model.site_orientation],
        [twin.qpos0[3:], *twin.geom_quat, *twin.site_quat],
    )


@pytest.mark.parametrize("actuator", ["<motor", '<position ctrlrange="-1 1" kp="9" gear="2"'])
def test_a_force_sensor_reads_the_force_before_its_joint_cuts_it(tmp_path, actuator):
    rest = f'<actuator>{actuator} name="a" joint="j"/></actuator>'
    rest += '<sensor><actuatorfrc actuator="a"/></sensor>'
    world = ARM.replace("<joint", '<joint actuatorfrcrange="-1 1"')
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    (data := mujoco.MjData(twin)).ctrl = 5
    mujoco.mj_forward(twin, data)
    sim = sf.Simulator(model, dtype="float64")
    now = sim.measure(sim.state(), [5], outputs=["sensors", "acceleration"])
    assert now.sensors["actuatorfrc0"] == pytest.approx(data.sensordata[0])
    assert now.acceleration[0] == pytest.approx(data.qacc) and data.sensordata[0] > 1


def test_only_the_first_object_of_an_obj_is_drawn(tmp_path):
    points = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nv 5 0 0\nv 5 1 0\nv 5 0 1\n"
    faces = "o a\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\no b\nf 5 6 7\n"
    (tmp_path / "m.obj").write_text(points + faces)
    path = write_mjcf(tmp_path, MESHED.format(""), '<asset><mesh file="m.obj"/></asset>')
    model, twin = load_both(path, 1e-6)
    model.save(tmp_path / "saved")
    (piece,) = visual_pieces(sf.Model.load(tmp_path / "saved"))
    assert len(piece.triangles) == twin.nmeshface == 4 and piece.vertices.max() == 1


def test_a_doubtful_mesh_is_a_repair_unless_it_is_only_drawn(tmp_path):
    trimesh.creation.box().export(tmp_path / "m.stl")
    rest = '<asset><mesh file="package://absent/parts/m.stl"/></asset>'
    path = write_mjcf(tmp_path, MESHED.format(""), rest)
    with repairing():
        assert sf.load(path).body_mass[1] == pytest.approx(1000)
    with pytest.raises(sf.FileError, match="not where its name says"):
        sf.load(path, strict=True)
    path = write_mjcf(tmp_path, '<geom type="mesh" mesh="m" contype="0" conaffinity="0"/>', rest)
    assert reported(sf.load(path, strict=True), "not where its name says")
