"""Run a rollout, and announce, explain and save the failures of its worlds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.files import Arrays
from surefoot.runtime.status import Status, announce
from surefoot.simulation.calls import STEPWISE
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.diagnose import diagnose
from surefoot.simulation.failures.failure import Failure
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import CARRIED

MAX_EXPLAINED = 8  # failures of one call
MAX_FILES = 100  # in a failure folder, so that a run that keeps failing cannot fill the disk
HISTORY = 200  # controls before a failure that are kept with it


def run_and_report(
    rollout: Rollout, given: Mapping[str, Any], budget: int | None = None
) -> dict[str, Any]:
    """`rollout.run`, which also announces newly flagged worlds and explains them as "failures"."""
    results: dict[str, Any] = rollout.run(budget)
    flags, engine = rollout.status & ~given["status"].astype(np.int32), rollout.engine
    failures: tuple[Failure, ...] = ()
    if flags.any():
        inputs = {name: np.asarray(array) for name, array in given.items()}
        final = {n: np.asarray(results[n]) for n in results if n.startswith("final.")}
        failures = tuple(
            _explain(rollout, inputs, final, int(world), Status(int(flags[world])))
            for world in np.flatnonzero(flags)[:MAX_EXPLAINED]
        )
        consequence = "They stay at their last healthy state until they are reset."
        announce(flags, consequence + _store(engine, failures), engine.on_failure, failures)
    return results | {"failures": failures}


def _store(engine: Engine, failures: tuple[Failure, ...]) -> str:
    """Save to the simulator's folder, if it has one. A full disk must not end a run."""
    if (folder := engine.failure_folder) is None:
        return ""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        free = MAX_FILES - len(list(folder.glob("world*.npz")))
        if free <= 0:
            return f" They were not saved, because {folder} holds {MAX_FILES} failures already."
        for failure in failures[:free]:
            failure.save(folder / f"world{failure.world}-{failure.digest[:16]}.npz", meshes=False)
    except (OSError, FileError) as error:
        return f" They could not be saved: {error}."
    return f" `surefoot replay` takes the files saved in {folder}."


def _explain(
    rollout: Rollout, given: Mapping[str, Any], results: Arrays, world: int, flags: Status
) -> Failure:
    engine, call = rollout.engine.on_cpu(), rollout.call
    end = min(int(rollout.controls_done[world]) + 1, call.controls)
    begin = max(0, end - HISTORY)

    def alone(controls: slice) -> Arrays:
        own = {}
        for name, array in given.items():
            if name in STEPWISE:
                own[name] = array[controls] if name in rollout.shared else array[controls, world]
            else:
                own[name] = array if name in rollout.shared else array[world : world + 1]
        return own

    own = alone(slice(begin, end))
    if begin:
        earlier = replace(call, worlds=1, controls=begin, keeps_path=False)
        reached = Rollout(engine, earlier, alone(slice(begin)), recording=False).run()
        own |= {name: reached[f"final.{name}"] for name in (*CARRIED, "time")}
    own = {name: np.array(array) for name, array in own.items()}
    last = {name: results[f"final.{name}"][world].copy() for name in CARRIED}
    subject, cause = diagnose(engine, flags, own, last)
    time, status = float(results["final.time"][world]), Status(int(rollout.status[world]))
    call = replace(call, worlds=1, controls=end - begin)
    return Failure(world, time, status, subject, cause, engine, call, own, last)
