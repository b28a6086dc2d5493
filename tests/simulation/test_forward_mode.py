"""Tangents of rollouts, against their gradients and against differences."""

from functools import cache

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import STANDING, leg_targets, loose_body, quadruped, random_q
from surefoot.diagnosis.selfcheck import REFERENCE, SCENES
from surefoot.physics.outputs import OUTPUTS
from surefoot.simulation.adjoint import pull_back
from surefoot.simulation.calls import WITHOUT_GRADIENT, Stepwise, check_call
from surefoot.simulation.forward_mode import push_forward
from surefoot.simulation.rollout import Rollout

WORLDS = 6


class Recorded:
    def __init__(self, sim, state, ctrls, substeps=2, *, keep="all", budget=None, **options):
        self.engine = sim.engine
        inputs = Stepwise(ctrls, options.get("forces"))
        arguments = substeps, options.get("params"), options.get("outputs", ()), keep
        self.call, self.given = check_call(self.engine, state, inputs, *arguments)
        self.rollout = Rollout(self.engine, self.call, self.given, recording=True)
        self.results = self.rollout.run(budget)

    def moved(self, tangents, by):
        given = self.given | {name: self.given[name] + by * x for name, x in tangents.items()}
        return Rollout(self.engine, self.call, given, recording=False).run()

    def tangents(self):
        """A switch takes no nudge, so `held` has its own test, with the mocap bodies."""
        return {name: x for name, x in noise(self.given).items() if name != "held"}


def noise(arrays):
    rng = np.random.default_rng(3)
    return {n: rng.normal(size=x.shape) for n, x in arrays.items() if n not in WITHOUT_GRADIENT}


def by_world(name, array):
    array = array if name.startswith("final.") else np.moveaxis(array, 1, 0)
    return array.reshape(len(array), array[0].size)


def mismatch_with_gradient(recorded, tangents):
    """The worst gap between ⟨seed, J t⟩ and ⟨Jᵀ seed, t⟩ for any result, over the terms' sizes."""
    found, gaps = push_forward(recorded.rollout, tangents), []
    for name, seed in noise(recorded.results).items():
        gradients = pull_back(recorded.rollout, {name: seed})
        terms = [seed * found[name], *(-gradients[n] * x for n, x in tangents.items())]
        gaps.append(abs(sum(map(np.sum, terms))) / (sum(np.abs(x).sum() for x in terms) + 1e-30))
    return np.max(gaps)


def two_beads():
    """They bounce on the ground, and off each other.

    Nothing speeds them up. A part could then end past an impact, where the derivative is still
    that of the ideal impact, and not what differences give.
    """
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_ground(restitution=0.8)
    for name, place in (("lower", (0, 0, 0.06)), ("upper", (0.01, 0, 0.2))):
        builder.add_particle(name, place, mass=0.2, radius=0.05, restitution=0.8)
    return builder.build()


@cache
def scene(name, device="cpu", dtype="float64"):
    """A scene of the selfcheck, with every output and every kind of input."""
    own = SCENES[name.removeprefix("two ")]
    model = two_beads() if name == "two beads" else sf.Model.load(REFERENCE / f"{name}.npz")
    tolerance = 1e-12 if dtype == "float64" else None
    sim = sf.Simulator(model, own.dt, dtype, device, tolerance=tolerance, **own.functions)
    rng = np.random.default_rng(0)
    state = sim.state(v=rng.uniform(-1, 1, (WORLDS, model.nv)))
    if name == "two beads":
        state = state.replace(v=state.v / 10 + [0, 0, -1, 0, 0, -1])
    if name == "menagerie":
        q, v = random_q(model, rng, WORLDS), 12 * rng.normal(size=(WORLDS, model.nv))
        q[:, [2, -5]], q[:, 8], v[:, :3] = 0.4, 0, 0
        sim = sf.Simulator(model, 0.04, dtype, device, tolerance=tolerance)
        state = sim.state(q=q, v=v)
    controls = {"menagerie": 3, "tangle": 8, "cartpole": 8}.get(name, 25)
    ctrls = own.amplitude * rng.uniform(-1, 1, (controls, WORLDS, model.nu))
    params = {
        "gravity": model.gravity,
        "shape_friction": rng.uniform(0.5, 1, (WORLDS, model.nshape)),
    }
    forces = None
    if name == "cartpole":
        params |= {"drag": 0.2, "joint_damping": 0.1, "body_com": model.body_com}
        forces = rng.normal(size=(controls, model.nbody, 6))
    return Recorded(sim, state, ctrls, params=params, forces=forces, outputs=OUTPUTS)


