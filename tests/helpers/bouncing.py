"""An optimisation through many bounces. As a script, it writes out every loss and gradient."""

import sys

import numpy as np

import surefoot as sf


def optimise_a_bouncing_particle():
    """Fire it upwards under a low ceiling, and tune its start velocity."""
    builder, bouncy = sf.Builder(), {"restitution": 0.98, "friction": 1e-4}
    builder.add_ground(**bouncy)
    builder.add_shape("world", "plane", position=(0, 0, 0.24), rotation=(0, 1, 0, 0), **bouncy)
    builder.add_particle("particle", (0, 0, 0.12), radius=0.02, **bouncy)
    sim, v = sf.Simulator(builder.build(), threads=1), np.array([0.5, 0, 9])
    history = []
    for _ in range(200):
        path, tape = sim.record(sim.state(v=v), np.zeros((200, 0)))
        miss = path.final.q - np.float32([0.3, 0, 0.1])
        gradient = tape.backward(final={"q": 2 * miss}).v[0]
        v -= 0.05 * gradient
        history.append([np.sum(miss**2), *gradient])
    return np.array(history), np.count_nonzero(np.diff(np.sign(path.v[:, 0, 2])))


if __name__ == "__main__":
    sys.stdout.buffer.write(optimise_a_bouncing_particle()[0].tobytes())
