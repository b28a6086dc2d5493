"""`Model.export`: the file, what reads it back, and what it cannot say."""

import dataclasses
import subprocess
import sys

import mujoco
import numpy as np
import pytest
import trimesh

import surefoot as sf
from export_round_trip import table_differences
from machines import four_bar, machine
from mjcf_parity import GYMNASIUM, acceleration_difference
from scenes import HEIGHTS, TETRAHEDRON
from surefoot.formats.mjcf.export import document
from surefoot.view.meshes import visual_pieces


@pytest.fixture
def file(tmp_path):
    return tmp_path / "robot.xml"


def lacking(model, file):
    with pytest.warns(sf.SurefootWarning) as caught:
        model.export(file)
    assert len(caught) == 1 and caught[0].filename == __file__
    return str(caught[0].message)


def in_mujoco(file):
    return mujoco.MjModel.from_xml_path(str(file))


def differing(model, back, bound=1e-9):
    return {name for name, value in table_differences(model, back).items() if not value < bound}


@pytest.mark.parametrize("name", ["ant.xml", "humanoid.xml", "pusher_v5.xml", "half_cheetah.xml"])
def test_an_mjcf_robot_is_read_back_and_moves_in_mujoco_as_its_file_does(name, file):
    path = next(each for each in GYMNASIUM if each.name == name)
    (model := sf.load(path)).export(file)
    assert differing(model, sf.load(file, strict=True)) == set()
    ends = []
    for twin in (in_mujoco(path), exported := in_mujoco(file)):
        twin.opt.integrator, twin.opt.solver = (
            exported.opt.integrator,
            mujoco.mjtSolver.mjSOL_NEWTON,
        )
        twin.opt.iterations, data = 100, mujoco.MjData(twin)
        data.ctrl = np.random.default_rng(0).uniform(-0.3, 0.3, twin.nu)
        mujoco.mj_step(twin, data, round(0.5 / twin.opt.timestep))
        ends.append(data.qpos)
    np.testing.assert_allclose(*ends, atol=1e-6)


def test_a_urdf_robot_keeps_its_names_and_its_speed_limits(file):
    model = sf.load("quadruped", floating=True, ground=True, control="position")
    assert "actuator_velocity_limit" in lacking(model, file)
    assert differing(model, sf.load(file)) <= {"shape_impratio"}
    twin = in_mujoco(file)
    for part in ("body", "joint", "actuator"):
        names = getattr(model, f"{part}_names")
        assert names == tuple(getattr(twin, part)(k).name for k in range(len(names)))
    np.testing.assert_allclose(twin.qpos0, model.default_q)
    assert acceleration_difference(model, twin) < 1e-9


def test_a_robot_without_self_collision_stands_on_another_scenes_floor(file):
    lacking(sf.load("quadruped", floating=True), file)
    scene = f'<mujoco><include file="{file.name}"/><worldbody><geom type="plane" size="9 9 1"/>'
    (path := file.with_name("scene.xml")).write_text(f"{scene}</worldbody></mujoco>")
    mujoco.mj_forward(twin := in_mujoco(path), data := mujoco.MjData(twin))
    assert data.ncon and (twin.geom_bodyid[data.contact.geom].min(axis=1) == 0).all()


def test_a_machine_is_read_back_but_for_the_sensors_that_the_warning_names(file):
    message = lacking(model := machine(), file)
    assert "no type for ('scan', 'depth', 'segmentation' and 1 more)" in message
    back = sf.load(file)
    assert back.sensor_names == model.sensor_names[:-4]
    # Its hard constraints are read back; sites are in the order of their bodies.
    other = ("sensor_", "ray_", "site_")
    assert {name for name in differing(model, back) if not name.startswith(other)} == set()
    order = [back.site_names.index(name) for name in model.site_names]
    np.testing.assert_allclose(back.site_orientation[order], model.site_orientation)


