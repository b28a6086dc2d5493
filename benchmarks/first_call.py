"""Time a scene's first step, first gradient and first other outputs, with an empty cache."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import scene
import surefoot as sf

OUTPUTS = ["body_position", "contact_force", "sensors"]
CALLS = ["step", "gradient", *OUTPUTS]


def first_calls(file, keyframe):
    """In a new process. The model is loaded beforehand."""
    model = sf.load(file)
    times, ctrls = [time.perf_counter()], np.zeros((1, model.nu))
    sim = sf.Simulator(model)
    state = sim.state(keyframe=keyframe or None)
    sim.step(state)
    times.append(time.perf_counter())
    sim.record(state, ctrls)[1].backward(q=1.0)
    times.append(time.perf_counter())
    for output in OUTPUTS:
        sim.rollout(state, ctrls, outputs=[output])
        times.append(time.perf_counter())
    print(*np.diff(times))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--keyframe", default="", help="to start from, instead of the default pose")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        return first_calls(options.file, options.keyframe)
    rounds = []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            environment = {**os.environ, "SUREFOOT_CACHE_DIR": folder}
            line = subprocess.check_output([sys.executable, *sys.argv, "--once"], env=environment)
            rounds.append([float(word) for word in line.split()])
    for name, seconds in zip(CALLS, np.transpose(rounds), strict=True):
        print(f"{name:16}{scene.spread(seconds)} s")
    return None


if __name__ == "__main__":
    main()
