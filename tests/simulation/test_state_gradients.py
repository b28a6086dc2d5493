"""Gradients by the start state and the controls, at the default tolerance."""

import numpy as np
import pytest

import surefoot as sf
from robots import GO1, STANDING, G, leg_targets, loose_body, menagerie, quadruped, random_q


def compare_with_differences(sim, q, v, ctrls, substeps, nudge=1e-7):
    """The worst relative error over the worlds, for each input along a random direction."""
    rng, inputs = np.random.default_rng(2), {"q": q, "v": v, "ctrl": ctrls}
    path, tape = sim.record(
        sim.state(q=q, v=v), ctrls, substeps, outputs=["parts", "contact_force"]
    )
    seeds = {"q": rng.normal(size=path.q.shape), "v": 0.1 * rng.normal(size=path.v.shape)}
    grads = tape.backward(**seeds)

    def loss(q, v, ctrl):
        path = sim.rollout(sim.state(q=q, v=v), ctrl, substeps)
        return sum((getattr(path, name) * seed).sum(axis=(0, 2)) for name, seed in seeds.items())

    errors = []
    for name, value in inputs.items():
        direction = rng.normal(size=value.shape)
        ahead, behind = (loss(**{**inputs, name: value + s * nudge * direction}) for s in (1, -1))
        exact = np.moveaxis(getattr(grads, name) * direction, -2, 0).reshape(len(q), -1).sum(axis=1)
        errors.append(np.abs((ahead - behind) / (2 * nudge) / exact - 1).max())
    return max(errors), path


def test_the_go1_over_128_steps_of_contact():
    sim = sf.Simulator(quadruped(GO1), dtype="float64", tolerance=1e-12)
    q = np.tile(STANDING - 0.016 * np.eye(19)[2], (8, 1))
    error, path = compare_with_differences(sim, q, np.zeros((8, 18)), leg_targets(32, 8), 4, 3e-8)
    assert (path.contact_force[..., 0, 2] < 0).mean() > 0.9
    assert error < 1e-4


def test_through_split_steps_with_every_joint_shape_and_cost():
    model, rng = menagerie(), np.random.default_rng(0)
    q, v = random_q(model, rng, 8), 12 * rng.normal(size=(8, model.nv))
    q[:, [2, -5]], q[:, 8], v[:, :3] = 0.4, 0, 0
    sim = sf.Simulator(model, dt=0.04, dtype="float64")
    error, path = compare_with_differences(sim, q, v, rng.normal(size=(4, 8, model.nu)), 2)
    assert (path.parts[0] > 2).all() and path.contact_force.any()
    assert error < 1e-5


def test_float32_agrees_with_float64():
    def gradient(dtype):
        sim = sf.Simulator(quadruped(), dtype=dtype)
        return sim.record(sim.state(32, q=STANDING), leg_targets(8, 32), 4)[1].backward(q=1).ctrl

    single, double = gradient("float32"), gradient("float64")
    errors = np.linalg.norm(single - double, axis=(0, 2)) / np.linalg.norm(double, axis=(0, 2))
    assert np.median(errors) < 1e-2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sphere_falling_from_rest(dtype):
    sim = sf.Simulator(loose_body("sphere", 0.1, ground=False), dtype=dtype)
    tape = sim.record(sim.state(7), np.zeros((100, 0)), keep="final")[1]
    grads = tape.backward(final={"q": np.eye(7)})
    np.testing.assert_allclose(grads.q, np.diag([1, 1, 1, 0, 1, 1, 1]), atol=1e-6)
    # A quaternion's vector part is half the rotation vector.
    np.testing.assert_allclose(
        np.delete(grads.v, 3, axis=0), np.diag([0.5] * 3 + [0.25] * 3), atol=1e-6
    )


def test_a_quaternion_may_have_any_length_and_sign_but_not_zero():
    sim = sf.Simulator(loose_body("box", (0.1, 0.2, 0.3)), dtype="float64")
    turn = np.array([0.8, 0.2, -0.4, 0.4])
    q = np.array([[0, 0, 0.33, *scale * turn] for scale in (1, 2, -1, 0)])
    with pytest.warns(sf.SurefootWarning, match="world 3.*zero quaternion"):
        path, tape = sim.record(sim.state(q=q, v=np.arange(6) / 5), np.zeros((60, 0)))
    assert (path.v[:, :3] == path.v[:, :1]).all()
    assert path.final.status.tolist() == [0, 0, 0, sf.Status.BAD_STATE]
    gradient = tape.backward(v=1).q[:, 3:]
    np.testing.assert_allclose(gradient @ turn, 0, atol=1e-12 * np.abs(gradient).max())
    np.testing.assert_allclose(gradient, np.outer([1, 0.5, -1, 0], gradient[0]))
    assert gradient[0].all()


@pytest.mark.parametrize("height", [0.05, 0.05 - 1e-4])
def test_a_box_lifted_through_its_weight(height):
    sim = sf.Simulator(
        loose_body("box", (0.1, 0.1, 0.05), position=(0, 0, height)), dtype="float64"
    )
    forces = np.zeros((20, 9, 2, 6))
    forces[..., 1, 2] = G * np.linspace(0, 2, 9)  # world 4 is lifted by exactly its weight

    def final_height(extra):
        lifted = forces + extra * np.eye(6)[2]
        return sim.record(sim.state(9), np.zeros((20, 0)), forces=lifted)

    grads = final_height(0)[1].backward(final={"q": np.tile(np.eye(7)[2], (9, 1))})
    assert not grads.status.any()
    ahead, behind = (final_height(extra)[0].final.q[:, 2] for extra in (1e-5, -1e-5))
    errors = grads.forces[..., 1, 2].sum(axis=0) / ((ahead - behind) / 2e-5) - 1
    assert np.abs(np.delete(errors, 4)).max() < 1e-5
