"""Spatial tendons and nonlinear springs, against MuJoCo, closed forms and finite differences."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import load_both, write_mjcf
from rigging import BODIES, TENDONS
from surefoot.model.analysis.tendons import tendon_geometry
from surefoot.simulation.arrays import to_numpy
from tendons import muscled_body

OPTIONS = '<option timestep="0.0001" integrator="RK4"><flag energy="enable"/></option>'
SOFT = 'solreflimit="0.02 1"'
HELD = (
    TENDONS.replace('name="shortest"', f'name="shortest" range="0.5 0.8" {SOFT}')
    .replace('name="strut"', f'name="strut" range="0 0.6" {SOFT}')
    .replace('name="bead"', 'name="bead" frictionloss="2" solimpfriction="0.999 0.999"')
    + """<equality><tendon tendon1="piston" tendon2="over" polycoef="0 0.5 1" solref="0.02 1"/>
    </equality>"""
)


def load(folder, tendons):
    return load_both(write_mjcf(folder, BODIES, tendons + OPTIONS))


@pytest.fixture(scope="module")
def free(tmp_path_factory):
    model, twin = load(tmp_path_factory.mktemp("free"), TENDONS)
    return sf.Simulator(model, dtype="float64", tolerance=1e-13), twin


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    model, twin = load(tmp_path_factory.mktemp("held"), HELD)
    return sf.Simulator(model, dtype="float64", tolerance=1e-13), twin


def random_states(twin, count, spread):
    rng, q = np.random.default_rng(0), np.tile(twin.qpos0, (count, 1))
    for row in q:
        mujoco.mj_integratePos(twin, row, rng.normal(size=twin.nv) * [1, 0.1, *[1] * 9], spread)
    return q, rng.normal(size=(count, twin.nv)), rng.normal(size=(count, twin.nu))


def forward(twin, q, v, ctrl):
    data = mujoco.MjData(twin)
    data.qpos, data.qvel, data.ctrl = q, v, ctrl
    mujoco.mj_forward(twin, data)
    return data


def assert_close(ours, theirs, tolerance):
    """In each world, beside that world's largest entry."""
    ours, theirs = (np.reshape(each, (len(each), -1)) for each in (ours, theirs))
    assert (np.abs(ours - theirs).max(axis=1) < tolerance * np.abs(theirs).max(axis=1)).all()


def test_lengths_and_moment_arms_are_mujocos(free):
    sim, twin = free
    touches = set()
    for q, v, ctrl in zip(*random_states(twin, 200, 0.7), strict=True):
        data, (lengths, jacobian) = forward(twin, q, v, ctrl), tendon_geometry(sim.model, q)
        np.testing.assert_allclose(lengths, data.ten_length, atol=1e-12)
        np.testing.assert_allclose(jacobian @ v, data.ten_velocity, atol=1e-7)
        touches |= {*enumerate(data.ten_wrapnum[:5].tolist())}
    assert len(touches) >= 10  # each wrap is both met and missed


def test_forces_sensors_and_the_equation_of_motion_are_mujocos(free):
    sim, twin = free
    q, v, ctrl = random_states(twin, 200, 0.7)
    theirs, state = (
        [forward(twin, *each) for each in zip(q, v, ctrl, strict=True)],
        sim.state(q=q, v=v),
    )
    now = sim.measure(state, ctrl, outputs=["sensors", "energy", "bias", "acceleration"])
    accelerations = np.array([data.qacc for data in theirs])
    assert_close(now.acceleration, accelerations, 1e-6)
    assert_close(sim.acceleration(state, ctrl), accelerations, 1e-6)
    readings, expected = (
        np.hstack([*now.sensors.values()]),
        np.array([x.sensordata for x in theirs]),
    )
    np.testing.assert_allclose(readings[:, :6], expected[:, :6], atol=1e-7)
    assert_close(readings[:, 6:], expected[:, 6:], 1e-6)
    assert_close(now.energy, [data.energy.sum() for data in theirs], 1e-9)
    assert_close(now.bias, [data.qfrc_bias for data in theirs], 1e-9)
    applied = [data.qfrc_passive + data.qfrc_actuator for data in theirs]
    assert_close(sim.inverse_dynamics(state, accelerations), applied, 1e-9)
    inertial = np.einsum("wij,wj->wi", sim.mass_matrix(state), accelerations)
    assert_close(inertial, [data.qfrc_smooth for data in theirs], 1e-9)


