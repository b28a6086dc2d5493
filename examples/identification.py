"""Find a quadruped's payload and the ground's friction from one recorded trajectory.

Through contact, a small error in a parameter soon grows into a different motion. So the trajectory
is cut into short windows, and each becomes a world that starts from the recorded state.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import surefoot as sf

TRUTH = np.array([3.0, 0.5])  # payload in kg, and the ground's friction
WINDOWS, CONTROLS, SUBSTEPS = 50, 2, 4
LEGS = np.tile([0.0, 0.9, -1.8], 4)

builder = sf.Builder()
builder.add_file("quadruped", floating=True, ground=True, control="position", kp=60.0, kd=1.0)
builder.add_body("payload", "trunk", position=(0.05, 0, 0.08), mass=1.0)
model = builder.build()
sim = sf.Simulator(model, dtype="float64")
payload, ground = model.body("payload").id, model.shape_types.index("plane")


def params(guess):
    masses, frictions = model.body_mass.copy(), model.shape_friction.copy()
    masses[payload], frictions[ground] = guess
    return {"body_mass": masses, "shape_friction": frictions}


def main(start=(1.5, 0.5)):
    """`start` is the first guess, as multiples of the truth."""
    ctrls = LEGS + np.random.default_rng(0).uniform(-0.3, 0.3, (WINDOWS * CONTROLS + 1, model.nu))
    standing = sim.state(q=np.r_[0, 0, 0.29, 1, 0, 0, 0, LEGS])
    seen = sim.rollout(standing, ctrls, SUBSTEPS, params=params(TRUTH))

    def in_windows(series):
        return series[1:].reshape(WINDOWS, CONTROLS, -1).swapaxes(0, 1)

    starts = sim.state(q=seen.q[:-1:CONTROLS, 0], v=seen.v[:-1:CONTROLS, 0])
    guesses = []

    def loss_and_gradient(logarithms):
        guess = np.exp(logarithms)
        path, tape = sim.record(starts, in_windows(ctrls), SUBSTEPS, params=params(guess))
        error = path.v - in_windows(seen.v)
        grads = tape.backward(v=2 * error).params
        guesses.append(guess)
        print(f"payload {guess[0]:.5f} kg, friction {guess[1]:.5f}, loss {np.sum(error**2):.3g}")
        gradient = np.array([grads["body_mass"][payload], grads["shape_friction"][ground]])
        return np.sum(error**2), gradient * guess

    found = np.exp(
        minimize(loss_and_gradient, np.log(TRUTH * start), jac=True, method="L-BFGS-B").x
    )
    print(
        f"errors: payload {found[0] / TRUTH[0] - 1:+.1e}, friction {found[1] / TRUTH[1] - 1:+.1e}"
    )

    _, axes = plt.subplots(layout="constrained")
    axes.plot(np.array(guesses) / TRUTH, "o-", label=["payload", "ground friction"])
    axes.set(xlabel="evaluation", ylabel="guess / truth")
    axes.legend()
    plt.savefig("identification.png")
    print("saved identification.png")
    return found


if __name__ == "__main__":
    main()
