"""What touches what in an MJCF model, the options of `load`, and files added to a scene."""

import itertools

import mujoco
import numpy as np
import pytest

import mjcf_parity
import surefoot as sf
from mjcf_text import ARM, BALL, load_both, write_mjcf
from surefoot.model.analysis.touching import Touching
from urdf_text import reported

FLOOR = '<geom name="floor" type="plane" size="1 1 1" contype="2" conaffinity="0" friction="0.6"/>'
WALL = '<geom name="wall" type="plane" size="1 1 1" pos="-2 0 0" zaxis="1 0 0"/>'
WALKER = f"""<body name="crate" pos="1 0 1"><freejoint/>{BALL}</body>
<body name="torso" pos="0 0 0.05"><freejoint name="root"/><geom name="belly" size="0.1"/>
  <body name="thigh"><joint name="hip" armature="0.5"/>{BALL}
    <body name="shin"><joint name="knee" axis="1 0 0"/>
      <geom name="foot" size="0.1" condim="1" contype="0" conaffinity="0"/></body></body></body>"""
WALKER_PARTS = """<contact><pair geom1="floor" geom2="foot" friction="0.3 0.3"/>
  <pair geom1="belly" geom2="foot"/></contact>
<actuator><motor name="bend" joint="knee" gear="20" ctrlrange="-1 1"/>
  <position name="swing" joint="hip" kp="9" forcerange="-4 4"/></actuator>
<sensor><actuatorfrc name="load" actuator="bend"/></sensor>
<keyframe><key name="k" qpos="1 0 1 1 0 0 0  0 0 2 1 0 0 0  0.1 0.2" ctrl="1 1"/></keyframe>"""
BUMPS = sf.Terrain(np.full((3, 3), 0.2), 2.0)


@pytest.fixture
def walker(tmp_path):
    return write_mjcf(tmp_path, FLOOR + WALL + WALKER, WALKER_PARTS)


def may_touch(model, first, second):
    return bool(Touching(model).allows(*map(model.shape_names.index, (first, second))))


@pytest.mark.parametrize("flag", ["", 'filterparent="disable"', 'contact="disable"'])
def test_the_same_geoms_touch_as_in_mujoco_with_the_same_friction(tmp_path, flag):
    numbers = itertools.count()

    def geom(extra=""):
        k = next(numbers)
        return f'<geom name="g{k}" size="1" pos="0 0 {k / 100}" friction="{1 + k / 10}" {extra}/>'

    hidden = 'contype="0" conaffinity="0"'
    world = f"""{geom()}<body name="mount">{geom('priority="1" condim="4"')}
      <body name="a"><joint/>{geom()}<body name="fixed">{geom('contype="2" conaffinity="2"')}
        {geom()}<body name="b"><joint/>{geom('conaffinity="3"')}
          <body name="c"><joint/>{geom()}{geom(hidden)}</body></body></body></body></body>
      <body name="d"><joint/>{geom()}</body>"""
    rest = f"""<option><flag {flag}/></option><contact><exclude body1="a" body2="c"/>
      <exclude body1="world" body2="b"/>
      <pair geom1="g7" geom2="g5" condim="6" friction="2 2 3 4 4"/>
      <pair geom1="g7" geom2="g0" condim="1"/></contact>"""
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    mujoco.mj_fwdPosition(twin, data := mujoco.MjData(twin))
    theirs = {frozenset(f"g{k}" for k in contact.geom): contact for contact in data.contact}
    pairs = itertools.combinations(model.shape_names, 2)
    assert {frozenset(pair) for pair in pairs if may_touch(model, *pair)} == theirs.keys()
    for shapes, friction in zip(model.pair_shapes, model.pair_friction, strict=True):
        contact = theirs[frozenset(model.shape_names[k] for k in shapes)]
        expected = contact.friction[[0, 2, 3]] * (contact.dim >= np.array([3, 4, 6]))
        np.testing.assert_allclose(friction, expected)
    assert bool(theirs) == ("contact" not in flag)


def test_self_collision_and_friction_and_armature(walker):
    assert may_touch(sf.load(walker), "belly", "foot")
    model = sf.load(walker, self_collision=False, friction=0.25, armature=0.1)
    assert not may_touch(model, "belly", "foot") and may_touch(model, "floor", "foot")
    assert reported(model, "<pair>", "self_collision=False")
    assert {*model.shape_friction, *model.pair_friction[:, 0]} == {0.25}
    assert model.shape_condim.min() == 3 and model.joint_armature.tolist() == [0] * 12 + [0.1] * 2


