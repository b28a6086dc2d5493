"""`<attach>` gives MuJoCo's parts, in its order, or an error that says where and why."""

import mujoco
import numpy as np
import pytest

import mjcf_parity
import surefoot as sf
from mjcf_text import ARM, BALL, load_both, write_bracket, write_mjcf
from urdf_text import reported

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:mjcf_text")

HAND = """<mujoco model="hand">
<compiler angle="radian" eulerseq="zyx" boundmass="0.7" meshdir="parts"/>
<option timestep="0.001" gravity="0 0 -3" viscosity="0.2"/>
<default>
  <geom size="0.03" density="500"/><position kp="7"/>
  <default class="k"><joint damping="3" range="-1 1"/></default>
  <default class="shell"><geom type="mesh" mesh="ring" material="red"/></default>
</default>
<asset><mesh file="ring.stl"/><material name="red" rgba="1 0 0 1"/></asset>
<worldbody>
  <site name="top"/><geom name="floor" type="plane" size="1 1 1"/>
  <frame pos="0 0 5" childclass="k"><frame name="wrist" pos="0 1 0" euler="0.1 0.2 0.3">
    <body name="palm" pos="1 0 0" euler="1 0 0.5">
      <body name="finger" pos="0 0 1">
        <joint name="curl" ref="0.3" axis="1 0 0"/><geom name="tip" pos="0 .1 0"/><site name="pad"/>
      </body>
      <joint name="twist"/><geom class="shell"/><site name="heel" pos="0.1 0 0"/>
    </body>
  </frame></frame>
  <body name="ball" pos="0 0 2"><freejoint name="fly"/><geom/></body>
  <body name="target" mocap="true"/>
</worldbody>
<tendon>
  <spatial name="leash" stiffness="2"><site site="top"/><site site="pad"/></spatial>
  <fixed name="both"><joint joint="twist" coef="1"/><joint joint="curl" coef="2"/></fixed>
</tendon>
<contact><pair geom1="floor" geom2="tip"/><exclude body1="world" body2="finger"/></contact>
<equality>
  <weld name="hold" body1="finger"/><joint name="tie" joint1="twist" joint2="curl"/>
</equality>
<actuator>
  <position name="turn" joint="twist" timeconst="0.2"/>
  <position name="grip" joint="curl" timeconst="0.1"/><motor name="pull" tendon="leash"/>
</actuator>
<sensor>
  <framepos name="where" objtype="site" objname="pad" reftype="site" refname="top"/>
  <actuatorfrc name="effort" actuator="grip"/>
</sensor>
<keyframe>
  <key name="home" qpos="0.1 0.2 3 4 5 0 1 0 0" qvel="1 2" ctrl="6 7 8" act="9 10" mpos="1 2 3"/>
</keyframe>
</mujoco>"""
ARM_WITH_HAND = """<mujoco><asset><model name="h" file="hand/hand.xml"/></asset>
<default><joint armature="0.5"/></default>
<worldbody><body name="link" euler="30 0 0"><joint name="elbow"/><geom size="0.1"/>
  <attach model="h" body="palm" prefix="hand/"/>
</body></worldbody>
<actuator><motor name="lift" joint="elbow"/></actuator>
<keyframe><key name="up" qpos="0.4 0.5 0.6" ctrl="1 2 3"/></keyframe></mujoco>"""
REST = """<asset><model file="hand/hand.xml"/><model name="arm" file="arm.xml"/></asset>
<default><geom density="30"/><default class="k"><joint damping="9"/></default></default>
<actuator><motor name="own" joint="j"/></actuator>
<keyframe><key name="start" qpos="0.25" ctrl="4"/></keyframe>"""


def attach(what="", prefix="a/", model="hand"):
    return f'<attach model="{model}" {what} prefix="{prefix}"/>'