def test_joints_that_start_away_from_their_references_keep_their_meaning(file):
    builder = sf.Builder()
    builder.add_body("a", position=(1, 2, 3), rotation=(4, 3, 2, 1), mass=1, inertia=(1, 2, 2))
    for k, kind in enumerate(["revolute", "prismatic", "revolute"]):
        place = {"axis": np.roll([1, 0.3, -0.2], k), "anchor": np.roll([0.1, 0.2, 0], k)}
        builder.add_joint("a", kind, name=f"j{k}", reference=0.2, default=0.9 - k, **place)
    builder.add_body("b", "a", position=(0, 0, 1), mass=1, inertia=(1, 1, 1))
    builder.add_joint("b", "revolute", limits=(0.5, np.inf), stiffness=2, rest=0.1)
    builder.add_tendon("t", {"j0": 2.0, "b": -1.0}, stiffness=3, rest=-1)
    builder.add_coupling("j2", "b", (0.1, 0.5, 0.2))
    builder.add_connect("b", "world", (0, 0, 1), second_anchor=(1, 1, 1))
    builder.add_actuator("j1", "general", gain=2, bias=(0, -2, 0.5))  # no damping ratio
    builder.add_actuator("j0", force_limits=(0, 0), ctrl_limits=(-np.inf, 1))
    (model := builder.build()).export(file)
    twin, back = in_mujoco(file), sf.load(file)
    np.testing.assert_allclose(twin.qpos0, model.default_q)
    assert acceleration_difference(model, twin) < 1e-9
    changed = {name for name in differing(model, back) if not name.startswith("site_")}
    assert changed == {"joint_axis", "joint_anchor"}  # which are in the moved body's frame


def test_a_closed_loop_moves_in_mujoco_as_here(file):
    (model := four_bar(rotation=(3, 0, 0, 1))).export(file)
    twin, sim = in_mujoco(file), sf.Simulator(model, 0.001, "float64")
    twin.opt.timestep, twin.eq_solref[:, 0], twin.eq_solimp[:, :2] = 1e-4, 1e-3, 0.999
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 5000)
    ours = sim.rollout(sim.state(), np.zeros((500, 1))).q[:, 0]
    assert np.abs(ours[-1] - data.qpos).max() < 0.03 * np.abs(ours).max()


def test_a_box_slides_as_far_in_mujoco_with_the_mean_of_two_frictions(file):
    builder = sf.Builder()
    builder.add_ground(friction=1.0)
    builder.add_joint(builder.add_body("box", position=(0, 0, 0.02)), "free")
    builder.add_shape("box", "box", (0.2, 0.2, 0.02), friction=0.25)
    builder.build().export(file)
    data = mujoco.MjData(twin := in_mujoco(file))
    data.qvel[:2] = 1.0
    mujoco.mj_step(twin, data, 200)
    assert np.linalg.norm(data.qpos[:2]) == pytest.approx(2 / (2 * 0.4 * 9.81), rel=0.03)


@pytest.mark.parametrize("inline", [True, False])
def test_assets_are_in_the_file_or_beside_it(inline, file, tmp_path, monkeypatch):
    monkeypatch.setattr(document, "_MAX_INLINE", 1000 * inline)
    trimesh.creation.torus(0.3, 0.1).export(tmp_path / "ring.glb")
    builder = sf.Builder()
    builder.add_shape("world", "heightfield", (2, 3), heights=HEIGHTS)
    builder.add_joint(builder.add_body("a", position=(0, 0, 1)), "free")
    builder.add_shape("a", "hull", vertices=TETRAHEDRON + 0.3)
    builder.add_visual("a", "mesh", (1, -2, 1), mesh=tmp_path / "ring.glb", position=(0, 0, 1))
    model = builder.build()
    (tmp_path / "ring.glb").unlink()
    for _ in range(2):
        model.export(file)
    assert len([*(tmp_path / "robot_assets").iterdir()]) == (1 if inline else 3)
    back, twin = sf.load(file), in_mujoco(file)
    assert twin.geom_group.tolist() == [0, 3, 0] and twin.geom_contype.tolist() == [1, 1, 0]
    heights = back.field_heights * back.shape_size[0, 2] + back.shape_offset[0, 2]
    np.testing.assert_allclose(heights, HEIGHTS.ravel(), atol=1e-7)
    np.testing.assert_allclose(back.hull_vertices, model.hull_vertices)
    drawn = [trimesh.Trimesh(*visual_pieces(each)[0][1:3]) for each in (model, back)]
    np.testing.assert_allclose(*([x.volume, *x.bounds.ravel()] for x in drawn), atol=1e-6)


