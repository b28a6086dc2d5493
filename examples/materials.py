"""Find a cable's Young's modulus and a soil's kφ from recorded motions, by gradients."""

import time

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import surefoot as sf

PERIOD, NOISE = 0.02, 2e-4  # s between rows of a recording; and m


def cable():
    """It is clamped level and let go. A camera follows its vertices."""
    builder, points = sf.Builder(), np.outer(np.linspace(0, 0.5, 21), [1, 0, 0])
    builder.add_cable("cable", points, radius=0.005, density=1200, young=1e8)
    builder.pin("cable", [0, 1])
    return builder.build(), np.zeros((40, 0)), "vertex_position"


def soil():
    """A wheel of 20 kg is driven through it. Its pose is recorded."""
    builder = sf.Builder()
    builder.add_soil((2, 0.4), soil="mid")
    builder.add_body("axle", position=(-0.5, 0, 0.15), mass=18, inertia=[1, 1, 1])
    builder.add_joint("axle", "prismatic", name="along", axis=(1, 0, 0))
    builder.add_joint("axle", "prismatic", name="up", damping=200)
    builder.add_body("wheel", "axle", mass=2)
    builder.add_joint("wheel", "continuous", axis=(0, 1, 0))
    builder.add_shape("wheel", "cylinder", (0.15, 0.05), rotation=(1, 1, 0, 0))
    builder.add_actuator("wheel", "velocity", kd=50)
    return builder.build(), np.linspace(0, 3, 50)[:, None], "body_position"


def fit(scene, name, truth, guess):
    """Each guess of the parameter, as a share of the truth."""
    (model, ctrls, output), guesses = scene, []

    def record(sim, value):
        substeps = round(PERIOD / sim.dt)
        path, tape = sim.record(
            sim.state(), ctrls, substeps, params={name: [value]}, outputs=[output]
        )
        return path[output]["cable"] if model.ndeformable else path[output], tape

    # The recording stands for a real one: it has finer steps than the fit, and noise.
    recording, sim = record(sf.Simulator(model, 0.001), truth)[0], sf.Simulator(model, 0.0025)
    recording += np.random.default_rng(0).normal(0, NOISE, recording.shape)

    def loss(logarithm):
        guesses.append(value := np.exp(logarithm[0]))
        positions, tape = record(sim, value)
        errors = (positions - recording) / 0.01  # so that the loss is about 1
        seed = 2 * errors / (0.01 * errors.size)
        grads = tape.backward(**{output: {"cable": seed} if model.ndeformable else seed})
        print(f"{name} {value:.4g}: rms error {10 * errors.std():.2f} mm")
        return (errors**2).mean(), value * grads.params[name].ravel()

    found = minimize(loss, [np.log(guess)], jac=True, method="L-BFGS-B", tol=1e-5)
    return np.r_[guesses, np.exp(found.x)] / truth


def main():
    found, axes = [], plt.subplots(figsize=(5, 3), layout="constrained")[1]
    for scene, name, truth, guess in (
        (cable, "deformable_young", 3e8, 1e8),
        (soil, "soil_kphi", 7e5, 2e6),
    ):
        start, shares = time.perf_counter(), fit(scene(), name, truth, guess)
        print(f"{shares[-1] - 1:+.2%} from the truth, in {time.perf_counter() - start:.0f} s")
        axes.semilogy(shares, ".-", label=name)
        found.append(shares[-1])
    axes.set(xlabel="evaluation", ylabel="guess / truth")
    axes.legend()
    plt.savefig("materials.png")
    print("saved materials.png")
    return found


if __name__ == "__main__":
    main()