@pytest.mark.parametrize(("which", "dtype"), [("free", "float64"), ("held", "float32")])
def test_the_motion_is_mujocos(request, which, dtype):
    sim, twin = request.getfixturevalue(which)
    sim, (q, v, ctrl) = sf.Simulator(sim.model, dt=0.001, dtype=dtype), random_states(twin, 4, 0.02)
    path = sim.rollout(sim.state(q=q, v=v), np.tile(ctrl, (50, 1, 1)), 10)
    for world in range(4):
        data, theirs = forward(twin, q[world], v[world], ctrl[world]), []
        for _ in range(50):
            mujoco.mj_step(twin, data, 100)
            theirs.append(data.qpos.copy())
        size = np.abs(theirs - q[world]).max()
        assert np.abs(path.q[:, world] - theirs).max() < 0.03 * size


def test_soft_tendons_have_mujocos_inverse_masses(held):
    sim, twin = held
    np.testing.assert_allclose(sim.model.tendon_limit_inverse_mass, twin.tendon_invweight0, 1e-6)


NEW = [name for name in sf.PARAMETERS if name.startswith(("span", "wrap", "tendon", "site_off"))]
NEW += ["joint_stiffness_polynomial", "joint_damping_polynomial", "joint_rest", "body_offset"]


@pytest.mark.slow
def test_gradients_equal_finite_differences(held):
    model, twin = held[0].model, held[1]
    model = model.replace(  # off the ends of their ranges
        **{n: getattr(model, n) + 0.01 for n in ("tendon_slack", "tendon_armature")},
        tendon_stiffness_polynomial=model.tendon_stiffness_polynomial + 0.1,
        tendon_damping_polynomial=model.tendon_damping_polynomial + 0.1,
    )
    sim, (q, v, ctrl) = sf.Simulator(model, 0.002, dtype="float64"), random_states(twin, 3, 0.05)
    params = {name: getattr(model, name) for name in NEW}
    outputs = ["sensors", "energy", "mass_matrix", "bias"]
    report = sf.check_gradients(
        sim, sim.state(q=q, v=v), np.tile(ctrl, (5, 1, 1)), 4, params=params, outputs=outputs
    )
    assert report.ok, str(report)


def test_a_file_is_the_same_when_stored_or_merged_elsewhere(free, tmp_path):
    sim, twin = free
    sim.model.save(tmp_path / "model.npz")
    assert sf.Model.load(tmp_path / "model.npz").digest == sim.model.digest
    builder, turn = sf.Builder(), np.array([0.6, 0, 0, 0.8])
    for prefix, pose in (("a/", {}), ("b/", {"position": (3, 1, 2), "rotation": turn})):
        builder.add_file(write_mjcf(tmp_path, BODIES, TENDONS), prefix=prefix, **pose)
    both, (_, v, ctrl) = sf.Simulator(builder.build(), dtype="float64"), random_states(twin, 1, 0)
    v[:, 5:8] = 0  # the only rates that are in world axes
    path = both.rollout(both.state(v=np.c_[v, v]), np.c_[ctrl, ctrl], 100, outputs=["sensors"])
    alone = sf.Simulator(sim.model, both.dt, dtype="float64")
    alone = alone.rollout(alone.state(v=v), ctrl, 100, outputs=["sensors"])
    for name, reading in alone.sensors.items():
        for prefix in ("a/", "b/"):
            np.testing.assert_allclose(path.sensors[prefix + name], reading, atol=1e-6)


