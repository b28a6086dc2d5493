"""The tables of soft contacts, limits and constraints, against MuJoCo's own arrays."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import surefoot as sf
from mjcf_text import BALL, load_both, write_mjcf
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.model.softness import SOFT_PARTS, SOLIMP, SOLREF
from urdf_text import reported

MACHINE = f"""<geom name="floor" type="plane" size="1 1 1" pos="0 0 -5" margin="0.01"/>
<body name="a"><joint name="ball" type="ball" range="0 30" margin="0.1" solreflimit="0.03 0.5"/>
  <geom name="box" type="box" size=".1 .2 .3" pos=".2 0 0" solimp="0.5 0.7"/>
  <body name="b" pos="0 1 0" euler="10 20 30"><geom size=".1" pos=".3 0 0" solref="-900 -8"/>
    <joint name="k" range="-9 9" ref="10" pos="0 .1 0" armature=".1" solimplimit=".8 .9 .01"/>
    <joint type="slide" axis="1 2 0"/><body pos="0 0 .4">{BALL}</body></body></body>
<body name="far" pos="5000 0 1"><freejoint/><geom type="box" size=".01 .02 .03" pos=".1 0 0"/>
  <body pos="0 0 .2"><joint axis="1 0 0"/><geom size=".01" pos="0 .1 0"/></body></body>
<body name="plain" pos="3 0 0"><joint name="s" type="slide" armature="1"/>{BALL}</body>
<body name="askew" pos="4 0 0"><joint type="slide" axis="1 1 0"/>{BALL}</body>
<body pos="5 0 0"><joint type="slide"/><geom size=".1" pos=".1 0 0"/></body>
<body pos="6 0 0"><joint type="slide"/>{BALL}<body>{BALL}</body></body>
<body pos="7 0 0"><body><joint type="slide"/>{BALL}</body></body>
<body pos="8 0 0"><joint/>{BALL}</body>"""
MECHANISMS = """<option impratio="3"/>
<contact><pair geom1="floor" geom2="box" margin=".02" gap=".01" solref=".05 2"/></contact>
<tendon><fixed name="t" range="-1 1" solreflimit=".04 1">
  <joint joint="k" coef="2"/><joint joint="s" coef="-3"/></fixed>
  <fixed name="u"><joint joint="k" coef="1"/></fixed></tendon>
<default><equality solref=".01 .7"/></default>
<equality><weld body1="a" body2="far" torquescale="0.05"/><connect body1="b" anchor="0 0 0"/>
  <joint joint1="k" joint2="s" polycoef="0 5"/><tendon tendon1="t" tendon2="u"/></equality>"""


@pytest.fixture
def machine(tmp_path):
    return load_both(write_mjcf(tmp_path, MACHINE, MECHANISMS))


def forward(twin, q=None):
    data = mujoco.MjData(twin)
    data.qpos = twin.qpos0 if q is None else q
    mujoco.mj_forward(twin, data)
    return data


def impedance_masses(data):
    """The inverse of each row's A in R = A (1 − d) / d."""
    impedance = data.efc_KBIP[:, 2]
    return (1 - impedance) / impedance / data.efc_R


def test_inverse_masses_are_mujocos(machine):
    model, twin = machine
    theirs = twin.body_invweight0[twin.geom_bodyid, 0]
    assert_allclose(model.shape_inverse_mass, theirs, rtol=1e-6, atol=1e-12)
    assert_allclose(model.joint_limit_inverse_mass, twin.dof_invweight0, rtol=1e-6)
    assert_allclose(model.tendon_limit_inverse_mass, twin.tendon_invweight0, rtol=1e-6)

    data = forward(twin)
    rows = 1 / impedance_masses(data)
    assert_allclose(model.constraint_inverse_mass[:, 0], rows[[0, 6, 9, 10]], rtol=1e-6)
    for_each_radian = np.linalg.norm(data.efc_J.reshape(-1, twin.nv)[3, :3])
    assert_allclose(model.constraint_inverse_mass[0, 1], rows[3] / for_each_radian**2, rtol=1e-6)


