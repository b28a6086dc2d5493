"""`Failure`: why a world was flagged, with all that it takes to see it happen again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Precision
from surefoot.errors import SurefootError
from surefoot.files import Arrays, Header, PathLike, reading_archive, save_archive
from surefoot.model.model import Model
from surefoot.runtime.status import Status
from surefoot.simulation import calls
from surefoot.simulation.calls import STEPWISE, Call, Stepwise
from surefoot.simulation.engine import SMOOTHING, Engine
from surefoot.simulation.failures.diagnose import diagnose
from surefoot.simulation.functions import Functions
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import CARRIED, FIELDS, at_rest

HISTORY = 200  # controls before a failure that are kept with it


class Replay(NamedTuple):
    """A failed world's run, taken again up to its last healthy state.

    Attributes:
        outcome: Whether it fails with the "same" bits, in a "different" way, or is "gone".
        failure: As it happened this time, if it did.
        verdict: Both, in words.
        time: (n,), in s: of each row of `series`.
        series: q, v, held and outputs by name, each (n, ...).
        start_v: (nv,): the velocities at the start, in m/s and rad/s.
        ctrl: (controls, nu): as given, up to and with the one that failed.
        ctrl_time: (controls,): when each of those began, in s.
    """

    outcome: Literal["same", "different", "gone"]
    failure: Failure | None
    verdict: str
    time: NDArray[np.float64]
    series: Arrays
    start_v: NDArray[Any]
    ctrl: NDArray[Any]
    ctrl_time: NDArray[np.float64]

    @property
    def is_exact(self) -> bool:
        """Whether it failed again with the same flag, time and bits."""
        return self.outcome == "same"


@dataclass(frozen=True, eq=False, repr=False)
class Failure:
    """Why a world was flagged, with all that it takes to see that happen again.

    Attributes:
        world: Its number in the batch.
        time: Of its last healthy state, in s.
        status: Its flags.
        subject: The joint, body, actuator or parameter that most likely caused the failure.
        cause: What was wrong with the subject.
    """

    world: int
    time: float
    status: Status
    subject: str
    cause: str
    _engine: Engine
    _call: Call
    _given: Arrays  # of that world alone
    _last: Arrays  # the state that it was left with

    @property
    def model(self) -> Model:
        """The model that was simulated."""
        return self._engine.model

    @property
    def q(self) -> NDArray[Any]:
        """The positions of its last healthy state, (nq,), in m and rad."""
        return self._last["q"].copy()

    @property
    def params(self) -> Arrays:
        """That world's own values of the parameters that the call overrode."""
        return {
            name: np.array(value[0] if value.ndim > self._engine.default(name).ndim else value)
            for name, value in calls.params_of(self._given).items()
        }

    @property
    def has_inputs(self) -> bool:
        """Whether it can be replayed. A step that does not wait keeps no earlier step's inputs."""
        return bool(self._given["status"][0] != self.status)

    def with_outputs(self, outputs: Iterable[str]) -> Failure:
        """Ask for more outputs in the replay.

        Args:
            outputs: Their names, as for `Simulator.rollout`.

        Returns:
            The same failure, whose replay also holds those outputs.
        """
        names = tuple(sorted({*self._call.outputs, *outputs}))
        return replace(self, _call=replace(self._call, outputs=names))

    def __repr__(self) -> str:
        return f"world {self.world} at t = {self.time:.6g} s: {self.subject} {self.cause}"

    def replay(self) -> Replay:
        """Run that world alone, through the controls that led up to its failure.

        Returns:
            Whether it failed again, and its path up to then.
        """
        if not self.has_inputs:
            raise SurefootError(
                f"world {self.world} failed in an earlier step, whose inputs were not kept; read "
                'state.failures after each step, or use on_failure="flag" outside a CUDA graph'
            )
        again = self._again()
        shown = again or self
        engine, call, given = self._engine, replace(shown._call, keeps_path=True), shown._given
        # Make each substep a control of its own, which shows more and gives the same bits. That
        # does not hold for users' functions or mocap bodies, which act once for each control.
        if not (engine.functions or "mocap" in given):
            given = given | {n: given[n].repeat(call.substeps, 0) for n in STEPWISE if n in given}
            call = replace(call, controls=call.controls * call.substeps, substeps=1)
        outputs = {*call.outputs, "actuator_force", "energy", "parts"}
        call = replace(call, outputs=tuple(sorted(outputs)))
        rollout = Rollout(engine, call, given, recording=False)
        results, done = rollout.run(), int(rollout.controls_done[0])
        time = rollout.start.time + engine.dt * call.substeps * np.arange(1, done + 1)
        series = {name: results[name][:done, 0] for name in ("q", "v", "held", *call.outputs)}
        ctrl, held = shown._given["ctrl"], engine.dt * self._call.substeps
        began = rollout.start.time + held * np.arange(len(ctrl))
        outcome, verdict = self._judge(again)
        return Replay(outcome, again, verdict, time, series, given["v"][0], ctrl, began)

    def _again(self) -> Failure | None:
        """Run its inputs again. Returns None if no flag results, and itself for the same bits."""
        rollout = Rollout(self._engine, self._call, self._given, recording=False)
        results = rollout.run()
        if not (flags := Status(int(rollout.status[0])) & ~Status(int(self._given["status"][0]))):
            return None
        again = explain(rollout, self._given, results, 0, flags)
        has_same_bits = all(again._last[n].tobytes() == x.tobytes() for n, x in self._last.items())
        is_same_step = abs(again.time - self.time) < self._engine.dt / 2
        if has_same_bits and is_same_step and again.status == self.status:
            return self
        return replace(again, world=self.world)

    def _judge(self, again: Failure | None) -> tuple[Literal["same", "different", "gone"], str]:
        if again is None:
            saved = f"all {self._call.controls} saved control(s)"
            return "gone", f"It no longer fails: world {self.world} stays healthy through {saved}."
        summary = f"{again.status.name}: {again}"
        if again is self:
            return "same", f"It fails the same way, bit for bit. {summary}"
        if (again.status, str(again)) == (self.status, str(self)):
            return "different", f"It fails for the same reason, but with other bits. {summary}"
        return "different", f"It fails, but differently. {summary}"

    def save(self, path: PathLike, *, meshes: bool = True) -> None:
        """Write a file for `Failure.load` and `surefoot replay`.

        Args:
            path: The file to write.
            meshes: Whether to store the visual meshes. If not, it holds only their paths, and is
                small.
        """
        (header, arrays), (model, tables) = self._pack(), self.model.pack(meshes=meshes)
        arrays |= {f"model/{name}": table for name, table in tables.items()}
        save_archive(path, "failure", header | {"model": model}, arrays)

    @property
    def digest(self) -> str:
        """A SHA-256 hash of its model, settings and inputs, by which a failure folder names it."""
        header, arrays = self._pack()
        shapes = {name: array.shape for name, array in arrays.items()}
        text = json.dumps([self.model.digest, header, shapes]).encode()
        return hashlib.sha256(text + b"".join(x.tobytes() for x in arrays.values())).hexdigest()

    def _pack(self) -> tuple[Header, Arrays]:
        """The header and the arrays of its file, without the model."""
        engine = self._engine
        header = {
            name: getattr(self, name) for name in ("world", "time", "status", "subject", "cause")
        }
        header |= {"dt": engine.dt, "dtype": engine.precision.value, "tolerance": engine.tolerance}
        header |= {"substeps": self._call.substeps, "outputs": self._call.outputs}
        header["is_instant"] = self._call.is_instant
        header |= {"smoothing": engine.smoothing, "functions": engine.functions.pack()}
        groups = {"given": self._given, "last": self._last, "user": engine.user_params}
        arrays = {f"{group}/{n}": a for group, each in groups.items() for n, a in each.items()}
        return header, arrays

    @staticmethod
    def load(path: PathLike) -> Failure:
        """Read a failure that `save` or a simulator's `failure_folder` wrote.

        Args:
            path: The file to read.

        Returns:
            The failure, which replays on the CPU.
        """
        with reading_archive(path, "failure") as (header, arrays):
            tables, given, last, user = (
                {n.removeprefix(group): a for n, a in arrays.items() if n.startswith(group)}
                for group in ("model/", "given/", "last/", "user/")
            )
            model, precision = Model.unpack(header["model"], tables), Precision(header["dtype"])
            traced = {precision: Functions.unpack(header["functions"], model, user)}
            dt, tolerance = float(header["dt"]), float(header["tolerance"])
            smoothing = {n: header["smoothing"][n] for n in SMOOTHING if "smoothing" in header}
            engine = Engine(
                model, dt, precision, tolerance, traced=traced, user_params=user, **smoothing
            )
            # Version 1 has no smoothing or q_remainder, and a model before version 3 has no act.
            given = {"act": np.zeros((1, 0)), "q_remainder": np.zeros_like(given["q"])} | given
            start = at_rest(model, given["q"])  # which has the `held` that version 1 lacks too
            fields: dict[str, Any] = {name: given[name] for name in FIELDS if name in given}
            state = replace(start, **fields)
            inputs = Stepwise(*map(given.get, STEPWISE)), header["substeps"], calls.params_of(given)
            is_instant = bool(header.get("is_instant"))
            call, given = calls.check_call(
                engine, state, *inputs, header["outputs"], "final", is_instant=is_instant
            )
            event = header["world"], header["time"], Status(header["status"])
            return Failure(*event, header["subject"], header["cause"], engine, call, given, last)


def explain(
    rollout: Rollout, given: Mapping[str, Any], results: Arrays, world: int, flags: Status
) -> Failure:
    """The failure of one world of a finished rollout, which gave it the new `flags`."""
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
