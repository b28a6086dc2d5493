"""Mocap bodies and constraints that switch, against closed forms, MuJoCo and finite differences."""

import jax
import mujoco
import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

import surefoot as sf
from paths import STORED
from surefoot import view

TEXT = """<mujoco><option timestep=".005"/><worldbody><geom type="plane" size="9 9 1"/>
<body name="tray" mocap="true" pos="0 0 1"><geom type="box" size="2 2 .1" friction=".5"/></body>
<body name="cube" pos="0 0 1.15"><freejoint/>
 <geom type="box" size=".05 .05 .05" mass="1" friction=".5"/></body>
<body name="hook" mocap="true" pos="0 5 3"><site name="hook"/>
 <body name="bob"><joint name="swing" axis="0 1 0"/><geom size=".01" pos="0 0 -.5" mass="1"/>
 </body></body>
<body name="hand" mocap="true" pos="5 0 2"/>
<body name="load" pos="5 0 1.8"><freejoint/><geom type="box" size=".1 .05 .02" mass="2"/></body>
</worldbody><equality><weld name="grip" body1="hand" body2="load"/>
<connect name="nail" body1="load" anchor=".1 0 0" active="false"/></equality>
<sensor><accelerometer name="a" site="hook"/><velocimeter name="v" site="hook"/></sensor>
<keyframe><key name="high" mpos="0 0 2 0 5 3 5 0 2"/></keyframe></mujoco>"""
MODEL = sf.loads(TEXT)
SIM = sf.Simulator(MODEL, dtype="float64", tolerance=1e-12)
TRAY, HOOK, HAND = (MODEL.body(name).mocap for name in ("tray", "hook", "hand"))
CUBE, SWING, LOAD = np.s_[:7], 7, np.s_[8:]
SETTLED = SIM.step(SIM.state(), None, 200)


def moved(body, offsets, turns=None):
    """Poses for a rollout, in which one body leaves its place and turns about z."""
    poses = np.tile(MODEL.default_mocap, (len(offsets), 1, 1))
    poses[:, body, :3] += offsets
    if turns is not None:
        poses[:, body, 3], poses[:, body, 6] = np.cos(turns / 2), np.sin(turns / 2)
    return poses


def rollout(mocap, substeps=1, state=SETTLED, sim=SIM, **more):
    return sim.rollout(state, np.zeros((len(mocap), 0)), substeps, mocap=mocap, **more)


def times(count, substeps=1):
    return SIM.dt * substeps * np.arange(1, count + 1)


def test_friction_brings_a_cube_up_to_the_speed_of_a_tray():
    t = times(25, 4)
    path = rollout(moved(TRAY, np.outer(t, [1.0, 0, 0])), 4)
    np.testing.assert_allclose(path.v[:, 0, 0], np.minimum(0.5 * 9.81 * t, 1), atol=2e-3)
    now = SIM.measure(path.final, outputs=["body_velocity:tray", "contact_force:cube:tray"])
    np.testing.assert_allclose(now["body_velocity:tray"], [[1, 0, 0, 0, 0, 0]], atol=1e-12)
    np.testing.assert_allclose(now["contact_force:cube:tray"], [[0, 0, 9.81]], atol=1e-3)


def test_a_rising_tray_adds_to_the_weight_and_a_turning_one_turns_the_cube():
    t = times(100)
    poses = moved(TRAY, np.outer(t**2, [0, 0, 1.0]), turns=t**2)
    path = rollout(poses, outputs=["contact_force:cube"])
    np.testing.assert_allclose(path["contact_force:cube"][50:, 0, 2], 9.81 + 2, rtol=1e-4)
    np.testing.assert_allclose(path.final.q[0, 2:7], [1.4, *poses[-1, TRAY, 3:]], atol=2e-3)


def test_a_moving_paddle_throws_an_elastic_ball_at_twice_its_speed():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_body("paddle", mocap=True)
    builder.add_shape("paddle", "sphere", 0.1, restitution=1.0)
    builder.add_particle("ball", (0.3, 0, 0), radius=0.1, restitution=1.0)
    sim = sf.Simulator(builder.build())
    after = sim.step(sim.state(), None, 40, mocap=[[0.3, 0, 0, 1, 0, 0, 0]])
    np.testing.assert_allclose(after.v, [[3, 0, 0]], atol=0.01)


