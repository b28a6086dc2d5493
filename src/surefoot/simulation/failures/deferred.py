"""The failures of a step that the host did not wait for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from surefoot.runtime.status import Status, causes
from surefoot.simulation.arrays import AnyArray, to_numpy
from surefoot.simulation.calls import STEPWISE, Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.failures.diagnose import Diagnosis, diagnose
from surefoot.simulation.failures.failure import Failure
from surefoot.simulation.failures.lazy import LazyFailures
from surefoot.simulation.failures.reporting import MAX_EXPLAINED, store
from surefoot.simulation.state import CARRIED


@dataclass(frozen=True, eq=False, repr=False)
class DeferredFailures(LazyFailures):
    """It reads the device each time that it is used, since a CUDA graph may have been replayed.

    An earlier step's failures may never have been read, so the worlds that it flagged are listed
    too, after this step's own.
    """

    _engine: Engine
    _call: Call
    _given: Mapping[str, AnyArray]  # copies of the step's inputs, each with an axis of worlds
    _final: Mapping[str, AnyArray]  # the fields of the state that it made
    _capacity: int  # for each world's contacts

    def with_status(self, status: AnyArray) -> DeferredFailures:
        return replace(self, _final={**self._final, "status": status})

    def __len__(self) -> int:
        return len(self._flagged())

    def __iter__(self) -> Iterator[Failure]:
        failures = tuple(map(self._explain, self._flagged()))
        store(self._engine, tuple(each for each in failures if each.has_inputs))
        return iter(failures)

    def _flagged(self) -> list[int]:
        before, after = (to_numpy("status", each["status"]) for each in (self._given, self._final))
        worlds = np.flatnonzero(after)
        newest_first = worlds[np.argsort(before[worlds] == after[worlds], kind="stable")]
        return [int(world) for world in newest_first[:MAX_EXPLAINED]]

    def _explain(self, world: int) -> Failure:
        own = {
            name: np.array(to_numpy(name, x[:, world] if name in STEPWISE else x[world][None]))
            for name, x in self._given.items()
        }
        last = {name: np.array(to_numpy(name, x[world])) for name, x in self._final.items()}
        engine, status = self._engine.on_cpu(), Status(int(last["status"]))
        new = status & ~Status(int(own["status"][0]))
        diagnosis: Diagnosis
        if Status.TOO_MANY_CONTACTS in (new or status):
            cause = "was full, and cannot grow in a step that does not wait"
            remedy = f"give the simulator a contact_capacity above {self._capacity}"
            diagnosis = "its list of contacts", f"{cause}; {remedy}"
        elif new:
            diagnosis = diagnose(engine, new, own, last)
        else:
            diagnosis = "it", f"was flagged by an earlier step, because {causes(status)}"
        call, carried = replace(self._call, worlds=1), {name: last[name] for name in CARRIED}
        return Failure(world, float(last["time"]), status, *diagnosis, engine, call, own, carried)