def test_names_stay_as_they_are(file):
    name = "<a href='x'>&amp; \"é\"\n--> 腕"
    builder = sf.Builder(name)
    builder.add_body(name, mass=1, inertia=(1, 1, 1))
    builder.add_actuator(builder.add_joint(name, "revolute"))
    builder.build().export(file)
    back, twin = sf.load(file), in_mujoco(file)
    assert {back.name, back.body_names[1], back.actuator_names[0], twin.joint(0).name} == {name}


def loose(joints=("free",), name="a", **options):
    builder = sf.Builder()
    builder.add_body(name, position=(0, 0, 1), mass=1, inertia=(1, 1, 1))
    for k, kind in enumerate(joints):
        builder.add_joint(name, kind, name=f"j{k}", armature=0.1, **options)
    return builder


def servo(joint):
    builder = loose([joint])
    builder.add_actuator("j0", "position", dof=0, kp=1.0)
    return builder.build()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: loose().build().replace(joint_damping=range(6)), "joint_damping for each dof"),
        (lambda: loose(stiffness=1.0).build(), "spring rests ('j0')"),
        (lambda: loose(["ball"]).build().replace(default_q=[0, 1, 0, 0]), "default rotation"),
        (lambda: servo("ball"), "servos that aim together"),
        (lambda: loose(["revolute"], limits=(0, 1), limit_stiffness=3).build(), "limit_stiffness"),
    ],
)
def test_a_warning_names_what_mujoco_lacks(make, message, file):
    assert message in lacking(make(), file) and in_mujoco(file).nbody == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: servo("free"), "actuator 'j0_0', which depends on a free joint's position"),
        (lambda: loose(["ball", "revolute"]).build(), "body 'a', which turns further"),
        (lambda: loose(["prismatic"] * 7).build(), "more than 6 dofs"),
        (lambda: loose(name="a\x07").build(), "a character that XML forbids"),
    ],
)
def test_what_mjcf_cannot_describe_is_an_error_and_leaves_no_file(make, message, file):
    with pytest.raises(sf.ArgumentError, match=message):
        make().export(file)
    assert not [*file.parent.iterdir()]


@pytest.mark.parametrize("own", ["<mujoco><worldbody/></mujoco>", '<robot name="mine"/>'])
def test_it_replaces_only_its_own_file(own, file):
    model = loose().build()
    model.export(file)
    dataclasses.replace(model, name="second").export(file)
    assert sf.load(file).name == "second"
    file.write_text(own)
    with pytest.raises(sf.FileError, match="will not replace"):
        model.export(file)
    with pytest.raises(sf.ArgumentError, match=r"ends in \.xml"):
        model.export(file.with_suffix(".urdf"))
    assert file.read_text() == own


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("_velocity_limit", "_speed_limit", "did you mean"), ('prm="', 'prm="-', "positive")],
)
def test_a_bad_custom_parameter_is_an_error_with_its_line(old, new, message, file):
    lacking(sf.load("quadruped"), file)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(sf.FileError, match=rf"robot.xml:\d+: .*{message}"):
        sf.load(file)


@pytest.mark.slow
def test_it_needs_no_mujoco(file):
    code = "import sys; sys.modules['mujoco'] = None; import surefoot as sf"
    subprocess.run(
        [sys.executable, "-c", f"{code}; sf.load('cartpole').export({str(file)!r})"], check=True
    )
    assert in_mujoco(file).nv == 2


def test_an_export_that_was_edited_is_not_replaced(tmp_path):
    model = sf.loads(
        '<mujoco><worldbody><body><joint/><geom size="1"/></body></worldbody></mujoco>'
    )
    for _ in range(2):
        model.export(path := tmp_path / "robot.xml")
    path.write_text(edited := path.read_text().replace("<worldbody>", "<worldbody><body/>"))
    with pytest.raises(sf.FileError, match="has been edited"):
        model.export(path)
    assert path.read_text() == edited
