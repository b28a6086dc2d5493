"""An MJCF file moves as it says, or is refused. What exerts nothing is no reason to refuse it."""

import re

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import ARM, BALL, TETRAHEDRON, write_mjcf
from surefoot.formats.mjcf.parse.vocabulary import refuse_misspellings
from surefoot.formats.xml.tree import Element
from urdf_text import reported

LOOSE = f'<body name="b" pos="0 0 1"><freejoint name="f"/>{BALL}<site name="s"/></body>'
HUNG = f'<site name="top" pos="0 0 2"/>{LOOSE}'
POST = HUNG + '<geom name="g" type="cylinder" size="0.1 1"/>'
PAIRED = '<geom name="a" size="1"/><body><freejoint/><geom name="b" size="1" friction="2"/></body>'
LIFTED = f'<body><joint name="j" actuatorgravcomp="true"/><body gravcomp="1">{BALL}</body></body>'
MOCAP = '<body name="m" mocap="true" pos="0 0 1" quat="1 1 0 0"/>'
WELD = '<equality><weld body1="m" body2="b"/></equality>'
GEAR = '<asset><mesh name="m"><plugin instance="g"/></mesh></asset><extension>'
GEAR += '<plugin plugin="mujoco.sdf.gear"><instance name="g"/></plugin></extension>'
PID = '<extension><plugin plugin="mujoco.pid"/></extension>'
PLUGIN = '<plugin joint="j" plugin="mujoco.pid"><config key="kp" value="4"/></plugin>'
CAP = 'actuatorfrcrange="-1 1"'
TOUCHLESS = 'contype="0" conaffinity="0"'


def arm(joint="", geom=""):
    return ARM.replace("<joint", f"<joint {joint}").replace("<geom", f"<geom {geom}")


def cord(attributes="", between=""):
    ends = f'<site site="top"/>{between}<site site="s"/>'
    return f'<tendon><spatial name="t" {attributes}>{ends}</spatial></tendon>'


def fixed(attributes=""):
    return f'<tendon><fixed name="t" {attributes}><joint joint="j" coef="2"/></fixed></tendon>'


def pair(attributes):
    return f'<contact><pair geom1="a" geom2="b" {attributes}/></contact>'


def driven(*actuators):
    return f"<actuator>{''.join(actuators)}</actuator>"


def off(*flags):
    return "<option><flag " + " ".join(f'{flag}="disable"' for flag in flags) + "/></option>"


def key(attributes):
    return f"<keyframe><key {attributes}/></keyframe>"


REFUSED = [
    (ARM, driven('<general joint="j" gaintype="user"/>'), "gaintype 'user'"),
    (ARM, driven('<general joint="j" biastype="muscle"/>'), "biastype 'muscle'"),
    (ARM, driven('<dcmotor joint="j" resistance="1" input="none"/>'), "without an input"),
    (ARM, off("actuation") + driven('<general joint="j" dyntype="user" armature="1"/>'), "'user'"),
    (POST, cord('stiffness="1"', '<geom geom="g" capstan="0.3"/>'), "capstan friction"),
    (arm('type="ball" margin="1"').replace("-20", "0"), "", "margin that leaves no range"),
    (arm('margin="1"'), "", "margin that leaves no range"),
    (PAIRED, '<option collision="predefined"/>', "'collision' of <option>"),
    ('<geom type="mesh" mesh="m"/>', GEAR, "plugin 'mujoco.sdf.gear'"),
    (f'<body><geom type="mesh" mesh="m" {TOUCHLESS}/></body>', GEAR, "mass of its meshes"),
    ('<geom type="sdf" mesh="m"/>', f'<asset><mesh name="m" {TETRAHEDRON}/></asset>', "'sdf'"),
    ('<body><plugin plugin="mujoco.elasticity.cable"/></body>', "", "'mujoco.elasticity.cable'"),
    (ARM, driven(PLUGIN.replace("mujoco.pid", "acme.servo")), "plugin 'acme.servo'"),
    ('<flexcomp name="cloth" dof="radial"/>', "", "dof 'radial'"),
    (ARM, '<deformable><flex body="world" element="0 1 2"/></deformable>', "a rigid flex"),
    (ARM, '<equality><flexstrain flex="f"/></equality>', "type 'flexstrain'"),
    (f'{ARM}<composite type="grid"/>', driven('<motor joint="J0"/>'), "part of a <composite>"),
    (ARM + driven('<motor joint="j"/>'), "", "<actuator> in <worldbody>"),
    (
        LOOSE.replace("<body", '<body sleep="init"'),
        '<option><flag sleep="enable"/></option>',
        "starts asleep",
    ),
]


