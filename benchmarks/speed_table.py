"""How the rows of `speed.py` are timed and printed."""

import time

import numpy as np

import scene

MOST_THREADS = 1.2  # processor time over wall time; a caller that hands work over adds a little


def _clocks():
    return np.array([time.process_time(), time.perf_counter()])


def processor_seconds(jobs, rounds):
    """Of each job in each round, summed over the process's threads. The jobs must be warm."""
    seconds = scene.time_in_turn(jobs, rounds, _clocks)
    for name, times in seconds.items():
        processor, wall = times.sum(axis=0)
        if processor > MOST_THREADS * wall:
            raise SystemExit(f"{name} kept {processor / wall:.1f} threads busy, and may have one")
    return {name: times[:, 0] for name, times in seconds.items()}


def heading(title, *columns):
    print(f"\n{title}")
    show(*columns)


def show(work, engine, rate="", ratio="", error="", note=""):
    print(f"{work:20} {engine:16} {rate:>11}  {ratio:24} {error:8} {note}".rstrip(), flush=True)


def show_rates(title, steps, seconds, errors, notes):
    """A line for each engine in `seconds`. Ratios are to the first, and are taken in each round."""
    first = next(iter(seconds))
    for name, times in seconds.items():
        ratio = "" if name == first else scene.spread(seconds[first] / times)
        error = f"{errors[name]:.1e}" if name in errors else ""
        show(title, name, f"{steps / np.median(times):,.0f}", ratio, error, notes.get(name, ""))


def summarise(what, ratios, worst=min):
    """`ratios` has a number for each scene."""
    if ratios:
        name, median = worst(ratios, key=ratios.get), np.median(list(ratios.values()))
        print(f"{what}: median {median:.2f} of {len(ratios)}, worst {ratios[name]:.2f} ({name})")