def hanging(wrap=None, radius=0.1, side=None, **tendon):
    """A particle on a cord from the world's origin, which may pass a wrap at x = 0.3."""
    builder = sf.Builder()
    builder.add_particle("bob", (0.5, 0.02, -0.5), group=0, mask=0)
    builder.add_site("bob", "bob")
    builder.add_site("hook", "world")
    builder.add_site("side", "world", position=side or (0.4, 0, 0.2))
    axis = (0.5**0.5, 0.5**0.5, 0, 0)
    builder.add_wrap("post", "world", wrap or "sphere", radius, position=(0.3, 0, 0), rotation=axis)
    builder.add_tendon("cord", path=["hook", *[("post", "side")] * bool(wrap), "bob"], **tendon)
    builder.add_sensor("length", "tendon_length", "cord")
    return builder.build()


def swing(model, dt, seconds=1.0, v=(0, 0.5, 0), **options):
    sim = sf.Simulator(model, dt, **{"dtype": "float64"} | options)
    steps = np.zeros((round(seconds / 0.02), 0))
    return sim.rollout(sim.state(v=v), steps, round(0.02 / dt), outputs=["energy", "sensors"])


@pytest.mark.parametrize("wrap", [None, "cylinder", "sphere"])
def test_a_taut_cord_keeps_its_length_and_the_energy(wrap):
    length = hanging(wrap).tendon_rest[0]
    path = swing(hanging(wrap, limits=(0, length)), 0.005, v=(0, 1, 0))
    assert np.abs(path.sensors["length"] - length).max() < 5e-4
    assert np.ptp(path.q[:, 0, 2]) > 0.02 and np.ptp(path.energy) < 0.01


@pytest.mark.parametrize("wrap", [None, "cylinder", "sphere"])
def test_the_inertia_of_a_curving_length_keeps_the_energy_to_second_order(wrap):
    model = hanging(wrap, stiffness=100).replace(tendon_armature=2.0)
    coarse, fine = (np.ptp(swing(model, dt, 0.4).energy) for dt in (0.004, 0.002))
    assert coarse < 1e-3 and fine < coarse / 3.5


def test_a_stiff_cable_bounces_without_gaining_energy():
    model = hanging(stiffness=1e5, rest=0.8, cable=True)
    path = swing(model, 0.002, 3.0)
    assert (np.diff(np.sign(np.diff(path.q[:, 0, 2]))) > 0).sum() >= 3
    assert np.ptp(path.energy) < 0.02 * 9.81 * 0.3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("wrap", ["cylinder", "sphere"])
def test_degenerate_paths_stay_finite_and_no_world_depends_on_another(wrap, dtype):
    options = {"stiffness": 50, "damping": 1, "friction": 0.1, "limits": (0.1, 0.9)}
    sim = sf.Simulator(hanging(wrap, **options), dtype=dtype)
    # On the hook, the centre, the surface and the axis, and in line with the centre.
    places = [(0, 0, 0), (0.3, 0, 0), (0.4, 0, 0), (0.3, 0.5, 0), (0.6, 0, 0), (-0.2, 0, 0)]
    sides = [(0.4, 0, 0.2), (0.3, 0, 0), (0.31, 0, 0), (0, 0, 0), (0.3, 1, 0)]
    q = np.repeat(places, len(sides), axis=0).astype(float)
    offsets = np.zeros((len(q), 3, 3))
    offsets[:, 2] = sides * len(places)

    def run(worlds):
        params = {"site_offset": offsets[worlds], "wrap_radius": [0.1]}
        path, tape = sim.record(sim.state(q=q[worlds]), np.zeros((4, 0)), 5, params=params)
        gradients = tape.backward(final={"q": 1.0})
        return path.q[-1], gradients.q, gradients.params["site_offset"]

    together = run(slice(None))
    assert all(np.isfinite(each).all() for each in together)
    for world in range(0, len(q), 4):
        for alone, among in zip(run([world]), together, strict=True):
            np.testing.assert_array_equal(alone[0], among[world])


