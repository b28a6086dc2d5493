"""`Tape.backward` is a pure function of the recording and its arguments."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, leg_targets, loose_body, quadruped
from surefoot.simulation import rollout

MODEL = quadruped()


def flat(grads):
    return np.concatenate(
        [a.ravel() for a in (grads.q, grads.v, grads.ctrl, *grads.params.values())]
    )


def record(sim, seed, **options):
    params = {"body_mass": MODEL.body_mass, "shape_friction": 0.7}
    ctrls, outputs = leg_targets(40, 20, seed=seed), ["energy", "joint_force"]
    return sim.record(
        sim.state(20, q=STANDING), ctrls, 2, params=params, outputs=outputs, **options
    )[1]


def test_the_cart_poles_mass_gradient_is_the_same_ten_times():
    model = sf.load("cartpole")
    sim = sf.Simulator(model, dt=1 / 600, dtype="float64")

    def record(masses):
        state, params = sim.state(q=[0, np.pi - 0.1]), {"body_mass": masses}
        return sim.record(state, np.zeros((10, 2)), params=params, outputs=["joint_force"])

    seed = np.zeros((10, 1, 2))
    seed[-1] = 1
    tapes = [record(model.body_mass)[1] for _ in range(5)]
    gradients = [tape.backward(joint_force=seed).params["body_mass"] for tape in 2 * tapes]
    assert len({gradient.tobytes() for gradient in gradients}) == 1
    ahead, behind = (
        np.array(
            [record(model.body_mass + s * unit)[0].joint_force[-1].sum() for unit in np.eye(4)]
        )
        for s in (1e-6, -1e-6)
    )
    np.testing.assert_allclose(gradients[0], (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-9)
    assert gradients[0][2:].all()


def test_interleaved_tapes_in_any_order_from_two_threads():
    questions = [(seed, name) for seed in (0, 1) for name in ("q", "energy", "joint_force")]
    fresh = {(s, n): flat(record(sf.Simulator(MODEL), s).backward(**{n: 1})) for s, n in questions}
    sim = sf.Simulator(MODEL)
    tapes = [record(sim, 0), record(sim, 1, memory_budget=500_000)]
    asked = [questions[k] for k in np.random.default_rng(0).integers(6, size=24)]
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda each: flat(tapes[each[0]].backward(**{each[1]: 1})), asked)
    for question, answer in zip(asked, answers, strict=True):
        assert_same_bits(answer, fresh[question])


@pytest.mark.parametrize("budget", [None, 100_000])
def test_overwriting_inputs_and_results_changes_nothing(budget):
    sim = sf.Simulator(MODEL)
    state, ctrls = sim.state(2, q=STANDING), leg_targets(60, 2).astype(np.float32)
    masses, forces = MODEL.body_mass.astype(np.float32), np.ones((60, MODEL.nbody, 6), np.float32)
    path, tape = sim.record(
        state, ctrls, params={"body_mass": masses}, forces=forces, memory_budget=budget
    )
    first = tape.backward(q=1)
    expected = flat(first)
    results = path.q, path.v, path.final.q, path.final.status, first.q, first.ctrl, first.status
    for array in (state.q, state.v, state.status, ctrls, masses, forces, *results):
        array[:] = 3
    assert_same_bits(flat(tape.backward(q=1)), expected)


def test_checkpoints_fit_the_budget_and_keep_the_bits(monkeypatch):
    sim = sf.Simulator(MODEL)
    whole, lean = record(sim, 0), record(sim, 0, memory_budget=300_000)
    assert lean.nbytes <= 300_000 < whole.nbytes
    monkeypatch.setattr(rollout, "DEFAULT_BUDGET", 1)
    for tape in (lean, record(sim, 0), record(sim, 0, keep="final")):
        seeds = {"energy": 1, "final": {"q": 1}}
        assert_same_bits(flat(tape.backward(**seeds)), flat(whole.backward(**seeds)))


def test_a_recording_grows_when_steps_split():
    sim = sf.Simulator(loose_body("sphere", 0.1, ground=False), dtype="float64")
    path, tape = sim.record(sim.state(v=[0, 0, 0, 0, 0, 950]), np.zeros((20, 0)), outputs=["parts"])
    assert path.parts.sum() == 200
    assert tape.backward(final={"q": np.eye(7)[None, 0]}).v[0, 0] == pytest.approx(0.1)


@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "box"])
def test_recording_changes_no_bit(kind):
    size = {"sphere": 0.1, "box": (0.1, 0.2, 0.05)}.get(kind, (0.1, 0.2))
    sim = sf.Simulator(loose_body(kind, size, position=(0, 0, 0.4)))
    state, ctrls = sim.state(v=np.random.default_rng(0).normal(size=(9, 6))), np.zeros((200, 0))
    assert_same_bits(sim.record(state, ctrls)[0].q, sim.rollout(state, ctrls).q)
