"""A step or a rollout as a function for JAX."""

import math
from dataclasses import dataclass, replace
from typing import Any

from surefoot.model.parameters import PARAMETERS
from surefoot.runtime.records import NO_RECORDING, Recording
from surefoot.simulation.adjoint import largest_gradient, pull_back
from surefoot.simulation.bridges.jax_function import NO_RECORDS, Arrays, NativeFunction
from surefoot.simulation.bridges.jax_planner import Planner, TapeFormat, constant, state_of
from surefoot.simulation.calls import STEPWISE, Call, Stepwise, params_of
from surefoot.simulation.failures.reporting import run_and_report
from surefoot.simulation.forward_mode import push_forward
from surefoot.simulation.housekeeping import copy_unmarked
from surefoot.simulation.kernels.backward import BackwardArguments, backward
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import ForwardArguments, RolloutCounters, forward
from surefoot.simulation.rollout import DEFAULT_BUDGET, Rollout
from surefoot.simulation.state import MOTION, StateArrays

_COUNTERS = len(RolloutCounters._fields)
_MAX_RECORDS = 2**24  # a tape counts them in reals

# Formulas for `Planner.compute`. The first is `rollout.time_after`.
_TIME_AFTER = """
  %controlled = fmul double %step, %substeps
  %steps = fadd double %controlled, %counted
  %ratio = fdiv double %time, %dt
  %before = call double @llvm.rint.f64(double %ratio)
  %total = fadd double %before, %steps
  %whole = fmul double %total, %dt
  %rounded = fmul double %before, %dt
  %rest = fsub double %time, %rounded
  %result = fadd double %whole, %rest"""
_TIME_GRADIENT = """
  %is_healthy = fcmp oeq double %status, 0.0
  %passed = select i1 %is_healthy, double %seed, double 0.0
  %result = fadd double %passed, %found"""