def test_a_limit_that_cannot_be_reached_stays_finite():
    builder = sf.Builder()
    builder.add_body("crank", mass=1.0, inertia=(0.01, 0.01, 0.01))
    builder.add_joint("crank", "revolute")
    builder.add_site("pin", "crank", position=(0.1, 0, 0))
    builder.add_site("hook", "world", position=(1, 0, 0))
    builder.add_tendon("cord", path=["hook", "pin"], limits=(0, 0.8))
    sim = sf.Simulator(builder.build())
    path = sim.rollout(sim.state(q=[[0], [1e-7], [0.3], [np.pi]]), np.zeros((100, 0)))
    assert np.abs(path.v).max() < 100


def test_a_damper_feels_the_speed_of_a_mocap_body():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_body("hand", mocap=True)
    builder.add_particle("bob", (1, 0, 0), mass=2.0)
    for name in ("hand", "bob"):
        builder.add_site(name, name)
    builder.add_tendon("cord", path=["hand", "bob"], damping=4.0)
    sim = sf.Simulator(builder.build(), 0.001, dtype="float64")
    path = sim.rollout(sim.state(), np.zeros((1, 0)), 500, mocap=[[[-0.5, 0, 0, 1, 0, 0, 0]]])
    np.testing.assert_allclose(path.v[-1, 0], [np.expm1(-1), 0, 0], atol=1e-5)


def test_more_tendons_than_dofs_move_as_in_mujoco_with_hard_constraints(tmp_path):
    text = muscled_body(2, 2, 24)
    coupled = '<equality><tendon tendon1="t0" tendon2="t1" solref="-1e7 -1e4"/></equality></mujoco>'
    (path := tmp_path / "body.xml").write_text(text.replace("</mujoco>", coupled))
    twin = mujoco.MjModel.from_xml_path(str(path))
    path.write_text(path.read_text().replace('solref="-1e7 -1e4"', ""))
    sim, ctrl = sf.Simulator(sf.load(path)), np.random.default_rng(0).uniform(0, 0.2, (1, 3, 24))
    ours, twin.opt.timestep = sim.rollout(sim.state(3), ctrl, 250, outputs=["parts"]), 2e-5
    assert ours.parts.max() == 250
    for world in range(3):
        data = forward(twin, twin.qpos0, 0, ctrl[0, world])
        mujoco.mj_step(twin, data, 25000)
        size = np.abs(data.qpos - twin.qpos0).max()
        assert size > 0.1 and np.abs(ours.q[0, world] - data.qpos).max() < 0.01 * size
    alone = sim.rollout(sim.state(), ctrl[:, 1:2], 250)
    np.testing.assert_array_equal(alone.q[0, 0], ours.q[0, 1])
    assert sf.check_gradients(sim, sim.state(3), np.tile(ctrl, (3, 1, 1)), 5, verbose=False).ok


WINCH = """<site name="fairlead" pos="0.4 0.1 0.9"/>
  <body pos="0 0 1" euler="90 0 0"><joint name="winch" axis="0 0 {sense}" ref="30" damping="0.01"/>
    <geom name="drum" type="cylinder" size="0.05 0.1" contype="0" conaffinity="0"/>
    <site name="anchor" pos="{anchor} 0 0.02"/></body>
  <body pos="0.4 0.1 0"><joint type="slide"/><geom size="0.05"/><site name="load"/></body>"""
ROPE = """<tendon><spatial name="rope" stiffness="500" damping="5"><site site="anchor"/>
  <geom geom="drum" turns="{turns}"/><site site="fairlead"/><site site="load"/></spatial></tendon>
  <actuator><motor joint="winch"/></actuator><sensor><tendonpos tendon="rope"/></sensor>"""