def test_a_pendulum_swings_when_its_hook_accelerates():
    t = times(200)
    path = rollout(moved(HOOK, np.outer(1.5 * t**2, [1, 0, 0])), outputs=["sensors"])

    def rates(_, y):
        return y[1], (3 * np.cos(y[0]) - 9.81 * np.sin(y[0])) / (0.5 + 0.4e-4 / 0.5)

    exact = solve_ivp(rates, (0, t[-1]), [0, 0], t_eval=t, rtol=1e-10, atol=1e-12).y[0]
    np.testing.assert_allclose(path.q[:, 0, SWING], exact, atol=0.005)
    np.testing.assert_allclose(path.sensors["a"][1:, 0], [[3, 0, 9.81]] * 199, atol=1e-6)


def test_poses_equal_mujocos_and_the_state_remembers_them():
    poses = MODEL.default_mocap + 0.02 * np.random.default_rng(0).normal(size=(2, 3, 7))
    state = SIM.step(SIM.step(SIM.state(), mocap=poses), None, 3)
    assert np.array_equal(state.mocap, poses)
    twin = mujoco.MjModel.from_xml_string(TEXT)
    data = mujoco.MjData(twin)
    data.qpos, data.mocap_pos, data.mocap_quat = state.q[1], poses[1, :, :3], poses[1, :, 3:]
    mujoco.mj_kinematics(twin, data)
    np.testing.assert_allclose(SIM.body_poses(state)[1], np.c_[data.xpos, data.xquat], atol=1e-12)
    assert not SIM.measure(state, outputs="sensors").sensors["v"].any()
    assert np.array_equal(state.reset([True, False]).mocap, [MODEL.default_mocap, poses[1]])
    assert SIM.state(keyframe="high").mocap[0, TRAY, 2] == 2


def test_rays_pictures_and_the_viewer_see_a_mocap_body_where_it_is():
    path = rollout(moved(TRAY, [[0, 0, -0.25], [0, 0, -0.5]]), state=SETTLED.squeeze())
    hits = SIM.cast_rays(path.final, [1, 1, 2], [0, 0, -1])
    assert hits.distance[0, 0] == pytest.approx(2 - 0.6)
    camera = sf.Camera(16, 16, distance=8.0, target=(0, 0, 1))
    built = sf.Simulator(
        sf.loads(TEXT.replace('true" pos="0 0 1"', 'true" pos="0 0 .5"')), dtype="float64"
    )
    expected = built.render(built.state(q=path.final.q), camera=camera)
    assert np.array_equal(SIM.render(path.final, camera=camera), expected)
    frames = view._source(MODEL, path, 0.1).begin(0)
    assert [frame.poses[MODEL.body("tray").id, 2] for frame in frames] == [0.75, 0.5]


