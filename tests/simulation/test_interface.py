import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, leg_targets, quadruped

MODEL = quadruped()
SIM = sf.Simulator(MODEL)
STATE = SIM.state(3, q=STANDING)
CTRLS = leg_targets(5, 3)


def test_steps_make_up_a_rollout():
    path, state = SIM.rollout(STATE, CTRLS, substeps=2), STATE
    assert (path.q.shape, path.v.shape, path.q.dtype) == ((5, 3, 19), (5, 3, 18), np.float32)
    for t, ctrl in enumerate(CTRLS):
        state = SIM.step(SIM.step(state, ctrl), ctrl)
        assert_same_bits(path.q[t], state.q)
    for field in ("q", "v", "act", "time", "status"):
        assert_same_bits(getattr(path.final, field), getattr(state, field))
    assert (state.time == 0.05).all() and (STATE.time == 0).all()


def test_arrays_may_be_shared_or_in_any_layout():
    expected = SIM.rollout(STATE, np.repeat(CTRLS[:, :1], 3, axis=1)).q
    narrow = CTRLS[:, 0].astype(np.float32)
    for ctrls in (
        CTRLS[:, 0].tolist(),
        np.asfortranarray(narrow),
        narrow[::-1].copy()[::-1],
        narrow.astype(">f4"),
    ):
        assert_same_bits(SIM.rollout(STATE, ctrls).q, expected)


def test_replace_and_reset():
    moved = SIM.step(STATE, CTRLS[0]).replace(status=[0, 8, 8])
    reset = moved.reset([False, True, False], v=np.ones(18))
    assert reset.status.tolist() == [0, 0, 8] and reset.time.tolist() == [0.005, 0, 0.005]
    assert_same_bits(reset.q, np.stack([moved.q[0], SIM.state().q[0], moved.q[2]]))
    assert (reset.v[1] == 1).all() and reset.v.dtype == np.float32


def test_an_override_equals_a_replaced_model():
    masses = MODEL.body_mass * np.array([[0.5], [1], [2]])
    params = {"body_mass": masses, "joint_friction": 0.1, "gravity": [0, 1, -5]}
    together = SIM.rollout(STATE, CTRLS, 4, params=params).q
    for world, mass in enumerate(masses):
        sim = sf.Simulator(MODEL.replace(**{**params, "body_mass": mass}))
        assert_same_bits(sim.rollout(STATE, CTRLS, 4).q[:, world], together[:, world])


