"""Each feature survives `Model.export`, as MuJoCo and as `sf.load` read it."""

import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest

import rigging
import surefoot as sf
from export_round_trip import table_differences
from machines import machine
from mjcf_parity import acceleration_difference
from scenes import playground
from surefoot.formats.mjcf import export
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.model.schema import SCHEMA
from surfaces import body

CYLINDER = 'type="cylinder" contype="0" conaffinity="0"'
WINCH = f"""<site name="fairlead" pos="0.4 0.1 0.9"/>
  <site name="up" pos="0.2 0 2"/><site name="down" pos="0.3 0 0"/>
  <geom name="i0" {CYLINDER} size="0.02 0.1" pos="0.2 0 1.1" euler="90 0 0"/>
  <geom name="i1" {CYLINDER} size="0.03 0.1" pos="0.3 0 0.8" euler="90 0 0"/>
  <body pos="0 0 1" euler="90 0 0"><joint name="winch" axis="0 0 -1" ref="30" damping="0.01"/>
    <geom name="drum" type="cylinder" size="0.05 0.1"/>
    <site name="anchor" pos="0.05 0 0.02"/></body>
  <body pos="0.4 0.1 0"><joint type="slide" stiffness="500" springyield="0.002"/>
    <geom size="0.05"/><site name="load"/></body>"""
ROPE = """<tendon><spatial name="rope" stiffness="500" damping="5" springyield="0.003" range="0 9">
  <site site="anchor"/><geom geom="drum" turns="2.3"/><geom geom="i0" sidesite="up"/>
  <geom geom="i1" sidesite="down"/><site site="fairlead"/><site site="load"/></spatial>
  <spatial name="other"><site site="up"/><site site="load"/></spatial></tendon>
  <equality><tendon tendon1="other" tendon2="rope" polycoef="0 0.1" solref="-10 -1"/></equality>"""
SURFACES = (
    '<geom name="floor" type="plane" size="9 9 1" friction="0.3" surfacevel="0.2 0 0 0 0 0.5"/>'
    + body("sticky", "0 0 0.11", 'size="0.1" adhesion="4" gap="0.02" solref="0.03 0.8" condim="6"')
    + body("skate", "1 0 0.05", 'type="box" size="0.1 0.1 0.05"')
)
PAIRS = """<option fricmix="geometric" solmix="series"/><contact><pair geom1="floor" geom2="skate"
  condim="6" friction="0.1 0.8 0.01 0.002 0.004" adhesion="1" gap="0.01"/></contact>
  <actuator><adhesion body="sticky" gain="30" ctrlrange="0 1"/></actuator>"""
SWIMMERS = body("box", "0 0 0", 'type="box" size="0.1 0.2 0.3"') + body(
    "fin", "2 0 0", 'type="ellipsoid" size="0.1 0.2 0.05" euler="10 20 0" fluidshape="ellipsoid"'
)
SEEING = """<body name="head" pos="0 0 1"><joint name="neck" range="-9 9"/><site name="imu"/>
  <geom name="skull" size="0.1"/><camera name="eye" pos="0 0 2" resolution="8 6" fovy="50"/>
  <light name="lamp" pos="0 0 1" dir="0 1 -1"/></body>
  <geom name="wall" type="box" size="1 1 0.1" pos="0 0 3"/>"""
SENSORS = """<sensor><rangefinder site="imu"/><magnetometer site="imu"/><clock/>
  <camprojection site="imu" camera="eye"/><distance geom1="skull" geom2="wall" cutoff="9"/>
  <contact geom1="skull" data="found force" num="2"/><jointlimitfrc joint="neck"/>
  <jointpos joint="neck" delay="0.01" nsample="8" interp="linear"/></sensor>"""
