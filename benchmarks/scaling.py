"""Time and memory for ten times the bodies or particles, over 2 s of falling. Linux only."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import piles
import scene
import surefoot as sf
from memory import megabytes

COUNTS = {piles.boxes: (20, 200), piles.particles: (100, 1000)}
WORLDS = 16


def job(make, count, heap):
    model, q = make(count, WORLDS, heap)
    sim = sf.Simulator(model, scene.DT, threads=1, on_failure="raise")
    state = sim.state(q=q)
    return lambda steps=piles.STEPS: sim.rollout(state, np.zeros((steps, 0)), keep="final")


def peak_memory(make, count, heap):
    """The MB that a model and its rollout add to a process that has the code."""
    warm = job(make, count, heap)  # kept, or the next job would reuse its memory unseen
    warm(1)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    job(make, count, heap)()
    return megabytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, fresh = parser.parse_args().rounds, multiprocessing.get_context("spawn")
    for make, counts in COUNTS.items():
        for name, heap in piles.HEAPS.items():
            jobs = {count: job(make, count, heap) for count in counts}
            scene.time_in_turn(jobs, 1)
            few, many = (
                1e6 * each / (WORLDS * piles.STEPS)
                for each in scene.time_in_turn(jobs, rounds).values()
            )
            with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
                less, more = (pool.submit(peak_memory, make, n, heap).result() for n in counts)
            print(f"{counts[0]} to {counts[1]} {make.__name__} {name}")
            times = f"{np.median(few):.0f} to {np.median(many):.0f} µs a step"
            print(f"  time    {times}: {scene.spread(many / few, '.1f')} ×")
            print(f"  memory  {less:.1f} to {more:.1f} MB: {more / less:.1f} ×", flush=True)


if __name__ == "__main__":
    main()