@pytest.mark.parametrize(("world", "rest", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_what_is_not_simulated_is_refused_or_skipped_and_reported(tmp_path, world, rest, cause):
    path = write_mjcf(tmp_path, world, rest)
    with pytest.raises(sf.FileError, match=rf'(?s)unsupported="skip".*model.xml:[35]: <.*{cause}'):
        sf.load(path)
    with pytest.raises(sf.FileError, match=rf"(?s)strict=True.*{cause}"):
        sf.load(path, unsupported="skip", strict=True)
    with pytest.raises(sf.FileError, match=cause):
        sf.Builder().add_file(path)
    entries = map(str, sf.load(path, unsupported="skip").report)
    assert any(cause in each.replace(": is not", " is not") for each in entries)


def test_one_error_names_every_loss_with_its_file_and_line(tmp_path):
    (tmp_path / "air.xml").write_text('<mujoco>\n<option collision="dynamic"/></mujoco>')
    rotors = (f'\n<general name="rotor{k}" site="s" gaintype="user"/>' for k in range(4))
    path = write_mjcf(tmp_path, LOOSE, '<include file="air.xml"/>' + driven(*rotors))
    with pytest.raises(sf.FileError) as caught:
        sf.load(path)
    assert re.findall(r"(\w+\.xml:\d+): .*?'(\w+)'", str(caught.value)) == [
        *((f"model.xml:{6 + k}", f"rotor{k}") for k in range(4)),
        ("air.xml:2", "collision"),
    ]


HARMLESS = [
    (HUNG, cord('rgba="1 0 0 1"') + '<sensor><tendonpos tendon="t"/></sensor>'),
    (HUNG, cord('stiffness="1" range="0 1"') + off("spring", "limit")),
    (HUNG, cord() + '<equality><tendon tendon1="t" active="false"/></equality>'),
    (arm(geom='fluidshape="ellipsoid" fluidcoef="1 1 1 1 1"'), '<option wind="1 0 0"/>'),
    (LOOSE, '<option density="1000" wind="1 0 0"/>' + off("spring", "damper")),
    (LOOSE, off("actuation") + driven('<motor site="s"/>')),
    (LOOSE, '<option actuatorgroupdisable="2"/>' + driven('<motor site="s" group="2"/>')),
    (ARM, driven('<motor joint="j" nsample="3" interp="linear" delay="0"/>')),
    (arm(CAP), driven('<motor joint="j" ctrlrange="-0.5 0.5"/>' * 2)),
    (arm(CAP), fixed() + driven('<position tendon="t" forcerange="-0.5 0.5"/>')),
    (LIFTED, driven('<motor joint="j"/>')),
    (arm(f'actuatorgravcomp="true" {CAP}'), driven('<motor joint="j"/>')),
    (arm('stiffness="1 2" springyield="1"'), off("spring")),
    (arm('type="ball"').replace("-20 40", "0 180"), ""),
    (arm('type="ball"').replace("-20", "0"), off("limit")),
    (arm(geom=f'{TOUCHLESS} adhesion="1" surfacevel="1 0 0 0 0 0"'), '<option fricmix="min"/>'),
    (PAIRED, pair('friction="1 2" adhesion="1"') + off("contact")),
    (PAIRED, pair('friction="1 2" condim="1"') + '<option fricmix="max" o_friction="1 2"/>'),
    (f'<frame scale="1 1.0 1" massscale="0" scaling="geometry">{ARM}</frame>', ""),
    (ARM, PID + "<deformable/>"),
    (ARM, '<sensor><jointpos joint="j" delay="0.01" nsample="5"/><clock/></sensor>'),
    (MOCAP + LOOSE, key('mpos="0 0 2"')),
    (MOCAP + LOOSE, WELD + key('mpos="0 0 1" mquat="-0.70711 -0.70711 0 0"')),
]


@pytest.mark.parametrize(("world", "rest"), HARMLESS, ids=range(len(HARMLESS)))
def test_what_exerts_nothing_loads(tmp_path, world, rest):
    model = sf.load(path := write_mjcf(tmp_path, world, rest))
    twin = mujoco.MjModel.from_xml_path(str(path))
    assert (model.nq, model.nu) == (twin.nq, twin.nu)
    np.testing.assert_allclose(model.body_mass, twin.body_mass)


def test_what_an_option_takes_away_is_no_loss_but_a_drones_rotors_are(tmp_path):
    limited = PLUGIN.replace("<plugin", '<plugin name="a" gear="2" forcerange="-3 3"')
    rest = PID + driven(limited, '<pid joint="j" kp="2" ki="1" forcerange="-1 1"/>')
    path = write_mjcf(tmp_path, arm('actuatorfrcrange="-9 9"'), rest + key('ctrl="1 2 3"'))
    model = sf.load(path, control="torque")
    assert model.actuator_names == ("a",) and model.actuator_effort.tolist() == [7]

    path = write_mjcf(tmp_path, LOOSE, driven('<motor joint="f"/>'))
    assert sf.load(path, floating=False).nv == 0
    path = write_mjcf(tmp_path, PAIRED, pair('friction="1 2"'))
    assert sf.load(path, friction=0.5).pair_friction[0, 0] == 0.5
    with pytest.raises(sf.FileError, match="no joint to drive"):
        sf.load(write_mjcf(tmp_path, LOOSE, driven('<motor site="s"/>')), control="torque")


@pytest.mark.parametrize(
    ("world", "rest", "message"),
    [
        (ARM, '<default><joint dampng="1"/></default>', "5: <joint>: .*'dampng'.*'damping'"),
        (ARM, '<asset><mesh file="m.stl" scael="2"/></asset>', "5: <mesh>: .*'scael'.*'scale'"),
        (ARM, '<option timeStep="0.01"/>', "5: <option>: .*'timeStep'.*'timestep'"),
        (ARM, driven('<motor jiont="j"/>'), "5: <motor>: .*'jiont'.*'joint'"),
        (ARM, driven('<positon joint="j"/>'), "5: <positon>: .*<position>"),
        (ARM, '<actuators><motor joint="j"/></actuators>', "5: <actuators>: .*<actuator>"),
        ('<geom sise="1"/>', "", "3: <geom>: .*'sise'.*'size'"),
        ('<body><inertail mass="1"/></body>', "", "3: <inertail>: .*<inertial>"),
        (f'<body>{BALL}<gemo size="1"/></body>', "", "3: <gemo>: .*<geom>"),
        ('<inculde file="a.xml"/>', "", "3: <inculde>: .*<include>"),
    ],
)
def test_a_misspelt_name_is_refused_with_the_right_one(tmp_path, world, rest, message):
    with pytest.raises(sf.FileError, match=f"model.xml:{message}"):
        sf.load(write_mjcf(tmp_path, world, rest), unsupported="skip")


def test_other_tools_extensions_load_and_change_nothing(tmp_path):
    motor = '<motor joint="j"/>'
    plain = sf.load(write_mjcf(tmp_path, ARM, driven(motor)))
    world = arm('ranges="wide" drake:damping="2"', 'rgab="1 0 0 1" label="shell"').replace(
        "</body>", '<geoms lod="2"/><editor><geom sise="1"/></editor></body>'
    )
    rest = driven('<bus id="1"/>', motor) + "<equality><note/></equality><drake:options/>"
    model = sf.load(write_mjcf(tmp_path, world, rest))
    assert model.digest == plain.digest
    assert all(reported(model, name) for name in ("'label'", "<editor>", "<bus>", "<note>"))


def test_no_name_of_mujocos_own_schema_is_taken_for_a_misspelling(tmp_path):
    """Each attribute stands alone on its element, so that every other one is missing."""
    paths, stack = [], []
    for line in mujoco.mj_printSchema(False, False).splitlines():
        if found := re.match(r"( *)(?:\(world\))?(\w+) \(.\)(.*)", line):
            stack = [*stack[: len(found[1]) // 3], found[2]]
        paths += [(stack, name) for name in ["name", *(found[3] if found else line).split()]]
    assert len(paths) > 1500
    for tags, name in paths:
        tags = [*tags[:1], *["worldbody"] * (tags[1:2] == ["body"]), *tags[1:]]
        element = Element(tmp_path, 1, tags[-1], {name: "1"})
        for tag in reversed(tags[:-1]):
            element = Element(tmp_path, 1, tag, {}, children=[element])
        refuse_misspellings(element)
