"""Plot each engine's error against its step, and against the processor time that it spends.

The error is that of q after 0.5 s against the same engine in float64 at a far shorter step: the
root mean square over the coordinates, and the median of 64 worlds.
"""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import engines
import errors
import scene
import works

SECONDS, WORLDS = 0.5, 64
ENGINES = {"Surefoot": engines.with_surefoot, "MuJoCo": engines.with_mujoco}


def measure(work, engine, counts):
    """The step, the error and the seconds, with each of these `counts` of steps to a control."""
    period, make = work.twin.opt.timestep * work.substeps, ENGINES[engine]
    precise = {"dtype": "float64"} if engine == "Surefoot" else {}
    exact = make(errors.refined(work), **precise)()
    rows = []
    for count in counts:
        job, seconds = make(work.with_substeps(count)), []
        for _ in range(5):
            start = time.process_time()
            q = job()
            seconds.append(time.process_time() - start)
        rows.append((period / count, errors.between(q, exact), min(seconds)))
    return np.array(rows)


def report(name, results):
    print(f"{name}\n   dt, ms    error  MuJoCo's    ratio  steps/s over MuJoCo's")
    for (dt, error, seconds), (_, peer, peer_seconds) in zip(*results.values(), strict=True):
        print(
            f"{1e3 * dt:9.3g}{error:9.4f}{peer:10.4f}"
            f"{error / peer:9.2f}{peer_seconds / seconds:9.1f}"
        )


def draw(scenes, path):
    figure = Figure(figsize=(8, 3 * len(scenes)), layout="constrained")
    for (name, results), row in zip(scenes.items(), figure.subplots(len(scenes), 2), strict=True):
        for engine, (dt, error, seconds) in ((n, each.T) for n, each in results.items()):
            row[0].loglog(1e3 * dt, error, "o-", label=engine)
            row[1].loglog(1e3 * seconds / (WORLDS * SECONDS), error, "o-")
        row[0].set(title=name, xlabel="dt, ms", ylabel="error")
        row[1].set(title=name, xlabel="processor ms for a simulated second")
        row[0].legend()
        for axes in row:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
    figure.savefig(path, dpi=90)


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("accuracy.png"))
    options, scenes = parser.parse_args(), {}
    for name, work, counts in [
        ("Go1", works.go1(options.urdf, WORLDS), [16, 8, 4, 2, 1]),
        ("Falling humanoid", works.humanoid(WORLDS), [15, 10, 5, 3, 2]),
    ]:
        work = work.cut(WORLDS, SECONDS)
        scenes[name] = {engine: measure(work, engine, counts) for engine in ENGINES}
        report(name, scenes[name])
    draw(scenes, options.out)


if __name__ == "__main__":
    main()