FINGER, PALM = attach('body="finger"'), attach('body="palm"')
SCENES = {
    "whole": f'{ARM}<frame pos="9 0 0" euler="0 0 40">{attach()}</frame>',
    "body": f'<body name="b" childclass="k">{PALM}{BALL}</body>{ARM}',
    "frame": ARM + attach('frame="wrist"'),
    "twice": ARM + PALM + attach('body="palm"', "b/"),
    "no prefix": ARM + attach('body="palm"', ""),
    "the parent's names": f'<site name="top"/><geom name="floor" size="1"/>{ARM}{FINGER}',
    "nested": ARM + attach(model="arm"),
    "a part of a nested one": ARM + attach('body="hand/finger"', model="arm"),
    "replicated": f'{ARM}<replicate count="3" offset="1 0 0">{attach(model="arm")}</replicate>'
    + attach('body="finger"', "c/"),
    "itself": ARM + FINGER + '<attach body="arm" prefix="x"/>',
    "within itself": ARM.replace("</body>", '<attach body="arm" prefix="x"/></body>'),
}


def write_scene(folder, world, rest=""):
    write_bracket(folder / "hand/parts/ring.stl")
    (folder / "hand/hand.xml").write_text(HAND)
    (folder / "arm.xml").write_text(ARM_WITH_HAND)
    return write_mjcf(folder, world, REST + rest)


@pytest.mark.parametrize("scene", SCENES)
def test_an_attached_model_is_mujocos(tmp_path, scene):
    model, twin = load_both(write_scene(tmp_path, SCENES[scene]), tolerance=1e-6)
    kinds = {"constraint": "eq", "keyframe": "key"}
    for kind in ("body", "joint", "site", "tendon", "actuator", "sensor", *kinds):
        names = getattr(model, f"{kind}_names")
        if kind == "keyframe":  # MuJoCo leaves out the outer prefix, and so cannot attach it twice
            names = [name.replace("a/hand/", "hand/") for name in names]
        count = getattr(twin, {"joint": "njnt"}.get(kind, f"n{kinds.get(kind, kind)}"))
        assert [getattr(twin, kinds.get(kind, kind))(k).name for k in range(count)] == [*names]
    for ours, theirs in {"q": "qpos", "v": "qvel", "ctrl": "ctrl", "act": "act"}.items():
        expected = getattr(twin, f"key_{theirs}")
        np.testing.assert_allclose(getattr(model, f"keyframe_{ours}"), expected, atol=1e-12)
    assert model.keyframe_mocap[..., :3].ravel().tolist() == twin.key_mpos.ravel().tolist()
    assert model.timestep == twin.opt.timestep and model.npair >= twin.npair
    limited = twin.jnt_limited == 1
    upper = model.joint_upper[model.joint_v_start[limited]]
    np.testing.assert_allclose(upper, twin.jnt_range[limited, 1])
    assert mjcf_parity.acceleration_difference(model, twin) < 1e-6
    assert not reported(model, "not supported")


def test_each_attachments_keys_set_its_own_parts(tmp_path):
    world = ARM + FINGER + attach(prefix="b/", model="arm") + attach(prefix="c/", model="arm")
    model = sf.load(write_scene(tmp_path, world))
    keys = dict(zip(model.keyframe_names, model.keyframe_q.tolist(), strict=True))
    assert keys["a/home"] == [0, 0.2, 0, 0, 0.3, 0, 0, 0.3]
    assert keys["b/up"] == [0, 0.3, 0.4, 0.5, 0.6, 0, 0, 0.3]
    assert keys["c/hand/home"] == [0, 0.3, 0, 0, 0.3, 0, 0.1, 0.2]


def test_what_is_left_behind_is_reported(tmp_path):
    model = sf.load(write_scene(tmp_path, ARM + FINGER))
    assert reported(model, "'tie' at hand.xml", "lacks its joint 'twist'")
    assert reported(model, "gravity='0 0 -3' of hand.xml")


def test_an_attached_model_keeps_its_colours_and_what_an_export_adds(tmp_path):
    model = sf.load(write_scene(tmp_path, ARM + attach('body="palm"')))
    assert [x.colour for x in model.visuals if x.mesh] == [(1, 0, 0, 1)]
    builder = sf.Builder("ball")
    builder.add_particle("ball", restitution=0.5)
    with pytest.warns(sf.SurefootWarning, match="restitution"):
        builder.build().export(tmp_path / "ball.xml")
    path = write_mjcf(tmp_path, attach(model="ball"), '<asset><model file="ball.xml"/></asset>')
    assert sf.load(path).shape_restitution.tolist() == [0.5]


