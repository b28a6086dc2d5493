"""`Failure`: why a world was flagged, with all that it takes to see it happen again."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Cpu, Precision
from surefoot.errors import FileError
from surefoot.files import Arrays, PathLike, reading_archive, save_archive
from surefoot.model.model import Model
from surefoot.simulation import calls
from surefoot.simulation.blame import blame
from surefoot.simulation.calls import STEPWISE, Call
from surefoot.simulation.engine import Engine
from surefoot.simulation.functions import Functions
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import MOTION, State
from surefoot.simulation.status import Status, announce

MOST_EXPLAINED = 8  # failures of one call
MOST_FILES = 100  # in a failure folder, so that a run that keeps failing cannot fill the disk
HISTORY = 200  # controls before a failure that are kept with it


class Replay(NamedTuple):
    """A failed world's run, up to its last sound state."""

    is_exact: bool  # whether it failed the same way, with the same bits
    time: NDArray[np.float64]
    series: Arrays  # q, v and outputs, without the worlds axis
    start_v: NDArray[Any]
    ctrl: NDArray[Any]  # as given, up to and with the one that failed
    ctrl_time: NDArray[np.float64]  # when each of those began


@dataclass(frozen=True, eq=False, repr=False)
class Failure:
    world: int
    time: float  # of its last sound state, in s
    status: Status
    subject: str  # the joint, body, actuator or parameter that is most to blame
    cause: str
    _engine: Engine
    _call: Call
    _given: Arrays  # of that world alone
    _last: Arrays  # the state that it was left with

    @property
    def model(self) -> Model:
        return self._engine.model

    @property
    def q(self) -> NDArray[Any]:
        """Of its last sound state, (nq,)."""
        return self._last["q"].copy()

    @property
    def params(self) -> Arrays:
        """That world's own values of the parameters that the call overrode."""
        own = {}
        for key, value in self._given.items():
            if (name := key.removeprefix("params.")) != key:
                is_shared = value.ndim == self._engine.default(name).ndim
                own[name] = np.array(value if is_shared or not value.ndim else value[0])
        return own

    def with_outputs(self, outputs: Iterable[str]) -> Failure:
        """The same failure, whose replay also holds these outputs."""
        names = tuple(sorted({*self._call.outputs, *outputs}))
        return replace(self, _call=replace(self._call, outputs=names))

    def __repr__(self) -> str:
        return f"world {self.world} at t = {self.time:.6g} s: {self.subject} {self.cause}"

    def replay(self) -> Replay:
        """Run that world alone, through the controls that led up to its failure."""
        engine, call = self._engine, replace(self._call, keeps_path=True)
        again = Rollout(engine, call, self._given, recording=False).run()
        is_exact = again["final.status"][0] == self.status and all(
            again[f"final.{name}"].tobytes() == last.tobytes() for name, last in self._last.items()
        )
        given = self._given
        if not engine.functions:  # then single steps give the same bits, and a finer picture
            given = given | {n: given[n].repeat(call.substeps, 0) for n in STEPWISE if n in given}
            call = replace(call, controls=call.controls * call.substeps, substeps=1)
        call = replace(
            call, outputs=tuple(sorted({*call.outputs, "actuator_force", "energy", "parts"}))
        )
        rollout = Rollout(engine, call, given, recording=False)
        results, sound = rollout.run(), int(rollout.controls_done[0])
        time = rollout.start.time + engine.dt * call.substeps * np.arange(1, sound + 1)
        series = {name: results[name][:sound, 0] for name in ("q", "v", *call.outputs)}
        ctrl, held = self._given["ctrl"], engine.dt * self._call.substeps
        began = rollout.start.time + held * np.arange(len(ctrl))
        return Replay(bool(is_exact), time, series, self._given["v"][0], ctrl, began)

    def save(self, path: PathLike) -> None:
        """Write a file for `Failure.load` and `surefoot replay`."""
        engine, (model, tables) = self._engine, self.model.pack()
        header = {
            name: getattr(self, name) for name in ("world", "time", "status", "subject", "cause")
        }
        header |= {"dt": engine.dt, "dtype": engine.precision.value, "tolerance": engine.tolerance}
        header |= {"substeps": self._call.substeps, "outputs": self._call.outputs}
        header |= {"model": model, "functions": engine.functions.pack()}
        groups = {
            "model": tables,
            "given": self._given,
            "last": self._last,
            "user": engine.user_params,
        }
        arrays = {f"{group}/{n}": a for group, each in groups.items() for n, a in each.items()}
        save_archive(path, "failure", header, arrays)

    @staticmethod
    def load(path: PathLike) -> Failure:
        with reading_archive(path, "failure") as (header, arrays):
            tables, given, last, user = (
                {n.removeprefix(group): a for n, a in arrays.items() if n.startswith(group)}
                for group in ("model/", "given/", "last/", "user/")
            )
            model, precision = Model.unpack(header["model"], tables), Precision(header["dtype"])
            traced = {precision: Functions.unpack(header["functions"], model, user)}
            dt, tolerance = float(header["dt"]), float(header["tolerance"])
            engine = Engine(model, dt, precision, Cpu(), 1, tolerance, "flag", None, traced, user)
            act = given.get("act", np.zeros((1, 0)))  # which a model before version 3 never has
            state = State(given["q"], given["v"], act, given["time"], given["status"], ())
            params = {n.removeprefix("params."): a for n, a in given.items() if "." in n}
            call, given = calls.check_call(
                engine,
                state,
                given["ctrl"],
                header["substeps"],
                params,
                given.get("forces"),
                header["outputs"],
                "final",
            )
            story = header["world"], header["time"], Status(header["status"]), header["subject"]
            return Failure(*story, header["cause"], engine, call, given, last)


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
            for world in np.flatnonzero(flags)[:MOST_EXPLAINED]
        )
        consequence = "They stay at their last sound state until they are reset." + _store(
            engine, failures
        )
        announce(flags, consequence, engine.on_failure, failures)
    return results | {"failures": failures}


def _store(engine: Engine, failures: tuple[Failure, ...]) -> str:
    """Save to the simulator's folder, if it has one. A full disk must not end a run."""
    if (folder := engine.failure_folder) is None:
        return ""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        room = MOST_FILES - len(list(folder.glob("world*.npz")))
        if room <= 0:
            return f" They were not saved, because {folder} holds {MOST_FILES} failures already."
        setting = f"{engine.model.digest} {engine.dt} {engine.dtype}".encode()
        for failure in failures[:room]:
            content = setting + b"".join(array.tobytes() for array in failure._given.values())
            failure.save(
                folder / f"world{failure.world}-{hashlib.sha256(content).hexdigest()[:8]}.npz"
            )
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
        own |= {name: reached[f"final.{name}"] for name in (*MOTION, "time")}
    own = {name: np.array(array) for name, array in own.items()}
    last = {name: results[f"final.{name}"][world].copy() for name in MOTION}
    subject, cause = blame(engine, flags, own, last)
    time, status = float(results["final.time"][world]), Status(int(rollout.status[world]))
    call = replace(call, worlds=1, controls=end - begin)
    return Failure(world, time, status, subject, cause, engine, call, own, last)
