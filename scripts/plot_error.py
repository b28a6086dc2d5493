"""Plot the README's error against simulated time, on the Go1 scene, into docs/images/error.png.

Run it with benchmarks/ on PYTHONPATH. The error is that of `benchmarks/accuracy.py`, after each
control. Nothing is timed.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import errors
import scene
import works
from accuracy import ENGINES, SECONDS, WORLDS

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "error.png"


def main():
    work = works.go1(scene.parser(__doc__).parse_args().urdf, WORLDS).cut(WORLDS, SECONDS)
    times = np.linspace(0, SECONDS, len(work.ctrls) + 1)
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    axes = figure.subplots()
    for colour, (engine, make) in zip(("C0", "C1"), ENGINES.items(), strict=True):
        precise = {"dtype": "float64"} if engine == "Surefoot" else {}
        exact = make(errors.refined(work), at=slice(None), **precise)()
        for substeps, style in ((4, "-"), (2, "--")):
            path = make(work.with_substeps(substeps), at=slice(None))()
            error = [0, *map(errors.between, path, exact)]
            label = f"{engine}, dt = {1e3 * times[1] / substeps:g} ms"
            axes.plot(times, error, style, color=colour, label=label)
            print(f"{label}: {error[-1]:.4f}")
    axes.set(xlabel="Simulated time, s", ylabel="RMS error of q", xlim=(0, SECONDS), ylim=0)
    axes.set_title(f"Unitree Go1 under random servo targets, median of {WORLDS} worlds", size=11)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside right center")
    figure.savefig(PICTURE, dpi=100)


if __name__ == "__main__":
    main()
