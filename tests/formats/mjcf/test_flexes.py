"""`<flexcomp>` and `<flex>` against MuJoCo, and `<composite>` against beam theory."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import vertices_of

PLACED = 'name="it" radius=".002" spacing=".03 .04 .05" pos="0 0 1" euler="10 20 30"'
EDGES = '<edge equality="true"/>'


def document(world, rest=""):
    return f'<mujoco><option integrator="discrete"/><worldbody>{world}</worldbody>{rest}</mujoco>'


def in_mujoco(text, steps=0):
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(text))
    for _ in range(steps):
        mujoco.mj_step(model, data)
    mujoco.mj_forward(model, data)
    return model, data.flexvert_xpos


def in_ours(text, steps=0, name="it"):
    sim = sf.Simulator(sf.loads(text), on_failure="raise")
    return vertices_of(sim, sim.step(sim.state(), None, steps) if steps else sim.state(), name)[0]


SHAPES = [f'type="{x}" count="4 5 1"' for x in ("grid", "square", "disc")]
SHAPES += [
    f'type="{x}" count="4 5 3" dim="{n}"' for x in ("box", "cylinder", "ellipsoid") for n in (2, 3)
]
SHAPES += ['count="3 4 5" dim="3"', 'count="5 1 1" dim="1"', 'type="circle" count="7 1 1" dim="1"']
SHAPES += ['type="direct" point="0 0 0 1 0 0 0 1 0 0 0 1" element="0 2 1 3" dim="3" scale="1 2 3"']


@pytest.mark.parametrize("shape", SHAPES)
def test_each_type_has_mujocos_points_elements_and_mass(shape):
    text = document(f'<flexcomp {PLACED} {shape} mass="2">{EDGES}</flexcomp>')
    (theirs, points), ours = in_mujoco(text), sf.loads(text)
    np.testing.assert_allclose(ours.vertex_rest, points, atol=1e-12)
    assert ours.body_mass.sum() == pytest.approx(2)
    if (dim := theirs.flex_dim[0]) > 1:
        elements = ours.triangle_vertices if dim == 2 else ours.tetrahedron_vertices
        assert {*map(frozenset, elements)} == {
            *map(frozenset, theirs.flex_elem.reshape(-1, dim + 1))
        }


def test_a_mesh_file_keeps_its_order_of_vertices(tmp_path):
    (tmp_path / "flag.obj").write_text("v 1 1 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 2 3 1\nf 2 1 4\n")
    (file := tmp_path / "flag.xml").write_text(
        document(f'<flexcomp name="it" type="mesh" file="flag.obj">{EDGES}<pin id="1"/></flexcomp>')
    )
    data = mujoco.MjData(theirs := mujoco.MjModel.from_xml_path(str(file)))
    mujoco.mj_forward(theirs, data)
    np.testing.assert_allclose(sf.load(file).vertex_rest, data.flexvert_xpos, atol=1e-6)


ELASTIC = '<elasticity young="{}" poisson=".3" damping=".02" {}/>'
SHELL = 'thickness=".004" elastic2d="both"'
MOVING = {
    "solid": (
        f'count="9 3 3" dim="3">{ELASTIC.format(1e5, "")}<pin gridrange="0 0 0 0 2 2"/>',
        0.03,
    ),
    "cloth": (
        f'count="7 7 1" mass=".1">{ELASTIC.format(1e5, SHELL)}<pin id="0 6" grid="6 0 6 6"/>',
        0.05,
    ),
    "cable": (
        f'count="41 1 1" dim="1" mass=".003">{ELASTIC.format(1e9, "")}<pin range="0 1"/>'
        '<edge equality="true" solref=".004 1" solimp=".9999 .9999"/>',
        0.06,
    ),
}


@pytest.mark.parametrize("kind", MOVING)
@pytest.mark.parametrize("is_saved", [False, True], ids=["flexcomp", "flex"])
def test_it_moves_as_in_mujoco(kind, is_saved):
    body, tolerance = MOVING[kind]
    text = document(f"<flexcomp {PLACED} {body}</flexcomp>")
    if is_saved:
        (spec := mujoco.MjSpec.from_string(text)).compile()
        text = spec.to_xml()
    start, end = (in_mujoco(text, steps)[1] for steps in (0, 250))
    assert np.abs(in_ours(text, 250) - end).max() < tolerance * np.abs(end - start).max()


def composite(more="", bend=4e9):
    plugin = f'<config key="bend" value="{bend}"/><config key="twist" value="1e9"/>'
    return f"""<composite type="cable" curve="s" count="22 1 1" size="1.05" {more}>
      <plugin plugin="mujoco.elasticity.cable">{plugin}</plugin>
      <joint kind="main" damping="10"/><geom type="cylinder" size=".01"/></composite>"""


def test_a_composite_cable_sags_as_in_beam_theory():
    tip = in_ours(document(composite('initial="none" offset="0 0 1"')), 1000, "cable")[-1]
    weight, rigidity = 1000 * np.pi * 0.01**2 * 9.81, 4e9 * np.pi * 0.01**4 / 4
    assert 1 - tip[2] == pytest.approx(weight / (8 * rigidity), rel=0.01)


def test_the_option_friction_reaches_a_composite_cable():
    model = sf.loads(document(composite()), friction=0.3)
    assert set(model.shape_friction) == {0.3}


def test_other_elements_refer_to_its_parts_even_in_an_attached_model(tmp_path):
    rest = '<equality><connect body1="aB_last" anchor=".05 0 0"/></equality>'
    rest += '<sensor><framepos name="tip" objtype="site" objname="aS_last"/></sensor>'
    (tmp_path / "part.xml").write_text(
        document(f"""<body name="b">{composite('prefix="a"', 1e6)}</body>""", rest)
    )
    asset = '<asset><model name="m" file="part.xml"/></asset>'
    (file := tmp_path / "whole.xml").write_text(
        document('<attach model="m" body="b" prefix="x/"/>', asset)
    )
    sim = sf.Simulator(sf.load(file))
    tip = sim.step(sim.state(), None, 100, outputs=["sensors"]).outputs.sensors["x/tip"]
    np.testing.assert_allclose(tip[0], [1.05, 0, 0], atol=1e-3)


def test_a_key_may_pose_the_joints_before_a_flex_but_not_its_own():
    world = (
        f'<body><joint/><geom size=".1"/></body><flexcomp {PLACED} count="2 2 1">{EDGES}</flexcomp>'
    )
    keys = '<keyframe><key name="arm" qpos=".3"/><key name="all" qpos=".3 .1"/></keyframe>'
    model = sf.loads(document(world, keys))
    assert (model.keyframe_names, model.keyframe_q[0, 0]) == (("arm",), 0.3)
    assert "counts the joints of a flex" in str(model.report)


@pytest.mark.parametrize(
    ("flex", "message"),
    [
        ('count="3 3 1"><pin id="9"/>', "id is outside the 9 points"),
        ('count="1e5 1e5 1">', "at most 50,000 points"),
        ('count="3 3 1"><elasticity young="1" elastic2d="both"/>', "positive thickness"),
        ('count="3 3 3" dim="3"><elasticity young="1" poisson=".5"/>', "poisson must not exceed"),
        ('type="direct" point="0 0 0 1 0 0 2 0 0" element="0 1 2">', "triangle 0.* is degenerate"),
    ],
)
def test_a_bad_one_is_an_error_with_its_line(flex, message):
    with pytest.raises(sf.FileError, match=f":1: <.*{message}"):
        sf.loads(document(f"<flexcomp {PLACED} {flex}</flexcomp>"))