DRIVES = """<extension><plugin plugin="mujoco.pid"/></extension><actuator>
  <motor site="e" gear="1 0 8 0 0.1 -0.3" delay="0.005" nsample="4" interp="linear"/>
  <position site="wrist" refsite="top" gear="0.2 1 0.5 0 0 0" kp="3" delay="0.006" nsample="3"/>
  <position cranksite="a" slidersite="hook" cranklength="2" kp="9" gear="2"/>
  <position jointinparent="elbow" gear="0 1 0" kp="0.3"/><motor joint="loose" gear="1 2 0 0 0 1"/>
  <muscle tendon="over" lengthrange="0.3 0.9" force="30" tausmooth="0.4" fpmax="0.7"/>
  <general joint="shoulder" lengthrange="-1 0.2" dyntype="muscle" gaintype="muscle" actearly="true"
    biastype="muscle" dynprm="0.02 0.05" gainprm="0.7 1.1 1 200 0.5 1.6 4 1.3 1.2"
    biasprm="0.8 1.2 0.5 200 0.5 1.9 1.5 1 1.2"/>
  <pid joint="shoulder" kp="4" kv="0.1" ki="9" imax="0.01" slewmax="2" input="pos vel ff"
    posrange="-0.2 0.2" ffrange="-0.3 0.1"/>
  <plugin joint="reach" plugin="mujoco.pid" actdim="2"><config key="kp" value="9"/>
    <config key="ki" value="20"/><config key="imax" value="0.1"/><config key="slewmax" value="1"/>
  </plugin>
  <orientation joint="elbow" kp="0.6" kv="0.01" forcerange="0 0.1"/>
  <orientation site="f" refsite="wrist" kp="0.3" input="quat"/>
  <dcmotor joint="reach" resistance="2" motorconst="0.3" inductance="0.02" saturation="0 2 90"
    thermal="4 0 0.3 0.04 20 25" lugre="20 0.1 0.05 0.08 0.4" cogging="0.1 6 0.3"
    input="pos voltage" controller="2 3 0.1 4 0.5 2.5"/>
  <motor tendon="belt"/><motor tendon="belt" gear="2"/></actuator>
  <keyframe><key name="busy" ctrl="0.1 0.2" act="0.3 0.4 0.5"/></keyframe>"""
CAPPED = 'name="shoulder" actuatorfrcrange="-0.5 0.3" actuatorgravcomp="true"'
FILES = {
    "actuators": (
        rigging.BODIES.replace('name="shoulder"', CAPPED).replace(
            '"upper"', '"upper" gravcomp="1"'
        ),
        rigging.TENDONS.replace('"belt"', '"belt" actuatorfrcrange="-0.1 0.2"') + DRIVES,
    ),
    "tendons": (rigging.BODIES, rigging.TENDONS),
    "winch": (WINCH, ROPE),
    "surfaces": (SURFACES, PAIRS),
    "fluid": (SWIMMERS, '<option density="900" viscosity="0.1" wind="1 0 0"/>'),
    "sensors": (SEEING, SENSORS),
}


def text_of(name):
    world, rest = FILES[name]
    return f"<mujoco><worldbody>{world}</worldbody>{rest}</mujoco>"


@pytest.mark.parametrize("name", FILES)
def test_mujoco_runs_the_export_as_it_runs_the_file_and_we_read_the_same_tables(name, tmp_path):
    (model := sf.loads(text_of(name))).export(file := tmp_path / "export.xml")
    found = table_differences(model, sf.load(file))
    assert [table for table, difference in found.items() if not difference < 1e-9] == []
    ends = []
    for text in (text_of(name), file.read_text()):
        twin, rng = mujoco.MjModel.from_xml_string(text), np.random.default_rng(0)
        # An implicit step's slope would depend on how a force at its limit is rounded.
        twin.opt.integrator, data = mujoco.mjtIntegrator.mjINT_EULER, mujoco.MjData(twin)
        data.qvel, data.ctrl = rng.uniform(-1, 1, twin.nv), rng.uniform(0, 1, twin.nu)
        mujoco.mj_step(twin, data, 100)
        ends.append(np.r_[data.time, data.qpos, data.qvel, data.act, data.sensordata])
    np.testing.assert_allclose(*ends, rtol=1e-6, atol=1e-6)


def test_a_spool_that_starts_turned_keeps_its_rope():
    model = sf.loads(text_of("winch"))
    turned = model.replace(default_q=[20.0, 0.1])
    lengths = []
    for each in (model, turned):
        data = mujoco.MjData(twin := to_mujoco(each, 0.002))
        data.qpos = [3.0, 0.2]
        mujoco.mj_forward(twin, data)
        lengths.append([*data.ten_length, data.efc_pos[0]])
    np.testing.assert_allclose(*lengths, atol=1e-9)


