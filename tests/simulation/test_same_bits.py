"""A world's bits depend on its own inputs alone, and a world that fails harms no other."""

import warnings

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits, cpu
from robots import STANDING, leg_targets, loose_body, menagerie, quadruped
from surefoot.compiler import Interpreter
from surefoot.physics.outputs import OUTPUTS

MODEL = quadruped()
WORLDS = 21
CTRLS = leg_targets(25, WORLDS, swing=3)  # wild enough to topple, and to split steps
MASSES = MODEL.body_mass * np.random.default_rng(0).uniform(0.5, 2, (WORLDS, MODEL.nbody))


def everything(sim, worlds=slice(None), q=STANDING, ctrls=CTRLS, masses=MASSES, **options):
    """All results and gradients, with the worlds on the first axis."""
    ctrls, params = ctrls[:, worlds], {"body_mass": masses[worlds]}
    state = sim.state(ctrls.shape[1], q=q)
    path, tape = sim.record(
        state,
        ctrls,
        2,
        params=params,
        outputs=OUTPUTS.keys() - {"sensors", "vertex_position"},
        **options,
    )
    grads = tape.backward(q=1, contact_force=0.01, energy=0.1)
    found = {
        name: array.swapaxes(0, 1) for name, array in {**path.series, "ctrl": grads.ctrl}.items()
    }
    return found | {
        "dq": grads.q,
        "dv": grads.v,
        "mass": grads.params["body_mass"],
        "status": grads.status,
    }


def assert_all_same(ours, theirs, worlds=slice(None)):
    for name, array in ours.items():
        assert_same_bits(array, theirs[name][worlds])


@pytest.fixture(scope="module")
def reference():
    found = everything(sf.Simulator(MODEL, dt=0.02, threads=1))
    assert found["parts"].min() < found["parts"].max() and not found["status"].any()
    return found


@pytest.mark.parametrize(
    "worlds", [[5], np.random.default_rng(0).permutation(WORLDS), np.arange(100) % 7]
)
def test_any_batch_slot_and_thread_count(reference, worlds):
    assert_all_same(everything(sf.Simulator(MODEL, dt=0.02, threads=3), worlds), reference, worlds)


@pytest.mark.parametrize("vector_bits", [32, 128])
@pytest.mark.slow
def test_any_vector_width(reference, vector_bits):
    assert_all_same(everything(sf.Simulator(MODEL, dt=0.02, device=cpu(vector_bits))), reference)


def test_checkpoints(reference):
    assert_all_same(everything(sf.Simulator(MODEL, dt=0.02), memory_budget=200_000), reference)


@pytest.mark.slow
def test_the_interpreter():
    """It also proves that no index is out of range, and that no memory is read unwritten."""
    model = menagerie()
    inputs = {
        "q": model.default_q,
        "ctrls": np.ones((1, 1, model.nu)),
        "masses": model.body_mass[None],
    }
    compiled, interpreted = (
        everything(sf.Simulator(model, device=device), **inputs)
        for device in ("cpu", Interpreter())
    )
    assert_all_same(compiled, interpreted)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("where", ["q", "ctrls", "masses"])
def test_a_bad_world_is_flagged_and_the_others_never_notice(reference, where, value):
    inputs = {"q": np.tile(STANDING, (WORLDS, 1)), "ctrls": CTRLS.copy(), "masses": MASSES.copy()}
    (inputs[where][10] if where == "ctrls" else inputs[where])[3, 2] = value
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = everything(sf.Simulator(MODEL, dt=0.02), **inputs)
    assert [(w.filename, "world 3" in str(w.message)) for w in caught] == [(__file__, True)]
    flags = {
        "q": sf.Status.BAD_STATE,
        "ctrls": sf.Status.BAD_CONTROL,
        "masses": sf.Status.BAD_PARAMETER,
    }
    assert found["status"][3] == flags[where]
    assert all(np.isfinite(array).all() for array in found.values())
    others = np.arange(WORLDS) != 3
    assert_all_same({name: array[others] for name, array in found.items()}, reference, others)
    last_healthy = {"q": MODEL.default_q, "ctrls": reference["q"][3, 9], "masses": STANDING}[where]
    assert (found["q"][3, 10:] == np.float32(last_healthy)).all()
    assert not found["ctrl"][3, 10:].any() and found["ctrl"][3].any() == (where == "ctrls")


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("where", ["q", "v", "ctrls"])
def test_a_bad_world_adds_nothing_to_a_shared_parameters_gradient(where, value):
    sim, shared = sf.Simulator(MODEL), {"body_mass": MODEL.body_mass}
    inputs = {"q": np.tile(STANDING, (8, 1)), "v": np.zeros((8, 18)), "ctrls": CTRLS[:, :8].copy()}

    def gradient(weights):
        path, tape = sim.record(
            sim.state(q=inputs["q"], v=inputs["v"]), inputs["ctrls"], params=shared
        )
        return tape.backward(q=weights[:, None] + 0 * path.q).params["body_mass"]

    expected = gradient(np.arange(8) != 3)
    inputs[where][..., 3, 2] = value
    with pytest.warns(sf.SurefootWarning, match="world 3"):
        assert_same_bits(gradient(np.ones(8)), expected)
    assert np.isfinite(expected).all() and expected.any()


def test_a_world_that_spins_absurdly_runs_out_of_budget_and_stays_put():
    sim = sf.Simulator(loose_body("sphere", 0.1, ground=False))
    start = sim.state(v=[[0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 0, 1e6]])
    with pytest.warns(sf.SurefootWarning, match="world 1 at t = 0 s: joint .body.*too many parts"):
        state = sim.step(start, substeps=3)
    state = sim.step(state)  # it is not announced again
    assert state.status.tolist() == [0, sf.Status.STEP_BUDGET] and state.time.tolist() == [0.02, 0]
    assert_same_bits(state.q[1], start.q[1])
    with pytest.raises(sf.WorldError, match="world 1"):
        sf.Simulator(sim.model, on_failure="raise").step(start)


def test_an_overflowing_gradient_is_flagged_and_spares_a_shared_parameter():
    sim = sf.Simulator(MODEL)
    tape = sim.record(sim.state(2, q=STANDING), CTRLS[:, :2], params={"actuator_kp": 35})[1]
    with pytest.warns(sf.SurefootWarning, match="world 1.*gradient"):
        grads = tape.backward(final={"v": np.outer([1, 3e38], np.ones(18))})
    assert grads.status[0] == 0 and grads.status[1] & sf.Status.GRADIENT_OVERFLOW
    alone = tape.backward(final={"v": np.outer([1, 0], np.ones(18))})
    assert grads.params["actuator_kp"] == alone.params["actuator_kp"] != 0
