"""Swing up the cart-pole by iLQR, with the matrices from `linearize`."""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

CONTROLS, SUBSTEPS = 125, 4
GOAL = np.array([0, np.pi, 0, 0])  # x = (cart, angle, and their rates); angle 0 hangs down
RUNNING, FINAL = np.diag([0.1, 0.1, 0.01, 0.01]), 1000 * np.eye(4)
EFFORT = 0.005
FRACTIONS = 0.5 ** np.arange(8)  # of a step, tried at once as eight worlds

sim = sf.Simulator(sf.load("cartpole"), dtype="float64")


def push(forces):
    """Only the cart is driven."""
    return np.stack([forces, np.zeros_like(forces)], axis=-1)


def simulate(xs, us, steps, gains):
    """Follow the changed policy with each of the fractions. Returns the best x, u and cost."""
    state = sim.state(len(FRACTIONS))
    new_xs, new_us = [np.c_[state.q, state.v]], []
    for x, u, step, gain in zip(xs[:-1], us, steps, gains, strict=True):
        new_us.append(u + FRACTIONS * step + (new_xs[-1] - x) @ gain)
        state = sim.step(state, push(new_us[-1]), SUBSTEPS)
        new_xs.append(np.c_[state.q, state.v])
    xs, us = np.array(new_xs), np.array(new_us)
    errors = xs - GOAL
    costs = np.sum(errors[:-1] @ RUNNING * errors[:-1], axis=(0, 2)) + EFFORT * np.sum(
        us**2, axis=0
    )
    costs += np.sum(errors[-1] @ FINAL * errors[-1], axis=1)
    best = costs.argmin()
    return xs[:, best], us[:, best], costs[best]


def improve(xs, us):
    """The Riccati recursion. Every moment of the trajectory is linearised as one batch."""
    a, b = sim.linearize(sim.state(q=xs[:-1, :2], v=xs[:-1, 2:]), push(us), SUBSTEPS)
    slope, curvature = FINAL @ (xs[-1] - GOAL), FINAL
    steps, gains = np.zeros(CONTROLS), np.zeros((CONTROLS, 4))
    for t in reversed(range(CONTROLS)):
        column = b[t, :, 0]
        q_u, q_uu = EFFORT * us[t] + column @ slope, EFFORT + column @ curvature @ column
        q_ux = column @ curvature @ a[t]
        steps[t], gains[t] = -q_u / q_uu, -q_ux / q_uu
        slope = RUNNING @ (xs[t] - GOAL) + a[t].T @ slope + q_ux * steps[t]
        curvature = RUNNING + a[t].T @ curvature @ a[t] + np.outer(q_ux, gains[t])
    return steps, gains


def main():
    xs, us, cost = np.zeros((CONTROLS + 1, 4)), np.zeros(CONTROLS), np.inf
    for iteration in range(100):
        new_xs, new_us, new_cost = simulate(xs, us, *improve(xs, us))
        if new_cost > cost * (1 - 1e-5):
            break
        xs, us, cost = new_xs, new_us, new_cost
        print(f"iteration {iteration:2}: cost {cost:9.3f}, final angle {xs[-1, 1]:.4f} rad")

    _, (top, bottom) = plt.subplots(2, sharex=True, layout="constrained")
    times = np.arange(CONTROLS + 1) * SUBSTEPS * sim.dt
    top.plot(times, xs[:, :2], label=["cart (m)", "pole (rad)"])
    top.legend()
    bottom.stairs(us, times)
    bottom.set(xlabel="time (s)", ylabel="force (N)")
    plt.savefig("swing_up.png")
    print("saved swing_up.png")
    return xs[-1]


if __name__ == "__main__":
    main()