def backward(**seeds):
    return SIM.record(STATE, CTRLS, outputs=["parts"])[1].backward(**seeds)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sf.Simulator("go1.urdf"), "model must"),
        (lambda: sf.Simulator(MODEL, dt=0), "dt must be positive"),
        (lambda: sf.Simulator(MODEL, dtype="float16"), "dtype must"),
        (lambda: sf.Simulator(MODEL, device="tpu"), "device must be"),
        (lambda: sf.Simulator(MODEL, threads=0), "threads must be at least 1"),
        (lambda: sf.Simulator(MODEL, tolerance=1e-12), "tolerance must be between"),
        (
            lambda: sf.Simulator(MODEL.replace(body_mass=0, body_inertia=0)),
            "without moving any mass",
        ),
        (lambda: SIM.state(2.5), "worlds must be a whole number"),
        (lambda: SIM.state(2, q=np.zeros((3, 19))), r"q must have shape \(2, 19\)"),
        (lambda: STATE.replace(qpos=0), "unknown field"),
        (lambda: STATE.reset([0, 2]), "mask must hold booleans"),
        (lambda: SIM.step(STATE.q, CTRLS[0]), "state must"),
        (lambda: SIM.step(sf.Simulator(sf.load("cartpole")).state()), "state.q must have shape"),
        (
            lambda: SIM.step(STATE, CTRLS),
            r"ctrl must have shape \(3, 12\) or \(12,\), not \(5, 3, 12\)",
        ),
        (lambda: SIM.step(STATE, CTRLS[0], substeps=0), "substeps must be at least 1"),
        (lambda: SIM.step(STATE, 1j * CTRLS[0]), "ctrl must hold real numbers"),
        (lambda: SIM.step(STATE, forces=np.zeros(6)), "forces must have shape"),
        (lambda: SIM.step(STATE, params={"mass": 1}), "did you mean 'body_mass'"),
        (
            lambda: SIM.step(STATE, params={"gravity": [1, 2]}),
            r"params\['gravity'\] must have shape",
        ),
        (lambda: SIM.step(STATE, params={"body_mass": -1}), "must not be negative"),
        (lambda: SIM.step(STATE, params={"gravity": np.nan}), "must be finite"),
        (lambda: SIM.step(STATE, params={"body_inertia": -MODEL.body_inertia}), "negative moment"),
        (lambda: SIM.step(STATE, params={"joint_lower": 9}), "must not exceed joint_upper"),
        (lambda: SIM.step(STATE, params={"actuator_velocity_limit": 0}), "must be positive"),
        (lambda: STATE.replace(status=0.5), "status must hold"),
        (lambda: SIM.rollout(STATE, CTRLS[:0]), "length of ctrls"),
        (lambda: SIM.rollout(STATE, CTRLS, outputs=["energie"]), "did you mean 'energy'"),
        (lambda: SIM.rollout(STATE, CTRLS, keep="last"), "keep"),
        (lambda: SIM.record(STATE, CTRLS, memory_budget=10), "memory_budget must be at least"),
        (backward, "backward needs"),
        (lambda: backward(q=np.ones((3, 19))), r"q must have shape \(5, 3, 19\)"),
        (lambda: backward(energy=1), "unknown recorded output 'energy'"),
        (lambda: backward(parts=1), "no gradient"),
        (lambda: backward(q=1).params["body_mass"], "not in the params="),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(sf.SurefootError, match=message):
        mistake()


def test_body_poses_are_those_of_the_state_itself():
    builder = sf.Builder()
    builder.add_joint(
        builder.add_body("arm", mass=1, inertia=[1] * 3), "continuous", axis=(0, 0, 1)
    )
    builder.add_body("tip", "arm", position=(2, 0, 1))
    sim, angles = sf.Simulator(builder.build()), np.array([0.3, -2.0])
    poses, zeros = sim.body_poses(sim.state(q=angles[:, None], v=5.0)), np.zeros(2)
    position = 2 * np.cos(angles), 2 * np.sin(angles), zeros + 1
    rotation = np.cos(angles / 2), zeros, zeros, np.sin(angles / 2)
    assert poses[:, 2] == pytest.approx(np.transpose([*position, *rotation]), abs=1e-6)
    assert (poses[:, 0] == np.eye(7)[3]).all()


def test_the_habits_of_mujoco_get_the_right_advice():
    builder = sf.Builder()
    builder.add_joint(builder.add_body("arm", mass=1, inertia=[1] * 3), "free")
    builder.add_site("tip", "arm")
    builder.add_sensor("tip", "position", "tip")
    sim = sf.Simulator(builder.build())
    for theirs, ours in [("dof_damping", "joint_damping"), ("geom_friction", "shape_friction")]:
        with pytest.raises(sf.ArgumentError, match=f"did you mean '{ours}'"):
            sim.step(sim.state(), params={theirs: 1.0})
    with pytest.raises(sf.ArgumentError, match=r"pass np.zeros\(\(T, 0"):
        sim.rollout(sim.state(), None)
    with pytest.raises(KeyError, match="did you mean 'tip'"):
        sim.rollout(sim.state(), np.zeros((1, 0)), outputs=["sensors"]).sensors["tpi"]
    with pytest.raises(sf.FileError, match="not from XML text"):
        sf.load("\n<mujoco><worldbody/></mujoco>")