def test_floating_is_about_the_body_with_the_most_joints(walker, tmp_path):
    assert sf.load(walker, floating=True).digest == sf.load(walker).digest
    fixed = sf.load(walker, floating=False)
    assert fixed.joint_names == ("crate", "hip", "knee") and reported(fixed, "floating=False")
    np.testing.assert_array_equal(fixed.keyframe_q[0, 7:], [0.1, 0.2])

    rest = '<keyframe><key qpos="0.3"/></keyframe>'
    arm = sf.load(
        write_mjcf(tmp_path, f'<body pos="0 0 1">{BALL}{ARM}</body>', rest), floating=True
    )
    assert arm.joint_names == ("root", "j")
    np.testing.assert_array_equal(arm.keyframe_q, [[0, 0, 1, 1, 0, 0, 0, 0.3]])
    with pytest.raises(sf.FileError, match=r"model.xml:3: <body> 'arm': floating=True needs"):
        sf.load(write_mjcf(tmp_path, ARM), floating=True)


def test_control_replaces_the_actuators_but_keeps_their_names_and_strength(walker, tmp_path):
    model = sf.load(walker, control="position", kp=[30, 40], kd=0.5)
    assert model.actuator_names == ("bend", "swing") and model.sensor_names == ("load",)
    assert model.actuator_kp.tolist() == [30, 40] and model.actuator_effort.tolist() == [20, 4]
    assert model.actuator_gear.tolist() == [1, 1] and not model.keyframe_ctrl.any()
    assert sf.load(write_mjcf(tmp_path, ARM), control="torque").actuator_names == ("j",)

    rest = """<tendon><fixed name="t"><joint joint="hip" coef="2"/><joint joint="knee" coef="2"/>
      </fixed></tendon><equality><joint joint1="knee" joint2="hip"/></equality>
      <actuator><motor tendon="t" forcerange="-3 3"/></actuator>"""
    geared = sf.load(write_mjcf(tmp_path, WALKER, rest), control="velocity", kd=1.0)
    assert geared.actuator_names == ("hip",) and geared.actuator_effort.tolist() == [6]


def test_the_ground_is_kept_removed_replaced_or_added(walker, tmp_path):
    assert sf.load(walker, ground=True).digest == sf.load(walker).digest
    bare = sf.load(walker, ground=False)
    assert bare.shape_names[0] == "wall" and bare.npair == 1 and reported(bare, "ground=False")

    rough = sf.load(walker, ground=BUMPS)
    assert rough.shape_types[:2] == ("plane", "heightfield") and may_touch(rough, "floor", "foot")
    assert rough.shape_friction[1] == 0.6 and rough.default_q[9] == pytest.approx(0.3, abs=1e-4)

    world = '<body><freejoint/><geom size="0.1" contype="4" conaffinity="4"/></body>'
    added = sf.load(write_mjcf(tmp_path, WALL + world), ground=True)
    assert Touching(added).allows(1, 2) and added.default_q[2] == pytest.approx(0.1)


@pytest.mark.parametrize("ground", [None, BUMPS], ids=["floor", "terrain"])
def test_files_in_a_scene_share_one_ground_and_take_their_walls_along(walker, ground):
    scene = sf.Builder()
    scene.add_file(walker, position=(0, 0, 1), prefix="a/", ground=ground)
    scene.add_file(walker, position=(1, 0, 2), prefix="b/", ground=ground)
    scene.add_file(walker, position=(1, 1, 0), prefix="c/", ground=ground)
    model = scene.build()
    static = dict(zip(model.shape_names, model.shape_offset[model.shape_body == 0], strict=False))
    assert {name: at.tolist() for name, at in static.items()} == {
        "a/floor": [0, 0, 0],
        "a/wall": [-2, 0, 1],
        "b/wall": [-1, 0, 2],
    }
    assert all(may_touch(model, "a/floor", f"{prefix}/foot") for prefix in "abc")


def test_a_scenes_own_ground_serves_a_file_and_its_gravity_is_reported(tmp_path):
    world = (
        f'{FLOOR}<body><freejoint/><geom name="ball" size="1" contype="0" conaffinity="2"/></body>'
    )
    scene = sf.Builder()
    scene.add_ground()
    scene.add_file(write_mjcf(tmp_path, world, '<option gravity="0 0 -1"/>'), position=(0, 0, 1))
    model = scene.build()
    assert model.shape_types == ("plane", "sphere") and may_touch(model, "floor", "ball")
    assert reported(model, "friction stays 1") and reported(model, "gravity")


