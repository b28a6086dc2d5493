"""Simulate tosses of a real cube from their first samples, and compare with what it did.

The data is the DAIR Lab's (Pfrommer, Halm and Posa, ContactNets), as an .npz file with an array for
each toss. A row is q and v of a free joint, at 148 Hz.
"""

import argparse
from pathlib import Path

import numpy as np

import surefoot as sf

EDGE, MASS, INERTIA, FRICTION, RATE = 0.1048, 0.37, 0.00081, 0.18, 148


def errors(tosses):
    """Each toss's mean distance, as a share of the edge, and its mean angle in degrees."""
    builder = sf.Builder()
    builder.add_ground(friction=FRICTION)
    builder.add_joint(builder.add_body("cube", mass=MASS, inertia=[INERTIA] * 3), "free")
    builder.add_shape("cube", "box", [EDGE / 2] * 3, friction=FRICTION)
    sim, first = sf.Simulator(builder.build(), 1 / RATE), np.array([toss[0] for toss in tosses])
    state = sim.state(q=first[:, :7], v=first[:, 7:])
    q = np.r_[state.q[None], sim.rollout(state, np.zeros((max(map(len, tosses)), 0))).q]
    for ours, real in zip(q.swapaxes(0, 1), tosses, strict=True):
        ours, turn = ours[: len(real)], real[:, 3:7] / np.linalg.norm(real[:, 3:7], axis=1)[:, None]
        angles = 2 * np.arccos(np.abs(np.sum(ours[:, 3:] * turn, axis=1)).clip(max=1))
        yield (
            np.linalg.norm(ours[:, :3] - real[:, :3], axis=1).mean() / EDGE,
            np.degrees(angles).mean(),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tosses", type=Path)
    tosses = list(np.load(parser.parse_args().tosses).values())
    distance, angle = np.mean(list(errors(tosses)), axis=0)
    print(f"{len(tosses)} tosses: {distance:.1%} of an edge and {angle:.1f}° off")


if __name__ == "__main__":
    main()
