"""Find the cheapest way to push one ball so that it knocks another towards the origin.

The task is from Zhong, Han and Brikis (arXiv 2207.05060). Its least loss is 1.3965.
"""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

CONTROLS, EFFORT, ITERATIONS, OPTIMUM = 480, 0.1, 100, 1.3965

builder = sf.Builder(gravity=(0, 0, 0))
for name, position in [("cue", (-2, -2, 0)), ("struck", (-1, -1, 0))]:
    builder.add_particle(name, position, radius=0.2, restitution=1.0, friction=0.0)
for axis in range(2):
    builder.add_actuator("cue", dof=axis)


def cost(world):
    """The effort throughout, and the struck ball's squared distance at the end."""
    distance = sf.ops.where(world.time > 1 - 0.5 / CONTROLS, world.q[3:] @ world.q[3:], 0)
    return distance + EFFORT * world.ctrl @ world.ctrl / CONTROLS


sim = sf.Simulator(builder.build(), dt=1 / CONTROLS, cost=cost)


def main():
    forces, losses = np.full((CONTROLS, 2), 3.0), []
    _, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    for iteration in range(ITERATIONS):
        path, tape = sim.record(sim.state(), forces)
        losses.append(path.cost.sum())
        forces -= 0.5 * CONTROLS * tape.backward(cost=1.0).ctrl
        if iteration % 10 == 0:
            print(f"iteration {iteration:2}: loss {losses[-1]:.4f}")
    print(f"the loss ends at {losses[-1]:.4f}, and the optimum is {OPTIMUM}")

    times = np.arange(CONTROLS + 1) * sim.dt
    left.plot(losses)
    left.axhline(OPTIMUM, color="grey", linestyle=":")
    left.set(xlabel="iteration", ylabel="loss")
    middle.stairs(forces[:, 0], times)
    middle.set(xlabel="time (s)", ylabel="force along each axis (N)")
    right.plot(times[1:], path.q[:, 0, ::3], label=["cue", "struck"])
    right.set(xlabel="time (s)", ylabel="x and y (m)")
    right.legend()
    plt.savefig("two_balls.png")
    print("saved two_balls.png")
    return losses[-1]


if __name__ == "__main__":
    main()