@pytest.mark.parametrize(
    ("sense", "anchor", "turns"), [(1, 0.05, 2.3), (-1, 0.03, 1.45), (-1, 0.07, -1), (1, 0.05, 0)]
)
def test_a_spool_winds_and_pays_out_as_in_mujoco(tmp_path, sense, anchor, turns):
    world, rope = WINCH.format(sense=sense, anchor=anchor), ROPE.format(turns=turns)
    model, twin = load_both(write_mjcf(tmp_path, world, rope))
    sim, q = sf.Simulator(model, dtype="float64"), np.c_[np.linspace(-25, 25, 200), np.zeros(200)]
    theirs, v = [forward(twin, each, [1, 2], 0) for each in q], np.tile([1.0, 2.0], (200, 1))
    lengths = [data.ten_length for data in theirs]
    np.testing.assert_allclose([tendon_geometry(model, each)[0] for each in q], lengths, atol=1e-8)
    now = sim.measure(state := sim.state(q=q, v=v), outputs=["sensors", "acceleration"])
    np.testing.assert_allclose(np.hstack([*now.sensors.values()]), lengths, atol=1e-8)
    assert_close(now.acceleration, [data.qacc for data in theirs], 1e-6)
    params = {"wrap_radius": model.wrap_radius} if anchor != 0.05 else {}  # which is on a kink
    report = sf.check_gradients(sim, state[::40], np.ones((3, 1)), 3, params=params, verbose=False)
    assert report.ok, str(report)


DISC = 'type="cylinder" contype="0" conaffinity="0"'
FINGER = f"""
<site name="origin" pos="-0.4 0.03 0"/><site name="up0" pos="-0.1 0.2 0"/>
<site name="down0" pos="-0.1 -0.2 0"/><geom name="g0" {DISC} size="0.03 0.1" pos="-0.1 0.01 0"/>
<body pos="-0.5 0 0"><joint axis="0 0 -1" damping="0.01"/>
  <geom name="drum" {DISC} size="0.04 0.1"/><site name="anchor" pos="0 0.04 0.01"/></body>
<body><joint axis="0 0 1"/><geom name="g1" {DISC} size="0.04 0.1" euler="180 0 0"/>
  <site name="up1" pos="0 0.1 0"/><site name="down1" pos="0 -0.1 0"/>
  <geom name="g2" {DISC} size="0.02 0.1" pos="0.15 0.03 0"/>
  <site name="up2" pos="0.15 0.1 0"/><site name="down2" pos="0.15 -0.1 0"/>
  <body pos="0.3 0 0"><joint axis="0 0 1"/><joint type="slide" axis="0 1 0"/>
    <geom name="g3" {DISC} size="0.03 0.1"/>
    <site name="up3" pos="0 0.1 0"/><site name="down3" pos="0 -0.1 0"/>
    <site name="tip" pos="0.2 0 0.05"/>
    <geom {DISC} size="0.02 0.02" pos="0.2 0 0"/></body></body>"""


def threaded(start, sides, more=""):
    idlers = (f'<geom geom="g{k}" sidesite="{side}{k}"/>' for k, side in sides.items())
    return f"""<spatial stiffness="20" damping="0.1" {more}>{start}{"".join(idlers)}
      <site site="tip"/></spatial>"""


def chained(folder, more=""):
    origin, spool = '<site site="origin"/>', '<site site="anchor"/><geom geom="drum" turns="0.4"/>'
    tendons = [
        threaded(origin, dict.fromkeys(range(4), "up"), more),
        threaded(origin, {0: "down", 1: "up", 2: "down", 3: "up"}),
        threaded(origin, {1: "down", 3: "down"}),
        threaded(spool, {0: "up", 1: "down", 3: "up"}),
    ]
    return load_both(write_mjcf(folder, FINGER, f"<tendon>{''.join(tendons)}</tendon>{OPTIONS}"))