NAMES = ["menagerie", "pile", "tangle", "two beads", "machine", "cartpole"]


@pytest.mark.parametrize("name", [*NAMES, "beads"])
def test_tangents_are_the_transpose_of_gradients(name):
    recorded = scene(name)
    assert mismatch_with_gradient(recorded, recorded.tangents()) < 1e-7
    if name in ("menagerie", "beads", "two beads"):
        assert recorded.results["parts"].max() > 2 and recorded.results["contact_force"].any()


@pytest.mark.parametrize("name", NAMES)
def test_tangents_equal_differences(name):
    recorded = scene(name)
    tangents = recorded.tangents()
    # An impact's force has only eight digits, so its differences need a large nudge.
    nudge, tolerance = (3e-5, 1e-3) if name == "two beads" else (1e-8, 1e-4)
    found = push_forward(recorded.rollout, tangents)
    ahead, behind = (recorded.moved(tangents, by) for by in (nudge, -nudge))
    assert {*found} == {*noise(recorded.results), "status"}
    for result in noise(recorded.results).keys() - {"held", "final.held"}:
        assert found[result].shape == recorded.results[result].shape
        own, expected = (
            by_world(result, x)
            for x in (found[result], (ahead[result] - behind[result]) / (2 * nudge))
        )
        error, size = (np.linalg.norm(x, axis=1) for x in (own - expected, expected))
        assert (error < tolerance * size + 1e-6).all(), (result, error / size)


def test_each_input_alone():
    recorded = scene("cartpole")
    for name, tangent in recorded.tangents().items():
        assert mismatch_with_gradient(recorded, {name: tangent}) < 1e-9
    assert not any(x.any() for x in push_forward(recorded.rollout, {}).values())


def walking(dtype="float32", device="cpu", worlds=32, **options):
    sim = sf.Simulator(quadruped(), dtype=dtype, device=device)
    return Recorded(sim, sim.state(worlds, q=STANDING), leg_targets(12, worlds), 4, **options)


def test_float32_is_as_accurate_as_its_gradient():
    single, double = walking("float32"), walking("float64")
    tangents, seeds = double.tangents(), {"v": noise(double.results)["v"]}

    def error(derivative):
        own, exact = (by_world("", derivative(each.rollout)) for each in (single, double))
        return np.median(np.linalg.norm(own - exact, axis=1) / np.linalg.norm(exact, axis=1))

    forwards = error(lambda rollout: push_forward(rollout, tangents)["v"])
    assert forwards < min(1e-2, 3 * error(lambda rollout: pull_back(rollout, seeds)["ctrl"]))


def test_a_tangent_that_changes_no_force_converges():
    recorded, along = walking(), np.zeros((32, 19))
    along[:, :2] = 0.6, 0.8
    found = push_forward(recorded.rollout, {"q": along})
    np.testing.assert_allclose(found["final.q"], along, atol=1e-4)
    # Nor does a steady speed in flight, so the solve's tangent is only rounding.
    sim = sf.Simulator(quadruped())
    state = sim.state(
        q=STANDING + 5 * np.eye(19)[2], v=np.random.default_rng(0).normal(size=(32, 18))
    )
    flight = Recorded(sim, state, leg_targets(12, 32))
    found = push_forward(flight.rollout, {"v": along[:, :18]})
    np.testing.assert_allclose(found["final.v"], along[:, :18], atol=1e-3)


