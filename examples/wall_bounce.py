"""Aim a throw that bounces off the ground and a wall, and then one that bounces many times."""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

DT, ITERATIONS, RADIUS, START = 1 / 480, 120, 0.1, (-0.5, 0, 1)
BOUNCY = {"restitution": 0.92, "friction": 0.0}


def court(walls):
    """A ball above the ground, with the face of a wall at each x of `walls`."""
    builder = sf.Builder(gravity=(0, 0, -9.8))
    builder.add_ground(**BOUNCY)
    for x in walls:
        facing = (1, 0, -np.sign(x), 0)
        builder.add_shape("world", "plane", position=(x, 0, 0), rotation=facing, **BOUNCY)
    builder.add_particle("ball", START, radius=RADIUS, **BOUNCY)
    return sf.Simulator(builder.build(), DT)


def aim(axes, walls, target, seconds, velocity, rate):
    """Descend on the squared distance from `target` at the end. Returns the velocity and loss."""
    sim, velocity, losses = court(walls), np.array(velocity, float), []
    for iteration in range(ITERATIONS):
        path, tape = sim.record(sim.state(v=velocity), np.zeros((round(seconds / DT), 0)))
        miss = path.final.q - target
        losses.append(np.sum(miss**2))
        velocity -= rate * tape.backward(final={"q": 2 * miss}).v[0]
        if iteration in (0, ITERATIONS - 1):
            axes[0].plot(*path.q[:, 0, ::2].T, label="last" if iteration else "first")
        if iteration % 20 == 0:
            print(f"iteration {iteration:2}: loss {losses[-1]:.2e} m²")
    bounces = np.count_nonzero(np.abs(np.diff(path.v[:, 0], axis=0)) > 0.1)
    print(f"thrown at ({velocity[0]:.3f}, {velocity[2]:.3f}) m/s, it bounces {bounces} times")

    axes[0].plot(*target[::2], "k*", label="target")
    axes[0].axhline(0, color="grey")
    for x in walls:
        axes[0].axvline(x, color="grey")
    axes[0].set(xlabel="x (m)", ylabel="z (m)", aspect="equal", title=f"{bounces} bounces")
    axes[1].semilogy(losses)
    axes[1].set(xlabel="iteration", ylabel="squared miss (m²)")
    return velocity, losses[-1], bounces


def main():
    figure, (top, bottom) = plt.subplots(2, 2, figsize=(10, 6), layout="constrained")
    few = aim(top, [1.75], (-2, 0, 1.5), 0.6, (5, 0, -5), rate=1.0)
    many = aim(bottom, [-1, 1.75], (0.5, 0, 0.3), 4.0, (8, 0, -2), rate=0.1)
    figure.legend(handles=top[0].lines[:3], loc="outside upper left", ncols=3)
    plt.savefig("wall_bounce.png")
    print("saved wall_bounce.png")
    return few, many


if __name__ == "__main__":
    main()