def test_a_weld_follows_its_mocap_body_without_lag():
    t = times(100)
    poses = moved(HAND, np.outer(t**2, [1.0, 2, 0]), turns=3 * t**2)
    found = rollout(poses).q[:, 0, LOAD]
    np.testing.assert_allclose(found, poses[:, HAND] - [0, 0, 0.2, 0, 0, 0, 0], atol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_welded_body_survives_a_leap_of_its_target(dtype):
    sim, pose = sf.Simulator(MODEL, dtype=dtype), moved(HAND, [[0.5, 0, 0.3]], np.array([3.0]))[0]
    for leapt in (sim.step(sim.state(), mocap=pose), sim.state(mocap=pose)):
        found = sim.step(leapt, None, 100).q[0, LOAD]
        np.testing.assert_allclose(found, pose[HAND] - [0, 0, 0.2, 0, 0, 0, 0], atol=1e-3)


def test_each_world_switches_its_own_constraints_within_a_rollout():
    active = np.tile([True, False], (60, 3, 1))
    active[20:, 1], active[20:, 2] = [False, False], [False, True]
    path = SIM.rollout(SIM.state(), np.zeros((60, 0)), active=active)
    held, dropped, nailed = path.final.q[:, LOAD]
    assert held[2] == pytest.approx(1.8, abs=1e-3)
    assert dropped[2] - held[2] == pytest.approx(-9.81 * 0.2**2 / 2, abs=1e-4)
    nail = nailed[:3] + sf.ops.rotate(nailed[3:], [0.1, 0, 0])
    assert np.abs(nail - [5.1, 0, 1.8]).max() < 1e-3 and nailed[2] < 1.75
    assert np.array_equal(SIM.step(path.final).active, active[-1])
    assert np.array_equal(path.active, active)


def test_a_constraint_that_is_off_changes_nothing():
    text = TEXT[: TEXT.index("<equality>")] + "</mujoco>"
    free = sf.Simulator(sf.loads(text), dtype="float64", tolerance=1e-12)
    v = np.random.default_rng(0).normal(size=MODEL.nv)
    off = SIM.step(SIM.state(v=v).replace(active=False), None, 20)
    np.testing.assert_allclose(off.q, free.step(free.state(v=v), None, 20).q, atol=1e-10)


def test_a_weld_latches_where_the_bodies_are_and_again_after_it_has_let_go():
    spinning = SETTLED.replace(v=np.r_[np.zeros(10), 1, 2, 0.5])
    state = SIM.step(spinning, None, 20, active=[0, 0])
    for _ in range(2):
        caught = state.q[0, LOAD]
        waiting = state.replace(v=0, active=[sf.LATCH, 0])
        assert np.abs(SIM.measure(waiting, outputs="acceleration").acceleration[0, 7:]).max() < 1
        state = SIM.step(SIM.step(state, None, 20, active=[sf.LATCH, 0]), None, 20)
        np.testing.assert_allclose(state.q[0, LOAD], caught, atol=1e-3)
        state = SIM.step(state, None, 20, active=[0, 0])
    lifted = SIM.step(state, None, 100, mocap=moved(HAND, [[0, 0, 0.5]])[0], active=[sf.LATCH, 0])
    np.testing.assert_allclose(lifted.q[0, 8:11] - state.q[0, 8:11], [0, 0, 0.5], atol=1e-3)


def test_replace_forgets_a_latch_that_it_turns_off():
    q = SETTLED.q + np.eye(MODEL.nq)[8]
    again = (
        SIM.step(SETTLED, active=[sf.LATCH, 0]).replace(active=0).replace(q=q, active=[sf.LATCH, 0])
    )
    np.testing.assert_allclose(SIM.step(again, None, 5).q[0, LOAD], q[0, LOAD], atol=1e-3)


def test_linearize_follows_a_tray_that_moves_on():
    poses = moved(TRAY, np.outer(times(61), [0.5, 0, 0]))
    riding = rollout(poses[:60]).final
    ahead, behind = (
        SIM.step(riding.replace(v=riding.v + nudge * np.eye(MODEL.nv)[0]), mocap=poses[60]).v
        for nudge in (1e-7, -1e-7)
    )
    a, _ = SIM.linearize(riding, mocap=poses[60], active=[1, 0])
    np.testing.assert_allclose(a[0, MODEL.nv :, MODEL.nv], (ahead - behind)[0] / 2e-7, atol=1e-5)
    assert abs(a[0, MODEL.nv, MODEL.nv]) < 0.01  # it sticks


def test_a_state_of_version_1_takes_the_models_switches_and_has_none_before():
    builder = sf.Builder()
    builder.add_file("cartpole")
    builder.add_coupling(*sf.load("cartpole").joint_names)
    old = sf.State.load(STORED / "state-1.npz")
    assert (sf.Simulator(builder.build()).step(old).active == 1).all()
    with pytest.raises(sf.ArgumentError, match="gets it from its first step"):
        old.replace(active=0)


def busy(dtype=float):
    """Everything moves, and the weld lets go and latches."""
    rng = np.random.default_rng(0)
    poses = MODEL.default_mocap + np.cumsum(1e-3 * rng.uniform(0.2, 1, (6, 3, 3, 7)), axis=0)
    active = np.tile([1, 0], (6, 3, 1))
    active[1:, 1], active[3:, 1], active[2:, 2] = 0, [sf.LATCH, 0], [0, sf.LATCH]
    return poses.astype(dtype), active


def test_gradients_equal_finite_differences_and_tangents():
    poses, active = busy()
    inputs = {"mocap": poses, "active": active, "params": {"body_mass": MODEL.body_mass}}
    report = sf.check_gradients(SIM, SETTLED, np.zeros((6, 0)), 2, outputs=["sensors"], **inputs)
    assert report.ok and "mocap" in {row.input for row in report.rows}

    def loss(start, poses):
        state = SETTLED.replace(mocap=start)
        for pose, switches in zip(poses, active, strict=True):
            state = SIM.step(state, None, 2, mocap=pose, active=switches)
        return state.v.square().sum() if torch.is_tensor(state.v) else np.square(state.v).sum()

    given, rng = (MODEL.default_mocap, poses), np.random.default_rng(1)
    nudges = [1e-9 * rng.normal(size=each.shape) for each in given]
    ahead, behind = (
        loss(*(x + s * d for x, d in zip(given, nudges, strict=True))) for s in (1, -1)
    )
    leaves, tangents = (tuple(map(torch.tensor, each)) for each in (given, nudges))
    gradients = torch.autograd.grad(loss(*(x.requires_grad_() for x in leaves)), leaves)
    reverse = sum((g * d).sum() for g, d in zip(gradients, tangents, strict=True))
    forward = torch.func.jvp(loss, tuple(x.detach() for x in leaves), tangents)[1]
    assert [reverse.item(), forward.item()] == pytest.approx([(ahead - behind) / 2] * 2, rel=1e-4)


def test_steps_a_rollout_a_saved_state_and_jax_give_the_same_bits(tmp_path):
    sim, (poses, active) = sf.Simulator(MODEL), busy(np.float32)
    whole = rollout(poses, 2, sim.state(), sim, active=active).final
    state = sim.state(3)
    for t, (pose, switches) in enumerate(zip(poses, active, strict=True)):
        state = sim.step(state, None, 2, mocap=pose, active=switches)
        if t == 3:
            state.save(tmp_path / "state.npz")
            state = sf.State.load(tmp_path / "state.npz")

    def alone(poses, active):
        def advance(state, row):
            return sim.step(state, None, 2, mocap=row[0], active=row[1]), None

        return jax.lax.scan(advance, sim.state().squeeze(), (poses, active))[0]

    for other in (state, jax.jit(jax.vmap(alone, 1))(poses, active)):
        assert np.array_equal(other.v, whole.v) and np.array_equal(other.held, whole.held)


def test_detaching_q_and_v_ends_a_window_unless_a_mocap_pose_or_a_latch_has_a_gradient():
    state = SIM.state(v=torch.zeros(MODEL.nv, requires_grad=True))
    assert not SIM.step(state).held.requires_grad
    assert SIM.step(state, active=[sf.LATCH, 0]).held.requires_grad


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"mocap": np.zeros((3, 7))}, "mocap body 'tray' was given the pose"),
        ({"mocap": np.where(np.eye(3, 7, -1), np.nan, 1)}, "mocap body 'hook' was given the pose"),
        ({"active": [1, 0.5]}, "constraint 'nail' was given active = 0.5"),
    ],
)
def test_a_bad_pose_or_switch_flags_its_world_and_replays(inputs, message, tmp_path):
    for call in (lambda: SIM.step(SETTLED, **inputs), lambda: SIM.step(SETTLED.replace(**inputs))):
        with pytest.warns(sf.SurefootWarning, match=message):
            state = call()
        assert np.array_equal(state.held[:, :7], SETTLED.held[:, :7])
        state.failures[0].save(tmp_path / "failure.npz")
        assert sf.Failure.load(tmp_path / "failure.npz").replay().is_exact


def test_a_wrong_shape_is_refused():
    with pytest.raises(sf.ArgumentError, match=r"mocap must have shape \(1, 3, 7\) or \(3, 7\)"):
        SIM.step(SETTLED, mocap=np.ones(7))
    for wrong in ("grip", ["grip", True], {"grip": True}):
        with pytest.raises(sf.ArgumentError, match="active must hold real numbers"):
            SIM.step(SETTLED, active=wrong)
