"""Walk a quadruped by model predictive path integral control (MPPI), with no training.

Each plan is a trot plus offsets to the joints' targets. One state is broadcast over the samples.
"""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

SAMPLES, HORIZON, KNOTS, SUBSTEPS, CONTROLS = 64, 20, 5, 4, 200
NOISE, TEMPERATURE = 0.15, 0.1  # rad; and a share of the spread of the costs
SPEED, HEIGHT, STRIDE = 0.5, 0.27, 0.4  # m/s, m and s
LEGS = np.tile([0.0, 0.9, -1.8], 4)

model = sf.load("quadruped", floating=True, ground=True, control="position", kp=60.0, kd=1.5)
sim = sf.Simulator(model)
PERIOD = SUBSTEPS * sim.dt
# Spreads values at the knots over the horizon, so that a sample's noise is smooth.
SPLINE = np.array(
    [np.interp(np.arange(HORIZON), np.linspace(0, HORIZON - 1, KNOTS), x) for x in np.eye(KNOTS)]
).T


def marking_time(times):
    """Targets that lift diagonal pairs of feet in turn, and go nowhere."""
    phases = 2 * np.pi * (times[:, None] / STRIDE + [0, 0.5, 0.5, 0])
    return LEGS + np.kron(np.sin(phases).clip(min=0), [0, 0.25, -0.5])


def costs_of(path, offsets):
    q, v = path.q, path.v
    errors = (v[..., 0] - SPEED) ** 2 + v[..., 1] ** 2 + 100 * (q[..., 2] - HEIGHT) ** 2
    errors += 30 * np.sum(q[..., 4:7] ** 2, axis=-1) + q[..., 1] ** 2
    return np.sum(errors + 0.1 * np.sum(offsets**2, axis=-1), axis=0)


def main(seed=0):
    rng, plan = np.random.default_rng(seed), np.zeros((HORIZON, model.nu))
    state, log, pictures = sim.state(q=np.r_[0, 0, 0.29, 1, 0, 0, 0, LEGS]), [], []
    for number in range(CONTROLS):
        trot = marking_time(PERIOD * (number + np.arange(HORIZON)))
        noise = np.einsum("tk,kwu->twu", SPLINE, rng.normal(0, NOISE, (KNOTS, SAMPLES, model.nu)))
        noise[:, 0] = 0  # the last plan is always a candidate
        offsets = plan[:, None] + noise
        costs = costs_of(sim.rollout(state, trot[:, None] + offsets, SUBSTEPS), offsets)
        weights = np.exp((costs.min() - costs) / (TEMPERATURE * (np.median(costs) - costs.min())))
        plan = np.einsum("w,twu->tu", weights / weights.sum(), offsets)

        state = sim.step(state, trot[0] + plan[0], SUBSTEPS)
        plan = np.r_[plan[1:], 0 * plan[:1]]
        log.append(state.q[0, :3])
        if number % 50 == 24:
            print(f"t = {state.time[0]:.1f} s: x = {state.q[0, 0]:.2f} m")
            camera = sf.Camera(240, 200, azimuth=-1.2, distance=1.1, target=state.q[0, :3])
            pictures.append(sim.render(state, camera=camera))

    log, times = np.array(log), PERIOD * np.arange(1, CONTROLS + 1)
    _, (top, bottom) = plt.subplots(2, figsize=(8, 4), layout="constrained")
    top.imshow(np.hstack(pictures))
    top.axis("off")
    bottom.plot(times, log, label=["forward", "sideways", "height"])
    bottom.plot(times, SPEED * times, "k:", label="asked for")
    bottom.set(xlabel="time (s)", ylabel="trunk (m)")
    bottom.legend(loc="upper left")
    plt.savefig("mppi.png")
    print("saved mppi.png")
    return log


if __name__ == "__main__":
    main()
