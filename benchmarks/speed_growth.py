"""The row of `speed.py` with ten times the bodies, particles or static shapes. Linux only."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import piles
import scene
import surefoot as sf
from memory import megabytes
from speed_table import processor_seconds

WORLDS = 16
PATIENCE = 3.0  # s; a scene that has taken this long gets no further round
SCENES = {
    f"{make.__name__}_{name.split()[-1]}": (partial(make, heap=heap), count)
    for make, count in ((piles.boxes, 20), (piles.particles, 100))
    for name, heap in piles.HEAPS.items()
} | {"static_boxes": (piles.among_static_boxes, 100)}


def _job(make, count, device):
    model, q = make(count, WORLDS)
    sim = sf.Simulator(model, scene.DT, device=device, threads=1, on_failure="raise")
    state = sim.state(q=q)
    return lambda steps=piles.STEPS: sim.rollout(state, np.zeros((steps, 0)), keep="final")


def _measure(make, count, device, rounds):
    """The least µs for a step, and the MB that a model and its rollout add to a warm process."""
    warm = _job(make, count, device)  # kept, or the next job would reuse its memory unseen
    warm(1)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    job = _job(make, count, device)
    job(1)
    seconds = [*processor_seconds({"Surefoot": job}, 1)["Surefoot"]]
    memory = megabytes("VmHWM") - before
    while len(seconds) < rounds and sum(seconds) < PATIENCE:
        seconds.extend(processor_seconds({"Surefoot": job}, 1)["Surefoot"])
    return 1e6 * min(seconds) / (WORLDS * piles.STEPS), memory


def growth(scenes, options):
    print(f"\nTen times as many, in {WORLDS} worlds for {piles.STEPS * scene.DT:g} s")
    print(f"{'Scene':20} {'Count':14} {'µs a step':16} {'×':>5}   {'MB':16} {'×':>5}")
    fresh = multiprocessing.get_context("spawn")
    for name, (make, count) in scenes.items():
        with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
            measure = partial(_measure, make, device=options.device, rounds=options.rounds)
            times, sizes = zip(*pool.map(measure, (count, 10 * count)), strict=True)
        cells = (f"{f'{a:,.1f} to {b:,.1f}':16} {b / a:5.1f}" for a, b in (times, sizes))
        print(f"{name:20} {f'{count} to {10 * count:,}':14}", "   ".join(cells), flush=True)
