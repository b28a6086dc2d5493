"""Whole robots, in each of USD's units, formats and ways of composing a stage."""

import mujoco
import numpy as np
import pytest
from pxr import Sdf, Usd, UsdUtils

import surefoot as sf
from mjcf_parity import GYMNASIUM
from robots import GO1
from surefoot.model.default_pose import body_poses
from surefoot.view.meshes import visual_pieces
from usd_parity import Converter, differences, through_usd
from usd_text import SI, at, body, collider, joint, load, prim, reported, stage

ARM = """
<mujoco><worldbody>
  <body name="base" pos="0.1 0.2 0.3" euler="10 20 30"><geom type="box" size="0.1 0.2 0.05"/>
    <body name="upper" pos="0 0 0.2" euler="0 40 0">
      <joint name="shoulder" axis="1 2 3" pos="0 0.02 0"
             range="-80 50" damping="0.3" armature="0.01"/>
      <geom type="capsule" size="0.03" fromto="0 0 0 0.2 0 0.1"/>
      <body name="lower" pos="0.2 0 0.1">
        <joint name="reach" type="slide" axis="1 0 1" range="-0.6 0.7" damping="2" armature="0.5"
               stiffness="7" frictionloss="0.2"/>
        <joint name="twist" axis="0 1 0" stiffness="0.4"/>
        <geom type="ellipsoid" size="0.03 0.04 0.05" pos="0 0.1 0"/>
        <body name="hand" pos="0 0 0.1">
          <joint name="wrist" type="ball" pos="0 0 -0.05" damping="0.1"/>
          <geom type="cylinder" size="0.02 0.04" euler="30 0 0"/>
        </body>
      </body>
    </body>
  </body>
</worldbody><actuator>
  <position joint="shoulder" kp="30" kv="2" forcerange="-5 5"/>
  <position joint="reach" kp="200" kv="9"/><motor joint="twist"/>
</actuator></mujoco>"""
LINKS = (
    body("base", collider("Cube", "box", "double size = 0.2"))
    + body(
        "tip",
        at((0, 0, 1)),
        prim("Sphere", "look", "color3f[] primvars:displayColor = [(1, 0, 0)]"),
    )
    + joint("Revolute", "hinge", "robot/base", "robot/tip", "point3f physics:localPos0 = (0, 0, 1)")
)
ROBOT = stage(prim("Xform", "robot", LINKS), meta=f'{SI}\ndefaultPrim = "robot"')


@pytest.mark.parametrize("units", [(1, 1, "Z"), (0.01, 1, "Y"), (0.001, 0.001, "Y")])
def test_an_arm_written_by_pxr_matches_its_original(units, tmp_path):
    Converter(mujoco.MjModel.from_xml_string(ARM), path := tmp_path / "arm.usd", *units)
    original, model = sf.loads(ARM), sf.load(path, strict=True)
    assert max(differences(original, model).values()) < 1e-6
    assert (model.body_names, model.joint_names) == (original.body_names, original.joint_names)
    assert model.shape_types == original.shape_types
    for name in ("gravity", "shape_size", "shape_offset", "joint_friction", "actuator_effort"):
        np.testing.assert_allclose(getattr(model, name), getattr(original, name), 1e-6, 1e-9)


def test_the_go1_matches_after_going_through_mjcf_and_usd(tmp_path):
    with pytest.warns(sf.SurefootWarning):
        model = sf.load(GO1, floating=True, control="position", kp=35, kd=0.5, armature=0.005)
        model = model.replace(default_q=np.r_[model.default_q[:7], np.zeros(12)])
        model.export(tmp_path / "go1.xml")
    original = model.replace(actuator_velocity_limit=np.inf)
    Converter(mujoco.MjModel.from_xml_path(str(tmp_path / "go1.xml")), tmp_path / "go1.usd")
    assert max(differences(original, sf.load(tmp_path / "go1.usd")).values()) < 1e-6


def test_a_humanoid_with_several_hinges_to_a_body_matches(tmp_path):
    path = next(each for each in GYMNASIUM if each.name == "humanoid.xml")
    assert max(through_usd(path, tmp_path).values()) < 1e-6


def test_every_format_and_encoding_gives_one_model(tmp_path):
    (text := tmp_path / "robot.usda").write_text(ROBOT)
    layer = Sdf.Layer.FindOrOpen(str(text))
    for name in ("binary.usdc", "binary.usd"):
        layer.Export(str(tmp_path / name))
    UsdUtils.CreateNewUsdzPackage(str(text), str(tmp_path / "packed.usdz"))
    (tmp_path / "text.usd").write_text(ROBOT)
    (tmp_path / "Wíndows FILE.USDA").write_text(ROBOT, "utf-8-sig", newline="\r\n")
    (tmp_path / "wide.usda").write_text(ROBOT, "utf-16")
    assert {sf.load(path).digest for path in tmp_path.iterdir()} == {sf.loads(ROBOT).digest}