def test_options_are_merged_or_refused_as_the_compiler_says(tmp_path):
    def write(policy, option):
        rest = f'<compiler conflict="{policy}"/><option {option}/>'
        return write_scene(tmp_path, ARM + FINGER, rest)

    model, twin = load_both(write("merge", 'timestep="0.003" viscosity=".20"'))
    assert model.timestep == twin.opt.timestep == 0.001
    assert (model.gravity == twin.opt.gravity).all() and model.fluid_viscosity == 0.2
    for policy, option in (("merge", 'gravity="0 0 1"'), ("error", 'timestep="0.003"')):
        with pytest.raises(sf.FileError, match=r"model.xml:3: <attach>: .* of hand.xml conflicts"):
            sf.load(write(policy, option))
        with pytest.raises(ValueError, match="conflict"):
            mujoco.MjModel.from_xml_path(str(tmp_path / "model.xml"))


@pytest.mark.parametrize(
    ("world", "rest", "message"),
    [
        (attach(model="hnad"), "", "3: <attach>: .*'hnad'.*'hand'"),
        (attach('body="plam"'), "", "3: <attach>: in hand.xml, .*'plam'.*'palm'"),
        (attach('body="palm" frame="wrist"'), "", "3: <attach>: .*not both"),
        (attach('bdoy="palm"'), "", "3: <attach>: .*'bdoy'.*'body'"),
        ('<attach model="hand"/>', "", "3: <attach>: needs the attribute 'prefix'"),
        ('<attach prefix="a"/>', "", "3: <attach>: needs a body or a frame"),
        ('<attach body="arm" prefix="a"/>', "", "3: <attach>: before this element, .*'arm'"),
        (FINGER * 2, "", r"hand.xml:\d+: <.*another .* name"),
        ("", '<asset><model file="gone.xml"/></asset>', "<model>: cannot find the file 'gone.xml'"),
        ("", '<asset><model file="model.xml"/></asset>', "cycle: model.xml -> model.xml"),
        ("", '<asset><model name="hand" file="arm.xml"/></asset>', "another model is named"),
        ("", '<asset><model file="hand/parts/ring.stl"/></asset>', "8: <model>: .*ring.stl"),
        (f'<replicate count="99999">{FINGER}</replicate>', "", "more than 100,000 elements"),
    ],
)
def test_a_wrong_attachment_is_refused(tmp_path, world, rest, message):
    with pytest.raises(sf.FileError, match=message):
        sf.load(write_scene(tmp_path, world + ARM, rest), unsupported="skip")


@pytest.mark.parametrize(("copies", "message"), [(1, "nested more than"), (2, "100,000 elements")])
def test_models_that_multiply_are_refused_before_they_are_made(tmp_path, copies, message):
    depth = 60 // copies
    write_mjcf(tmp_path, BALL, name=f"{depth}.xml")
    for k in range(depth):
        world = "".join(attach(prefix=n, model="m") for n in range(copies))
        asset = f'<asset><model name="m" file="{k + 1}.xml"/></asset>'
        write_mjcf(tmp_path, world, asset, f"{k}.xml")
    with pytest.raises(sf.FileError, match=message):
        sf.load(tmp_path / "0.xml")


def test_an_attached_springyield_keeps_its_own_models_unit_of_angle(tmp_path):
    body = '<body name="b"><joint stiffness="1" springyield="0.5"/><geom size=".1"/></body>'
    (tmp_path / "part.xml").write_text(
        f'<mujoco><compiler angle="radian"/><worldbody>{body}</worldbody></mujoco>'
    )
    (file := tmp_path / "whole.xml").write_text(
        '<mujoco><asset><model name="m" file="part.xml"/></asset>'
        '<worldbody><attach model="m" body="b" prefix="x"/></worldbody></mujoco>'
    )
    theirs = mujoco.MjModel.from_xml_path(str(file))
    assert sf.load(file).joint_spring_yield.tolist() == theirs.jnt_springyield.tolist() == [0.5]