def test_chains_of_idlers_are_touched_and_cleared_as_in_mujoco(tmp_path):
    (model, twin), rng = chained(tmp_path), np.random.default_rng(0)
    q, v = rng.uniform(-1, 1, (300, 4)) * [8, 1.2, 1.2, 0.05], rng.normal(size=(300, 4))
    theirs = [forward(twin, *each, 0) for each in zip(q, v, strict=True)]
    assert (
        len({tuple(data.wrap_obj[: data.ten_wrapnum.sum() // 2].ravel()) for data in theirs}) > 20
    )
    for position, velocity, data in zip(q, v, theirs, strict=True):
        lengths, jacobian = tendon_geometry(model, position)
        np.testing.assert_allclose(lengths, data.ten_length, atol=1e-8)
        np.testing.assert_allclose(jacobian @ velocity, data.ten_velocity, atol=1e-7)
    sim = sf.Simulator(model, 0.002, dtype="float64")
    assert_close(sim.acceleration(sim.state(q=q, v=v)), [data.qacc for data in theirs], 1e-6)


@pytest.mark.slow
def test_a_chain_has_gradients_and_its_inertia_keeps_the_energy(tmp_path):
    model = chained(tmp_path, 'range="0 0.95"')[0].replace(tendon_armature=0.3, tendon_damping=0)
    model = model.replace(wrap_radius=0.98 * model.wrap_radius)  # the anchor was on a kink
    sim, rng = sf.Simulator(model, 0.002, dtype="float64"), np.random.default_rng(0)
    state = sim.state(q=rng.uniform(-1, 1, (4, 4)) * [3, 0.5, 0.5, 0.02], v=rng.normal(size=(4, 4)))
    params = {n: getattr(model, n) for n in ("wrap_offset", "body_offset", "tendon_armature")}
    report = sf.check_gradients(sim, state, np.zeros((3, 0)), 3, params=params, verbose=False)
    assert report.ok, str(report)
    model = model.replace(tendon_upper=np.inf, joint_damping=0)
    coarse, fine = (np.ptp(swing(model, dt, 0.2, (3, 1, -1, 0)).energy) for dt in (0.002, 0.001))
    assert coarse < 1e-4 and fine < coarse / 2, (coarse, fine)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """Every kind of span and spring, with more tendons than dofs."""
    spool = '<site site="anchor"/><geom geom="drum" turns="1"/>'
    more = threaded(spool, {0: "up", 3: "down"}, 'springyield="0.001"') * 7 + "</tendon>"
    path = write_mjcf(
        tmp_path_factory.mktemp("all"), BODIES + FINGER, HELD.replace("</tendon>", more)
    )
    model, rng = sf.load(path), np.random.default_rng(0)
    assert model.ntendon > model.nv
    return model, rng.normal(size=(3, model.nv)), rng.normal(size=(3, model.nu))


@pytest.mark.slow
def test_a_gpu_gives_the_same_bits(everything, gpu):
    model, v, ctrl = everything

    def run(device):
        sim = sf.Simulator(model, device=device)
        path, tape = sim.record(sim.state(v=v), ctrl[None], 10, outputs=["sensors"])
        gradients = tape.backward(final={"q": 1.0})
        return path.q, path.final.act, *path.sensors.values(), gradients.q, gradients.v

    for ours, theirs in zip(run(gpu), run("cpu"), strict=True):
        np.testing.assert_array_equal(to_numpy("result", ours), theirs)


@pytest.mark.slow
def test_forward_mode_agrees_with_reverse_mode(everything):
    model, v, ctrl = everything
    sim, seed = sf.Simulator(model, dtype="float64", tolerance=1e-12), np.cos(np.arange(model.nv))
    a, b = sim.linearize(state := sim.state(v=v), ctrl, 10)
    gradients = sim.record(state, ctrl[None], 10)[1].backward(final={"v": np.tile(seed, (3, 1))})
    rows = slice(model.nv, 2 * model.nv)
    assert_close(seed @ a[:, rows, model.nv :], np.c_[gradients.v, gradients.act], 1e-8)
    assert_close(seed @ b[:, rows], gradients.ctrl[0], 1e-8)
