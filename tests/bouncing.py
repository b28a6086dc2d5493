"""An optimisation through many bounces. As a script, it writes out every loss and gradient."""

import sys

import numpy as np

import surefoot as sf


def optimise_a_bouncing_particle():
    """Fire it upwards between a springy floor and ceiling, and tune its start velocity."""
    builder, springy = sf.Builder(), {"stiffness": 8e3, "dissipation": 0.0, "friction": 0.01}
    builder.add_ground(**springy)
    builder.add_shape("world", "plane", position=(0, 0, 0.05), rotation=(0, 1, 0, 0), **springy)
    builder.add_joint(builder.add_body("particle", position=(0, 0, 0.025), mass=1), "free")
    builder.add_shape("particle", "sphere", 0.02, **springy)
    sim, v = sf.Simulator(builder.build(), dt=5e-4, threads=1), np.array([0.05, 0, 12, 0, 0, 0])
    history = []
    for _ in range(200):
        path, tape = sim.record(sim.state(v=v), np.zeros((340, 0)), 10)
        miss = (path.final.q - 0.03) * np.float32([1, 0, 1, 0, 0, 0, 0])
        gradient = tape.backward(final={"q": 2 * miss}).v[0]
        v[[0, 2]] -= 0.01 * gradient[[0, 2]]
        history.append([np.sum(miss**2), *gradient])
    return np.array(history), np.count_nonzero(np.diff(np.sign(path.v[:, 0, 2])))


if __name__ == "__main__":
    sys.stdout.buffer.write(optimise_a_bouncing_particle()[0].tobytes())
