"""A repeated `step` takes a short cut, which must show in nothing but its speed."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from machines import machine
from robots import STANDING, leg_targets, quadruped
from surefoot.diagnosis.selfcheck import REFERENCE
from surefoot.physics.outputs import OUTPUTS
from surefoot.simulation import quick_step
from surefoot.simulation.state import FIELDS


def prepared(worlds, **options):
    sim = sf.Simulator(quadruped(), **options)
    return sim, sim.step(sim.state(worlds, q=STANDING))


def assert_same_state(a, b):
    for field in FIELDS:
        assert_same_bits(getattr(a, field), getattr(b, field))


@pytest.mark.parametrize("worlds", [1, 19])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_is_taken_and_gives_a_rollouts_bits(worlds, dtype, monkeypatch):
    (sim, state), ctrls = prepared(worlds, dtype=dtype), leg_targets(30, worlds)
    path, states = sim.rollout(state, ctrls), []
    monkeypatch.delattr(sf.Simulator, "_run")
    for ctrl in ctrls:
        states.append(state := sim.step(state, ctrl))
    assert_same_bits([each.q for each in states], path.q)  # so none was overwritten
    assert_same_state(state, path.final)


@pytest.mark.parametrize(
    ("field", "value", "flag"),
    [
        ("ctrl", np.nan, sf.Status.BAD_CONTROL),
        ("ctrl", 1e300, sf.Status.BAD_CONTROL),
        ("q", 0.0, sf.Status.BAD_STATE),
        ("v", np.inf, sf.Status.BAD_STATE),
        ("time", np.nan, sf.Status.BAD_STATE),
    ],
)
def test_a_world_is_flagged_as_ever_and_stays_so(field, value, flag):
    (sim, state), ctrl = prepared(3), np.zeros((3, 12))
    (ctrl if field == "ctrl" else getattr(state, field))[1] = value
    with pytest.warns(sf.SurefootWarning, match="world 1"):
        flagged = sim.step(state, ctrl)
    later = sim.step(flagged)
    assert list(later.status) == [0, flag, 0]
    assert_same_bits(later.q[1], flagged.q[1])
    assert not sim.step(later.reset(later.status != 0)).status.any()


@pytest.mark.parametrize("field", ["q", "time"])
def test_a_single_world_is_flagged_too(field):
    sim, state = prepared(1)
    getattr(state, field)[:] = np.inf
    with pytest.warns(sf.SurefootWarning, match="world 0"):
        assert sim.step(state).status == sf.Status.BAD_STATE


@pytest.mark.parametrize("ctrl", [np.zeros(1), np.zeros((2, 12)), np.zeros(12, complex)])
def test_a_wrong_control_is_refused_as_ever(ctrl):
    sim, state = prepared(3)
    with pytest.raises(sf.ArgumentError, match="ctrl"):
        sim.step(state, ctrl)


def test_threads_and_copies_of_a_simulator_agree():
    (sim, start), ctrls = prepared(2), leg_targets(40, 2)

    def run(sim):
        state = start
        for ctrl in ctrls:
            state = sim.step(state, ctrl)
        return state

    with ThreadPoolExecutor(4) as pool:
        for state in pool.map(run, [sim, sim, sim, pickle.loads(pickle.dumps(sim))]):
            assert_same_state(state, sim.rollout(start, ctrls).final)


def test_a_list_a_numpy_count_and_empty_params_take_it_too(monkeypatch):
    (sim, state), ctrl = prepared(1), leg_targets(1, 1)[0, 0]
    expected = sim.rollout(state, ctrl[None]).final
    monkeypatch.delattr(sf.Simulator, "_run")
    assert_same_state(sim.step(state, ctrl.tolist(), np.int64(1), params={}), expected)


def test_many_sizes_of_call_are_rarely_prepared_and_a_new_one_is_in_the_end(monkeypatch):
    (sim, state), made, original = prepared(1), [], quick_step.PreparedStep
    monkeypatch.setattr(quick_step, "PreparedStep", lambda *all: made.append(all) or original(*all))
    for count in range(90):
        sim.step(state, substeps=1 + count % 9)
    assert len(made) == 7
    for _ in range(100):
        sim.step(state, substeps=10)
    monkeypatch.delattr(sf.Simulator, "_run")
    assert sim.step(state, substeps=10).time == pytest.approx(11 * sim.dt)


def assert_steps_as_a_rollout(sim, state, ctrl, outputs=(), params=None, forces=None):
    """It cannot take the general path, and returns the next state."""
    series = None if forces is None else np.array(forces)[None]
    path = sim.rollout(state, np.array(ctrl)[None], params=params, forces=series, outputs=outputs)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(sf.Simulator, "_run")
        following = sim.step(state, ctrl, params=params, forces=forces, outputs=outputs)
    assert_same_state(following, path.final)
    assert list(vars(following.outputs)) == list(outputs)
    for name in {*outputs} - {"sensors", "vertex_position"}:
        assert_same_bits(getattr(following.outputs, name), path.series[name][0])
    for name in sim.model.sensor_names if "sensors" in outputs else ():
        assert_same_bits(following.outputs.sensors[name], path.sensors[name][0])
    return following


@pytest.mark.parametrize("worlds", [1, 3, 19])
def test_forces_parameters_and_outputs_take_it_too(worlds):
    sim, rng = sf.Simulator(model := machine()), np.random.default_rng(0)
    state, masses, kept = sim.state(worlds), model.body_mass * np.ones((worlds, 1)), []
    for count in range(12):
        if count % 3 == 2:  # in place, so that only its values show the change
            masses *= rng.uniform(0.9, 1.1, masses.shape)
        params = {"body_mass": masses if count < 9 else masses[0], "joint_damping": count // 4}
        forces = rng.normal(size=(worlds, model.nbody, 6))[0 if count % 2 else slice(None)]
        ctrl = rng.uniform(0, 1, model.nu)
        state = assert_steps_as_a_rollout(sim, state, ctrl, list(OUTPUTS), params, forces)
        kept.append((state.outputs, copy.deepcopy(state.outputs)))
    for outputs, before in kept:  # none was overwritten
        assert_same_bits(outputs.energy, before.energy)
        for name in model.sensor_names:
            assert_same_bits(outputs.sensors[name], before.sensors[name])


@pytest.mark.parametrize("scene", ["pile", "tangle", "beads"])
def test_nothing_of_the_last_state_is_left_in_the_working_memory(scene):
    sim, rng = sf.Simulator(sf.Model.load(REFERENCE / f"{scene}.npz")), np.random.default_rng(0)
    ctrl, start = np.zeros(sim.model.nu), sim.state(v=rng.uniform(-1, 1, sim.model.nv))
    path = sim.rollout(start, np.zeros((20, sim.model.nu)), 5)
    for t in rng.permutation(20):
        assert_steps_as_a_rollout(sim, start.replace(q=path.q[t], v=path.v[t]), ctrl)


def test_the_last_state_may_be_changed_in_place_or_copied():
    (sim, state), ctrl = prepared(1), leg_targets(1, 1)[0, 0]
    state.v[:, 2], state.time[:] = 1.0, 7.0
    state = copy.deepcopy(assert_steps_as_a_rollout(sim, state, ctrl))
    state.q[:, 0] = 3.0
    assert_steps_as_a_rollout(sim, state, ctrl)


@pytest.mark.parametrize(
    ("name", "value"), [("body_mass", -1.0), ("body_mass", np.nan), ("joint_lower", 1e3)]
)
def test_a_bad_parameter_is_refused_or_flagged_as_ever(name, value):
    sim, state = prepared(3)
    own, ctrl = np.stack([getattr(sim.model, name)] * 3), np.zeros(12)
    sim.step(state, params={name: own})
    bad = own.copy()
    bad[1, -1] = value
    for _ in range(2):
        with pytest.raises(sf.ArgumentError, match=name):
            sim.step(state, params={name: bad[1]})
        with pytest.warns(sf.SurefootWarning, match="world 1"):
            flagged = sim.step(state, params={name: bad})
        assert list(flagged.status) == [0, sf.Status.BAD_PARAMETER, 0]
    with pytest.raises(sf.ArgumentError, match="shape"):
        sim.step(state, params={name: own[:1]})
    assert_steps_as_a_rollout(sim, state, ctrl, params={name: own})


def test_a_bad_force_is_refused_or_flagged_as_ever():
    sim, state = prepared(3)
    sim.step(state, forces=(forces := np.zeros((3, sim.model.nbody, 6))))
    with pytest.raises(sf.ArgumentError, match="forces"):
        sim.step(state, forces=np.zeros(6))
    forces[1, 1, 0] = 1e300
    with pytest.warns(sf.SurefootWarning, match="world 1"):
        assert list(sim.step(state, forces=forces).status) == [0, sf.Status.BAD_CONTROL, 0]


def test_a_long_loop_of_one_world_gets_one_lane_and_the_next_starts_with_it(monkeypatch):
    entries, made, original = {}, [], quick_step.PreparedStep
    cache = SimpleNamespace(read=entries.get, write=entries.__setitem__)
    monkeypatch.setattr(quick_step, "cache", cache)
    monkeypatch.setattr(
        quick_step, "PreparedStep", lambda *all: made.append(original(*all)) or made[-1]
    )
    (sim, state), ctrls = prepared(1), leg_targets(1100, 1)
    expected = sim.rollout(state, ctrls).final
    for ctrl in ctrls:
        state = sim.step(state, ctrl)
    assert_same_state(state, expected)
    prepared(1), prepared(2)
    assert [each.lanes for each in made] == [sim.lanes, 1, 1, sim.lanes]
