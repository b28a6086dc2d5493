"""Run a rollout, and announce, explain and save the failures of its worlds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.runtime.status import Status, announce
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.failure import Failure, explain
from surefoot.simulation.rollout import Rollout

MAX_EXPLAINED = 8  # failures of one call
MAX_FILES = 100  # in a failure folder, so that a run that keeps failing cannot fill the disk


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
            explain(rollout, inputs, final, int(world), Status(int(flags[world])))
            for world in np.flatnonzero(flags)[:MAX_EXPLAINED]
        )
        consequence = "They stay at their last healthy state until they are reset."
        announce(flags, consequence + store(engine, failures), engine.on_failure, failures)
    return results | {"failures": failures}


def store(engine: Engine, failures: tuple[Failure, ...]) -> str:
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