@dataclass(frozen=True, repr=False)
class RolloutFunction(NativeFunction):
    """Its plans give up on bad values, a new flag, and contacts or records that find no room."""

    call: Call  # its `worlds` is ignored, since the arrays say how many there are
    budget: int | None

    def evaluate(self, given: Arrays) -> Arrays:
        return run_and_report(self._rollout(given, recording=False), given)

    def pull_back(self, given: Arrays, seeds: Arrays) -> Arrays:
        return pull_back(self._recorded(given), seeds)

    def push_forward(self, given: Arrays, tangents: Arrays) -> Arrays:
        return push_forward(self._recorded(given), tangents)

    def _rollout(self, given: Arrays, *, recording: bool) -> Rollout:
        call = replace(self.call, worlds=given["status"].shape[0])
        return Rollout(self.engine, call, given, recording=recording, on_device=bool(self.gpu))

    def _recorded(self, given: Arrays) -> Rollout:
        (rollout := self._rollout(given, recording=True)).run(self.budget)
        return rollout

    def steps(self) -> int:
        return self.call.controls * self.call.substeps

    def tape_width(self, worlds: int) -> int:
        form, engine = self._tape_format, self.engine
        allowed = DEFAULT_BUDGET if self.budget is None else self.budget
        # One block's records are in working memory too, before they are copied to the tape.
        block = form.capacity * engine.record_bytes(1, self._overridden)
        size = worlds * form.width * engine.dtype.itemsize + block
        if size > allowed or form.second_capacity > _MAX_RECORDS:
            return NO_RECORDS
        engine.require_memory(f"the tape of {self.name} within its memory_budget", size)
        return form.width

    def plan(self, planner: Planner, given: Arrays, results: Arrays, tape: Any) -> None:
        form, engine = self._tape_format, self.engine
        planner.screen(given)
        status = planner.convert(given["status"], planner.rows(1))
        counters = tape.columns(1, _COUNTERS) if tape else planner.rows(_COUNTERS)
        recording = planner.recording(form, form.capacity) if tape else NO_RECORDING
        reals = {
            name: array if array.dtype == engine.dtype else planner.rows(1, *array.shape[:-2])
            for name, array in results.items()
        }
        controls = self._controls(planner, given)
        self._forward(planner, given, controls, status, counters, recording, reals)

        counted = _by_counter(counters)
        planner.require_equal(counted.status, status)
        planner.convert(status, results["final.status"])
        self._time_after(planner, given, results["final.time"], counted.steps)
        for name in self.call.outputs:
            if reals[name] is not results[name]:
                planner.convert(reals[name], results[name])
        if tape:
            planner.save(form, recording, tape)

    def plan_pull_back(
        self, planner: Planner, given: Arrays, tape: Any, seeds: Arrays, gradients: Arrays
    ) -> None:
        """The launches of `adjoint.pull_back`, for one stretch."""
        engine, call, zeros = self.engine, self.call, self.engine.zeros()
        counters, controls = tape.columns(1, _COUNTERS), self._controls(planner, given)
        status = _by_counter(counters).status

        def record(recording: Recording) -> None:
            unused = {
                each.name: planner.rows(math.prod(each.entry)).repeated(0, call.controls)
                for each in self.results
                if each.name in call.outputs or not each.steps
            }
            again = planner.rows(_COUNTERS)
            self._forward(planner, given, controls, status, again, recording, unused, optional=True)

        recording = planner.restore(self._tape_format, tape, record)
        for name in MOTION:
            target = gradients[name]
            seed = seeds.get(f"final.{name}", engine.zeros(*target.shape))
            planner.apply(copy_unmarked, seed, status, target)
        found = {name: array for name, array in gradients.items() if name != "time"}
        if engine.functions:
            found["time"] = planner.convert(constant(0), planner.rows(1))
        stepwise = {
            name: found.get(name) or planner.rows(given[name].shape[-1], call.controls)
            for name in STEPWISE
            if name in given
        }
        marks = planner.rows(1)
        args = BackwardArguments(
            substeps=call.substeps,
            counters=counters,
            recording=recording,
            controls=controls,
            is_first=True,
            is_last=True,
            has_path_seeds=any(name in seeds for name in MOTION),
            seeds={name: seeds.get(name, zeros) for name in (*MOTION, *call.outputs)},
            grad_state=StateArrays(**{name: found[name] for name in MOTION}),
            grad_time=found.get("time"),
            grad_inputs=Stepwise(**stepwise),
            grad_params=dict.fromkeys([*PARAMETERS, *engine.user_params]) | params_of(found),
            carried=None,
            unsolved=marks,
        )
        overridden = self._overridden
        planner.launch(engine.kernel(overridden, backward, self._recipe, bool(overridden)), args)

        planner.require_within(largest_gradient(engine.dtype), *found.values())
        planner.require_equal(marks)
        seed, inner = seeds.get("final.time", constant(0)), found.get("time", constant(-0.0))
        planner.compute(_TIME_GRADIENT, gradients["time"], status=status, seed=seed, found=inner)

    @property
    def _overridden(self) -> frozenset[str]:
        return frozenset(params_of({each.name: each for each in self.inputs}))

    @property
    def _recipe(self) -> Recipe:
        return Recipe.of(self.engine, self.call, [each.name for each in self.inputs])

    @property
    def _tape_format(self) -> TapeFormat:
        call = self.call
        return TapeFormat.of(self.engine, self._overridden, _COUNTERS, call.controls, call.substeps)

    def _controls(self, planner: Planner, given: Arrays) -> ControlArguments:
        count, times = self.call.controls, None
        if self.engine.functions:
            times = self._time_after(planner, given, planner.rows(1, count + 1), constant(0))
        inputs = Stepwise(**{name: given[name] for name in STEPWISE if name in given})
        return ControlArguments(count, params_of(given), inputs, times)

    def _time_after(self, planner: Planner, given: Arrays, result: Any, counted: Any) -> Any:
        """Row t of the result is the time after t controls and the `counted` steps."""
        fixed = {"substeps": constant(self.call.substeps), "dt": constant(self.engine.dt)}
        return planner.compute(_TIME_AFTER, result, time=given["time"], counted=counted, **fixed)

    def _forward(
        self,
        planner: Planner,
        given: Arrays,
        controls: ControlArguments,
        status: Any,
        counters: Any,
        recording: Recording,
        results: Arrays,
        *,
        optional: bool = False,
    ) -> None:
        args = ForwardArguments(
            substeps=self.call.substeps,
            counters=counters,
            recording=recording,
            controls=controls,
            is_set_up=False,
            status=status,
            start=state_of(given),
            final=state_of(results, "final."),
            keeps_path=MOTION[0] in results,
            series=dict.fromkeys(MOTION) | results,
        )
        kernel = self.engine.kernel(self._overridden, forward, self._recipe)
        planner.launch(kernel, args, optional=optional)


def _by_counter(counters: Any) -> RolloutCounters:
    return RolloutCounters(*[counters.columns(k, 1) for k in range(_COUNTERS)])