def test_gymnasiums_humanoid_falls_and_comes_to_rest():
    (path,) = (each for each in mjcf_parity.GYMNASIUM if each.stem == "humanoid")
    sim = sf.Simulator(sf.load(path), dt=0.005)
    state = sim.step(sim.state(), substeps=2000)
    assert not state.status.any() and 0.03 < state.q[0, 2] < 0.3 and np.abs(state.v).max() < 0.5


def test_a_file_may_be_turned_on_a_terrain_until_its_wall_is_level(walker):
    scene = sf.Builder()
    scene.add_file(walker, rotation=(1, 0, -1, 0), ground=BUMPS)
    model = scene.build()
    assert model.shape_types[:2] == ("plane", "heightfield") and not reported(model, "inside")
    np.testing.assert_array_equal(model.shape_orientation[1], [1, 0, 0, 0])


def test_a_shared_ground_cannot_take_the_name_of_another_shape(walker):
    scene = sf.Builder()
    scene.add_ground()
    scene.add_shape("world", "box", (1, 1, 1), name="floor")
    with pytest.raises(sf.ModelError, match="'floor' is among the shapes already"):
        scene.add_file(walker)
    assert len(scene.parts.shapes) == 2 and not scene.parts.bodies


@pytest.mark.parametrize("flag", ["", 'filterparent="disable"'])
def test_a_mocap_body_meets_its_jointed_child_as_in_mujoco(tmp_path, flag):
    geom = '<geom name="{}" size="1"/>'.format
    world = f"""<body mocap="true">{geom("hand")}<geom name="tray" type="plane" size="1 1 1"/>
      <body><joint/>{geom("thumb")}<body>{geom("nail")}</body><body><joint/>{geom("tip")}</body>
      </body><body>{geom("palm")}<body><joint/>{geom("finger")}</body></body></body>"""
    model, twin = load_both(write_mjcf(tmp_path, world, f"<option><flag {flag}/></option>"))
    mujoco.mj_fwdPosition(twin, data := mujoco.MjData(twin))
    theirs = {frozenset(twin.geom(k).name for k in contact.geom) for contact in data.contact}
    pairs = itertools.combinations(model.shape_names, 2)
    assert {frozenset(pair) for pair in pairs if may_touch(model, *pair)} == theirs
    assert may_touch(model, "hand", "thumb") == bool(flag) and may_touch(model, "hand", "tip")


def test_the_flag_override_gives_every_contact_one_friction(tmp_path):
    world = f'{FLOOR}<body><freejoint/><geom name="a" size="1" conaffinity="2" friction="3"/>'
    world += '<geom name="b" size="1"/></body>'
    rest = """<option o_friction="0.2 0.2"><flag override="enable"/></option>
      <contact><pair geom1="floor" geom2="b" friction="2 5"/></contact>"""
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    mujoco.mj_fwdPosition(twin, data := mujoco.MjData(twin))
    assert data.contact.friction[:, 0].tolist() == [0.2, 0.2]
    assert {*model.shape_friction, *model.pair_friction[:, 0]} == {0.2}


def test_a_simulator_takes_the_files_timestep_and_a_scene_its_least(tmp_path):
    world = f'<body><joint type="slide"/>{BALL}</body>'
    plain, slow, quick = (
        write_mjcf(tmp_path, world, option, f"{k}.xml")
        for k, option in enumerate(["", *map('<option timestep="{}"/>'.format, (0.01, 0.002))])
    )
    for path in (plain, slow, quick):
        model, twin = load_both(path)
        sim = sf.Simulator(model)
        mujoco.mj_step(twin, data := mujoco.MjData(twin))
        state = sim.step(sim.state())
        assert (state.time[0], state.v[0, 0]) == pytest.approx((data.time, data.qvel[0]))
    assert sim.dt == 0.002 and sf.Simulator(model, dt=0.004).dt == 0.004

    scene, steps = sf.Builder(), []
    for k, path in enumerate(["cartpole", slow, quick, slow]):
        scene.add_file(path, prefix=f"{k}/")
        steps.append(scene.build().timestep)
    assert steps == [None, 0.01, 0.002, 0.002] and sf.Simulator(scene.build()).dt == 0.002
