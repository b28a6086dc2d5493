"""Optimise a quadruped's jump by gradient descent through its contact with the ground."""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

CONTROLS, SUBSTEPS, ITERATIONS = 30, 4, 120
LEGS = np.tile([0.0, 0.9, -1.8], 4)


def cost(world):
    """Be high at the end, and stay level and in place throughout."""
    height = sf.ops.where(world.time > (CONTROLS - 0.5) * SUBSTEPS * 0.005, world.q[2], 0)
    return -height + 0.5 * np.sum(world.q[4:7] ** 2) + 0.05 * np.sum(world.q[:2] ** 2)


model = sf.load(
    "quadruped", floating=True, ground=True, control="position", kp=35.0, kd=0.5, armature=0.005
)
# Softer ground makes the loss smoother. The result is replayed on the default ground below.
soft = {"shape_stiffness": 2e4, "shape_dissipation": 3.0}
sim = sf.Simulator(model, dt=0.005, cost=cost)
start = sim.state(q=np.r_[0, 0, 0.28, 1, 0, 0, 0, LEGS])


def targets(plan):
    """`plan` has a thigh and a knee offset for the front legs and for the rear ones."""
    offsets = np.zeros((CONTROLS, 2, 2, 3))
    offsets[..., 1:] = plan[:, :, None]
    return LEGS + offsets.reshape(CONTROLS, 12)


def main():
    plan, mean, square = np.zeros((3, CONTROLS, 2, 2))
    heights = []
    for iteration in range(1, ITERATIONS + 1):
        path, tape = sim.record(start, targets(plan), SUBSTEPS, params=soft)
        gradient = tape.backward(cost=1.0).ctrl.reshape(CONTROLS, 2, 2, 3)[..., 1:].sum(axis=2)
        gradient /= np.linalg.norm(gradient)
        mean += 0.2 * (gradient - mean)  # Adam
        square += 0.05 * (gradient**2 - square)
        plan -= 0.03 * (1 - iteration / ITERATIONS / 1.1) * mean / (np.sqrt(square) + 1e-3)
        heights.append(path.final.q[0, 2])
        if iteration % 10 == 0:
            print(f"iteration {iteration:3}: height {heights[-1]:.3f} m")

    replay = sim.rollout(start, np.r_[targets(plan), np.tile(LEGS, (50, 1))], SUBSTEPS).q[:, 0, 2]
    print(f"on the default ground it reaches {replay.max():.3f} m, from {start.q[0, 2]:.3f} m")
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    left.plot(heights)
    left.set(xlabel="iteration", ylabel="final height (m)")
    right.plot(np.arange(1, len(replay) + 1) * SUBSTEPS * sim.dt, replay)
    right.set(xlabel="time (s)", ylabel="trunk height (m)")
    plt.savefig("jump.png")
    print("saved jump.png")
    return replay.max()


if __name__ == "__main__":
    main()