def test_references_payloads_instances_and_variants_are_composed(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/robot.usda").write_text(ROBOT)
    heavy = 'over "tip" {\nfloat physics:mass = 5\n}'
    choices = f'variantSet "load" = {{\n"light" {{\n}}\n"heavy" {{\n{heavy}\n}}\n}}'
    arcs = {
        "a": "references = @./parts/robot.usda@\ninstanceable = true",
        "b": "references = @./parts/robot.usda@\ninstanceable = true",
        "c": "payload = @robot.usda@",  # which only `package_paths` finds
        "d": 'references = </c>\nvariantSets = "load"\nvariants = {\nstring load = "heavy"\n}',
        "e": "references = </c>\nactive = false",
    }
    copies = [
        prim("Xform", name, at((k, 0, 0)), choices * (name == "d"), meta=arc)
        for k, (name, arc) in enumerate(arcs.items())
    ]
    (path := tmp_path / "scene.usda").write_text(stage(*copies))
    model = sf.load(path, package_paths=[tmp_path / "parts"])
    assert model.body_names[1:] == tuple(f"{x}/{y}" for x in "abcd" for y in ("base", "tip"))
    assert model.joint_names[1::2] == ("a/hinge", "b/hinge", "c/hinge", "d/hinge")
    assert model.body_mass[2::2].tolist() == [1, 1, 1, 5] and model.nshape == 4
    tips = [pose.position for pose in body_poses(model)[2::2]]
    np.testing.assert_allclose(tips, [[k, 0, 1] for k in range(4)])
    assert [x.colour for x in visual_pieces(model) if x.body % 2 == 0] == [(1, 0, 0, 1)] * 4
    with pytest.raises(sf.FileError, match=r"scene.usda: /[cd]: .*robot.usda.*package_paths"):
        sf.load(path)
    skipped = sf.load(path, missing_meshes="skip")
    assert skipped.nbody == 5 and reported(skipped, "robot.usda")


def test_a_file_is_read_as_it_is_on_disk_whatever_this_process_has_open(tmp_path):
    (path := tmp_path / "robot.usda").write_text(ROBOT)
    (opened := Usd.Stage.Open(str(path))).GetPrimAtPath("/robot/tip").SetActive(False)
    assert sf.load(path).nbody == 3 and not opened.GetPrimAtPath("/robot/tip").IsActive()


def test_without_units_a_stage_is_in_centimetres_with_y_up():
    model = load(body("a", at((100, 200, 300))), meta="")
    np.testing.assert_allclose(model.default_q[:3], [1, -3, 2])
    np.testing.assert_allclose(model.gravity, [0, 0, -9.81])
    assert reported(model, "centimetres") and reported(model, "y up")


def test_the_scene_gives_gravity_and_the_time_step():
    scene = prim(
        "PhysicsScene",
        "scene",
        "vector3f physics:gravityDirection = (3, -4, 0); float physics:gravityMagnitude = 500",
        "uint physxScene:timeStepsPerSecond = 250",
    )
    model = load(scene, body("a"), meta='metersPerUnit = 0.01\nupAxis = "Y"')
    assert model.gravity.tolist() == pytest.approx([3, 0, -4]) and model.timestep == 0.004


def test_the_options_of_load_apply_and_the_model_can_be_merged_and_stored(tmp_path):
    (path := tmp_path / "robot.usda").write_text(ROBOT)
    assert sf.load(path, floating=False).joint_types == ("revolute",)
    options = {
        "control": "position",
        "kp": 7,
        "armature": 0.2,
        "friction": 0.3,
        "contact": "mujoco",
    }
    builder = sf.Builder()
    builder.add_file(path, prefix="x/", ground=True, self_collision=False, **options)
    builder.build().save(tmp_path / "model.npz")
    model = sf.Model.load(tmp_path / "model.npz")
    assert model.actuator_names == ("x/hinge",) and model.actuator_kp[0] == 7
    assert model.joint_armature.tolist() == [0] * 6 + [0.2]
    assert (model.shape_friction == 0.3).all() and model.shape_solref.all()
    assert (
        model.default_q[2] == pytest.approx(0.1) and model.body_robot[1] == model.body_robot[2] > 0
    )
    assert len(visual_pieces(model)) == 2
    fixed = body("a", at((1, 2, 3))), joint("Fixed", "root", "", "a")
    assert load(*fixed).body_offset[1].tolist() == [1, 2, 3]
    assert load(*fixed, floating=True).default_q[:3].tolist() == [1, 2, 3]
    with pytest.raises(sf.FileError, match="/a: floating=True needs a base that is fixed or free"):
        load(body("a"), joint("Revolute", "root", "", "a"), floating=True)
