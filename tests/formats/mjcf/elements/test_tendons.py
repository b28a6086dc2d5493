"""What a file's tendons and springs become, and the errors for those that are malformed."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import load_both, write_mjcf

WORLD = """<site name="a" pos="1 0 0"/><site name="s" pos="0 1 0"/>
  <geom name="box" type="box" size="1 1 1"/><geom name="ball" size="0.1"/>
  <geom name="post" type="cylinder" size="0.1 1"/>
  <body pos="0 0 1"><joint axis="1 0 0"/><site name="b" pos="0 0.1 0"/>
    <geom name="drum" type="cylinder" size="0.1 0.1"/></body>"""
A, B = '<site site="a"/>', '<site site="b"/>'
POST = '<geom geom="post" sidesite="s"/>'
MALFORMED = [
    ("", A, "begin at a site and end at another"),
    ("", A + POST, "begin at a site and end at another"),
    ("", f'{A}{B}<pulley divisor="2"/>', "begin at a site and end at another"),
    ("", f'{A}{B}<pulley divisor="0"/>{A}{B}', "divisor must be positive"),
    ("", f"{A}{B}<pulley/>{A}{B}", "needs the attribute 'divisor'"),
    ("", f'{A}<site site="c"/>', "site 'c'"),
    ("", f'{A}<geom geom="pots"/>{B}', "geom 'pots'"),
    ("", f'{A}<geom geom="post" sidesit="s"/>{B}', "sidesite"),
    ("", f'{A}<geom geom="box"/>{B}', "must be a sphere or a cylinder"),
    ("", f'{A}{POST}<geom geom="ball" sidesite="s"/>{B}', "must be cylinders"),
    ("", f'{A}{POST}<geom geom="drum"/>{B}', "need a side site"),
    ("", f'{A}{POST}<geom geom="drum" sidesite="s"/>{B}', "must be parallel"),
    ("", f"{A}{POST}{POST}{B}", "must differ"),
    ("", f'{A}<geom geom="post" turns="1"/>{B}', "whose last joint turns"),
    ("", f'{B}<geom geom="drum" turns="1"/>{A}', "parallel to joint"),
    ("", f'{B}<geom geom="drum" turns="1" sidesite="s"/>{A}', "can have no sidesite"),
    ('armature="1"', A + POST + B, "no armature"),
    ('armature="-1"', A + B, "armature must not be negative"),
    ('springlength="2 1"', A + B, "springlength must not fall"),
]


@pytest.mark.parametrize(("attributes", "path", "cause"), MALFORMED, ids=[x[2] for x in MALFORMED])
def test_a_malformed_tendon_is_refused_with_its_place_and_cause(tmp_path, attributes, path, cause):
    file = write_mjcf(tmp_path, WORLD, f"<tendon><spatial {attributes}>{path}</spatial></tendon>")
    with pytest.raises(sf.FileError, match=rf"model.xml:9: <\w+>.*{cause}"):
        sf.load(file)
    with pytest.raises(ValueError, match="Error"):
        mujoco.MjModel.from_xml_path(str(file))


def test_springdamper_sets_a_free_joints_spring_and_keeps_the_higher_terms(tmp_path):
    world = """<body pos="1 2 3" euler="100 20 30">
      <geom type="box" size="0.1 0.2 0.3" pos="0.1 0 0"/>
      <joint type="free" springdamper="0.3 0.5" stiffness="-5 2" damping="1 0 3"/></body>"""
    model, twin = load_both(write_mjcf(tmp_path, world))
    data, rng = mujoco.MjData(twin), np.random.default_rng(0)
    mujoco.mj_integratePos(twin, data.qpos, rng.normal(size=6), 0.5)
    data.qvel = rng.normal(size=6)
    mujoco.mj_forward(twin, data)
    sim = sf.Simulator(model, dtype="float64")
    np.testing.assert_allclose(sim.acceleration(sim.state(q=data.qpos, v=data.qvel))[0], data.qacc)


def test_a_path_may_begin_with_a_pulley_and_be_replicated(tmp_path):
    world = """<site name="a" pos="1 0 0"/><replicate count="2" offset="0 1 0">
      <geom name="g" size="0.2" pos="0.5 0 0.4"/><site name="s" pos="0 0 0"/>
      <body pos="0 0 1"><joint/><geom size="0.1"/><site name="b" pos="0.1 0 0"/></body>
      </replicate>"""
    path = f'<pulley divisor="4"/>{A}<geom geom="g" sidesite="s"/>{B}'
    model, twin = load_both(
        write_mjcf(tmp_path, world, f"<tendon><spatial>{path}</spatial></tendon>")
    )
    assert model.wrap_names == ("g0", "g1")
    np.testing.assert_allclose(model.tendon_rest, twin.tendon_length0)
