"""Teach an arm to push a box to a target, by gradient descent through contact and friction."""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

CONTROLS, SUBSTEPS, KNOTS, ITERATIONS = 75, 4, 4, 100
LINK, HALF_SIDE = 0.3, 0.05
POSE = np.array([-1.1, 2.2])  # of the shoulder and the elbow, with the finger just behind the box
TARGET = np.array([0.5, 0.08])

builder = sf.Builder()
builder.add_ground(friction=0.5)
for name, parent, position, angle in [
    ("upper", "world", (0, 0, 0.15), POSE[0]),
    ("lower", "upper", (LINK, 0, 0), POSE[1]),
]:
    builder.add_body(name, parent, position=position, mass=0.5)
    builder.add_joint(name, "revolute", default=angle)
    along_x = {"position": (LINK / 2, 0, 0), "rotation": (1, 0, 1, 0)}
    builder.add_shape(name, "capsule", (0.02, LINK / 2), **along_x)
    builder.add_actuator(name, "position", kp=60.0, kd=3.0)
builder.add_shape("lower", "capsule", (0.015, 0.05), position=(LINK, 0, -0.07), friction=0.8)
builder.add_joint(builder.add_body("box", position=(0.345, 0, 0.025), mass=0.3), "free")
builder.add_shape("box", "box", (HALF_SIDE, HALF_SIDE, 0.025), friction=0.5)
sim = sf.Simulator(builder.build())

# The servos' targets run straight from knot to knot, and rest for the last fifth of the time.
times, knot_times = np.linspace(0, 1, CONTROLS), np.linspace(0, 0.8, KNOTS + 1)
BLEND = np.transpose([np.interp(times, knot_times, unit) for unit in np.eye(KNOTS + 1)[1:]])


def finger(q):
    angles = np.cumsum(q[:, :2], axis=1)
    return LINK * np.c_[np.cos(angles).sum(axis=1), np.sin(angles).sum(axis=1)]


def draw(axes, q, label):
    """The paths of the box and the finger, and where the box ends."""
    (line,) = axes.plot(*q[:, 2:4].T, label=f"{label}: box")
    axes.plot(*finger(q).T, ":", color=line.get_color(), label=f"{label}: finger")
    angles = 2 * np.arctan2(q[-1, 8], q[-1, 5]) + np.pi / 4 + np.pi / 2 * np.arange(4)
    corners = q[-1, 2:4] + np.sqrt(2) * HALF_SIDE * np.c_[np.cos(angles), np.sin(angles)]
    axes.fill(*corners.T, color=line.get_color(), alpha=0.2)


def main():
    # A finger that never touches the box has no gradient, so the first plan is a short nudge.
    plan = np.outer(np.linspace(0, 1, KNOTS + 1)[1:], [0.15, -0.3])
    mean, square = np.zeros((2, *plan.shape))
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    distances = []
    for iteration in range(1, ITERATIONS + 1):
        path, tape = sim.record(sim.state(), POSE + BLEND @ plan, SUBSTEPS)
        miss = np.zeros_like(path.final.q)
        miss[0, 2:4] = path.final.q[0, 2:4] - TARGET
        gradient = BLEND.T @ tape.backward(final={"q": 2 * miss}).ctrl
        gradient /= np.linalg.norm(gradient)
        mean += 0.3 * (gradient - mean)  # Adam
        square += 0.05 * (gradient**2 - square)
        plan -= 0.01 * (1 - iteration / ITERATIONS) ** 2 * mean / (np.sqrt(square) + 1e-3)
        distances.append(np.linalg.norm(miss))
        if iteration in (1, ITERATIONS):
            draw(right, path.q[:, 0], "first" if iteration == 1 else "last")
        if iteration == 1 or iteration % 10 == 0:
            print(f"iteration {iteration:3}: {1000 * distances[-1]:.2f} mm from the target")

    left.semilogy(distances)
    left.set(xlabel="iteration", ylabel="distance from the target (m)")
    right.plot(*TARGET, "k*", label="target")
    right.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    right.legend()
    plt.savefig("push_box.png")
    print("saved push_box.png")
    return distances[-1]


if __name__ == "__main__":
    main()