def test_the_builders_springs_cables_and_massless_links(tmp_path):
    builder = sf.Builder()
    builder.add_body("gimbal", mass=0.0, inertia=(0, 0, 0))
    builder.add_joint("gimbal", "revolute", axis=(1, 0, 0), limits=(-9, 9))
    builder.add_body("bob", "gimbal", position=(0, 0, -1), mass=1.0, inertia=(1, 1, 1))
    builder.add_joint("bob", "prismatic")
    builder.add_spring("world", "bob", 30.0, damping=2.0, anchors=[(1, 1, 0), (0, 0, 0)])
    builder.add_tendon("cable", {"bob": 1.0}, stiffness=50.0, rest=0.0, cable=True)
    (model := builder.build()).export(file := tmp_path / "export.xml")
    back, twin = sf.load(file), mujoco.MjModel.from_xml_path(str(file))
    assert max(acceleration_difference(each, twin) for each in (model, back)) < 1e-9
    assert back.body_mass.tolist() == [0, 0, 1]
    np.testing.assert_allclose(back.joint_limit_stiffness, model.joint_limit_stiffness)


def test_a_sensors_short_history_grows_to_span_its_delay():
    text = text_of("sensors").replace('nsample="8"', 'nsample="5"')
    twin = to_mujoco(sf.loads(text).replace(sensor_delay=0.05), 0.002)
    assert (twin.sensor_history[-1, 0], twin.sensor_delay[-1]) == (25, 0.05)


def test_frictions_that_mjcf_cannot_give_a_geom_become_pairs():
    builder = sf.Builder()
    builder.add_ground(friction=0.9, condim=3)
    for k, material in enumerate([{"anisotropy": 0.5}, {"condim": 3, "fricmix": "min"}, {}]):
        builder.add_particle(f"p{k}", (k, 0, 0), friction=0.4, **material)
    mujoco.mj_forward(twin := to_mujoco(builder.build(), 0.002), data := mujoco.MjData(twin))
    order = np.argsort(data.contact.geom.max(axis=1))
    assert data.contact.friction[order, :2].tolist() == [[0.9, 0.45], [0.4, 0.4], [0.9, 0.9]]


# The tables that the exporter does not read itself.
NOT_READ = {
    "`stored_softness` reads them": "constraint_solimp constraint_solref joint_limit_solimp "
    "joint_limit_solref pair_solimp pair_solref shape_solimp tendon_limit_solimp "
    "tendon_limit_solref",
    "`analysis/shapes.py` reads them": "field_heights hull_vertices mesh_triangles shape_grid "
    "shape_triangle_start",
    "Both readers work them out again": "camera_home light_home constraint_reach "
    "constraint_inverse_mass joint_limit_inverse_mass shape_inverse_mass tendon_limit_inverse_mass "
    "ellipsoid_added_inertia ellipsoid_added_mass",
    "Only the chosen variant is written, with a warning": "shape_geometry variant_counts "
    "variant_names change_entry change_list change_parameter change_values spare_colour "
    "spare_field_heights spare_grid spare_hull_triangles spare_hull_vertices spare_mesh_triangles "
    "spare_size spare_triangle_start spare_types spare_vertex_start",
    "Their sensors are left out, with a warning": "ray_directions ray_origins sensor_grid "
    "taxel_frames",
}


def test_the_exporter_reads_every_table_or_knows_why_not(monkeypatch):
    """A new table needs a line in `formats/mjcf/export/`: to write it, or to warn of its loss."""
    models = [machine(), playground(), *(sf.loads(text_of(name)) for name in FILES)]
    read, folder = set(), str(Path(export.__file__).parent)

    def spy(model, name):
        if sys._getframe(1).f_code.co_filename.startswith(folder):
            read.add(name)
        return object.__getattribute__(model, name)

    monkeypatch.setattr(sf.Model, "__getattribute__", spy)
    for model in models:
        export.describe(model)
    excused = {name for names in NOT_READ.values() for name in names.split()}
    refused = {"deformable", "vertex", "segment", "junction", "triangle", "tetrahedron"}
    refused |= {"soil", "patch"}
    unread = [name for name in SCHEMA.keys() - read if name.split("_")[0] not in refused]
    assert sorted(unread) == sorted(excused)