def test_a_scene_has_the_inverse_masses_of_its_parts(tmp_path, machine):
    builder = sf.Builder()
    builder.add_particle("bead", (0, 9, 0), mass=4)
    assert not builder.build().shape_inverse_mass.any()
    builder.add_file(tmp_path / "model.xml", position=(1, 2, 3), rotation=(1, 2, 0, 1), prefix="m")
    scene, alone = builder.build(), machine[0]
    assert_allclose(scene.joint_limit_inverse_mass[:3], 0.25)
    assert_allclose(scene.joint_limit_inverse_mass[3:], alone.joint_limit_inverse_mass)
    assert_allclose(scene.constraint_inverse_mass, alone.constraint_inverse_mass)
    assert_allclose(scene.joint_limit_solref[3:], alone.joint_limit_solref)


def test_only_what_the_file_sets_is_soft(machine):
    model, _ = machine
    found = {x: np.flatnonzero(getattr(model, f"{x}_solref")[:, 0]).tolist() for x in SOFT_PARTS}
    assert found == {
        "shape": [1, 2],
        "pair": [0],
        "joint_limit": [0, 3],
        "tendon_limit": [0],
        "constraint": [0, 1, 2, 3],
    }
    assert not any(reported(model, x) for x in ("sol", "margin", "gap", "impratio", "torquescale"))


def test_contact_mujoco_gives_all_of_mujocos_values(tmp_path):
    model, twin = load_both(write_mjcf(tmp_path, MACHINE, MECHANISMS), contact="mujoco")
    for name in ("solref", "solimp"):
        for ours, theirs in [("shape", "geom"), ("pair", "pair"), ("constraint", "eq")]:
            assert_allclose(getattr(model, f"{ours}_{name}"), getattr(twin, f"{theirs}_{name}"))
        assert_allclose(
            getattr(model, f"joint_limit_{name}")[[0, 3]], getattr(twin, f"jnt_{name}")[:2]
        )
        assert_allclose(
            getattr(model, f"tendon_limit_{name}")[0], getattr(twin, f"tendon_{name}_lim")[0]
        )
    assert sf.load("quadruped", ground=True, contact="mujoco").shape_solref.all()
    with pytest.raises(sf.ArgumentError, match="did you mean 'mujoco'"):
        sf.load("cartpole", contact="mujoko")


def test_the_export_writes_them_back(machine):
    model, twin = machine
    again = to_mujoco(model, 0.002)
    names = "geom_margin pair_margin tendon_solref_lim tendon_solimp_lim".split()  # noqa: SIM905
    for name in names + [
        f"{x}_sol{y}" for x in ("geom", "pair", "jnt", "eq") for y in ("ref", "imp")
    ]:
        assert_allclose(getattr(again, name), getattr(twin, name), err_msg=name)
    assert (again.opt.impratio, again.opt.cone, again.eq_data[0, 10]) == (3, twin.opt.cone, 0.05)
    assert_allclose(again.jnt_range[0], twin.jnt_range[0] - [0, twin.jnt_margin[0]])


def test_a_ball_joints_limit_is_in_its_first_row(machine):
    model, twin = machine
    q = model.default_q.copy()
    q[:4] = np.cos(0.3), *np.sin(0.3) * np.array([0, -0.6, 0.8])
    data = forward(twin, q)
    row = np.flatnonzero(data.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)[0]
    assert_allclose(model.joint_upper[0] - 0.6, data.efc_pos[row] - data.efc_margin[row])
    assert np.isinf([*model.joint_lower[:3], *model.joint_upper[1:3]]).all()


def touching(tmp_path, first, second, rest="", **options):
    """A ball on a static parent, which it meets through a pair of the reader's."""
    world = f"""<body><geom type="box" size="1 1 1" {first}/>
      <body pos="0 0 1.095"><joint type="slide"/><geom size=".1" {second}/></body></body>"""
    model, twin = load_both(write_mjcf(tmp_path, world, rest), **options)
    return model, forward(twin)


