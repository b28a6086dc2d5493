"""A repeated `step` takes a short cut, which must show in nothing but its speed."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, leg_targets, quadruped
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
    (sim, state), made, original = prepared(1), [], quick_step._Prepared
    monkeypatch.setattr(quick_step, "_Prepared", lambda *all: made.append(all) or original(*all))
    for count in range(90):
        sim.step(state, substeps=1 + count % 9)
    assert len(made) == 7
    for _ in range(100):
        sim.step(state, substeps=10)
    monkeypatch.delattr(sf.Simulator, "_run")
    assert sim.step(state, substeps=10).time == pytest.approx(11 * sim.dt)