def test_a_bounce_has_the_closed_forms_tangent():
    builder, bouncy = sf.Builder(), {"restitution": 0.8, "friction": 0.0}
    builder.add_ground(**bouncy)
    builder.add_particle("ball", (0, 0, 0.52), radius=0.02, **bouncy)
    sim = sf.Simulator(builder.build(), dtype="float64")
    recorded = Recorded(sim, sim.state(), np.zeros((50, 0)), keep="final")
    found = push_forward(recorded.rollout, {"q": np.array([[0, 0, 1.0]])})
    # After a fall from z, v = (1 + e) √(2 g z) − g t.
    np.testing.assert_allclose(found["final.v"][0], [0, 0, 1.8 * np.sqrt(9.81)], 1e-3)
    assert "q" not in found


def test_checkpoints_and_a_gpu_change_no_bit(gpu):
    whole = walking(worlds=70)
    expected = push_forward(whole.rollout, tangents := whole.tangents())
    for device in ("cpu", gpu):
        recorded = walking(device=device, worlds=70, budget=700_000)
        assert len(recorded.rollout.stretches) > 1
        for name, found in push_forward(recorded.rollout, tangents).items():
            assert_same_bits(found, expected[name])


def test_shared_inputs_stay_on_a_gpu(gpu):
    on_cpu, on_gpu = scene("cartpole"), scene("cartpole", gpu)
    expected = push_forward(on_cpu.rollout, tangents := on_cpu.tangents())
    rollout = Rollout(on_gpu.engine, on_gpu.call, on_gpu.given, recording=True, on_device=True)
    rollout.run()
    own = {n: x if n == "time" else on_gpu.engine.put(x) for n, x in tangents.items()}
    found = push_forward(rollout, own)
    assert not isinstance(found["q"], np.ndarray)
    for name, array in expected.items():
        assert_same_bits(found[name], array)


def test_a_flagged_world_has_tangents_until_it_stops():
    sim, ctrls = sf.Simulator(quadruped(), dtype="float64"), leg_targets(6, 4)
    healthy = Recorded(sim, sim.state(4, q=STANDING), ctrls)
    state, ctrls = sim.state(4, q=STANDING), ctrls.copy()
    ctrls[3, 1, 0], state.v[2, 0] = np.nan, np.inf
    recorded, tangents = Recorded(sim, state, ctrls), healthy.tangents()
    found, expected = (push_forward(each.rollout, tangents) for each in (recorded, healthy))
    assert found["status"].tolist() == [0, sf.Status.BAD_CONTROL, sf.Status.BAD_STATE, 0]
    expected["v"][3:, 1] = expected["v"][:, 2] = expected["final.q"][1:3] = 0
    expected["final.time"][1:3] = 0
    for name in ("v", "final.q", "final.time"):
        assert_same_bits(found[name], expected[name])
    assert mismatch_with_gradient(recorded, tangents) < 1e-8


@pytest.mark.parametrize(("name", "bad"), [("v", np.nan), ("v", 1e35), ("time", np.nan)])
def test_a_tangent_that_overflows_is_zero_and_flagged(name, bad):
    sim = sf.Simulator(loose_body("sphere", 0.1))
    recorded = Recorded(sim, sim.state(3), np.zeros((4, 0)))
    tangents = recorded.tangents()
    expected = push_forward(recorded.rollout, tangents)
    tangents[name][1] = bad
    with pytest.warns(sf.SurefootWarning, match="(?s)world 1.*too large.*tangents are set to zero"):
        found = push_forward(recorded.rollout, tangents)
    assert found.pop("status").tolist() == [0, sf.Status.GRADIENT_OVERFLOW, 0]
    for result, array in found.items():
        assert not by_world(result, array)[1].any()
        assert_same_bits(by_world(result, array)[::2], by_world(result, expected[result])[::2])


def test_a_tangent_must_fit_an_input():
    rollout = scene("cartpole").rollout
    with pytest.raises(sf.ArgumentError, match=r"tangent of q must have shape \(6, 2\)"):
        push_forward(rollout, {"q": np.zeros(2)})
    with pytest.raises(sf.ArgumentError, match=r"params\.body_mass"):
        push_forward(rollout, {"params.body_mass": np.zeros(3)})