OVERRIDE = '<option o_margin=".05" {}><flag override="enable"/></option>'


@pytest.mark.parametrize(
    ("first", "second", "rest"),
    [
        ('margin=".01" gap=".004" solref=".05 2" solmix="3"', 'margin=".02" solimp=".5 .6"', ""),
        ('solref="-100 -1"', 'solref="-50 -20" solimp=".7 .8 .1 .3 4" solmix="0"', ""),
        ('solref="-100 0"', 'margin="-.002"', ""),
        ('solref=".05 2" solmix="0"', 'solmix="0"', ""),
        ('solref=".05 2" margin=".01"', 'priority="1"', ""),
        ('solref=".05 2" margin=".01"', 'gap=".01"', OVERRIDE.format('o_solimp=".3 .4"')),
        ('solref=".05 2"', "", OVERRIDE.format("")),
    ],
)
def test_a_pair_of_the_readers_has_the_mixed_values(tmp_path, first, second, rest):
    model, data = touching(tmp_path, first, second, rest, ground=True)
    contact = data.contact[0]
    assert_allclose(model.pair_solref[0], contact.solref)
    assert_allclose(model.pair_solimp[0], contact.solimp)
    assert_allclose([model.pair_margin[0], model.shape_margin[1:].sum()], contact.includemargin)
    assert model.shape_margin[0] == (0.025 if rest else 0)  # of the added ground


@pytest.mark.parametrize("solref", [".001 .5", ".02 -1", "0 0"])
def test_an_odd_solref_gives_mujocos_stiffness_and_damping(tmp_path, solref):
    same = f'solref="{solref}"'
    model, data = touching(tmp_path, same, same, '<option><flag refsafe="disable"/></option>')
    a, b = model.shape_solref[0]
    ours = [1 / (a * b) ** 2, 2 / a] if a > 0 else [-a, -b]
    assert_allclose(ours / SOLIMP[1] ** np.array([2, 1]), data.efc_KBIP[0, :2], atol=1e-12)
    assert a < 0 or a > 2 * model.timestep


@pytest.mark.parametrize("condim", [3, 4, 6])
@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
def test_a_pyramid_stiffens_a_contact_by_its_impratio(tmp_path, cone, condim):
    same, option = f'condim="{condim}" friction=".6"', f'<option cone="{cone}" impratio="3"/>'
    model, data = touching(tmp_path, same, same, option, contact="mujoco")
    masses, impratio = impedance_masses(data), model.shape_impratio.max()
    factor = (condim - 1) * impratio / (0.6**2 * (1 + 0.6**2)) if impratio else 1
    theirs = masses.sum() if cone == "pyramidal" else masses[0]
    assert_allclose(factor / model.shape_inverse_mass.sum(), theirs)


def test_the_builder_completes_and_clamps_a_solimp():
    builder = sf.Builder()
    builder.add_ground(solimp=(0, 1, -1))
    model = builder.build()
    assert_allclose(model.shape_solref, [SOLREF])
    assert_allclose(model.shape_solimp, [[1e-4, 0.9999, 0, 0.5, 2]])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.add_ground(solref=(0.02, -1)), "solref must be a positive time constant"),
        (lambda b: b.add_ground(solref=(0, 0)), "not both zero"),
        (lambda b: b.add_ground(solimp=[0.9] * 6), "solimp must be up to 5"),
        (lambda b: b.add_ground(solmix=-1), "solmix must not be negative"),
        (lambda b: b.add_ground(margin=np.nan), "margin must be one finite"),
        (lambda b: b.add_joint("a", "revolute", limit_solref=1), "limit_solref must be finite"),
        (lambda b: b.add_joint("a", "ball", limits=(-1, 1)), "must be 0 and a positive angle"),
        (lambda b: b.add_weld("a", "world", torque_scale=0), "torque_scale must be positive"),
    ],
)
def test_the_builder_names_what_is_wrong(mistake, message):
    builder = sf.Builder()
    builder.add_body("a", mass=1)
    with pytest.raises(sf.ArgumentError, match=message):
        mistake(builder)
