"""One control on a GPU's tensors, as work that is only queued, so that a CUDA graph can hold it.

PyTorch gives all the memory, since only its allocator knows what a graph may keep.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surefoot.compiler import Resident, in_default_mode
from surefoot.compiler.host_memory import HOST
from surefoot.errors import ArgumentError
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.runtime.arguments import Arguments
from surefoot.runtime.launcher import BoundKernel
from surefoot.runtime.records import NO_RECORDING
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.bridges.torch_exchange import Exchange, require_dense
from surefoot.simulation.calls import (
    STEPWISE,
    Call,
    Stepwise,
    dtype_of,
    entry_of,
    params_of,
    series_shapes,
)
from surefoot.simulation.failures.deferred import DeferredFailures
from surefoot.simulation.housekeeping import StateCheck
from surefoot.simulation.kernels.control import ControlArguments, Recipe
from surefoot.simulation.kernels.forward import ForwardArguments, RolloutCounters, forward
from surefoot.simulation.kernels.screen import ScreenArguments, screen_kernel
from surefoot.simulation.rollout import time_after
from surefoot.simulation.state import CARRIED, FIELDS, MOTION, StateArrays


@in_default_mode
def queue_step(
    exchange: Exchange, call: Call, given: Mapping[str, AnyArray]
) -> dict[str, Any] | None:
    """What `Rollout.run` returns, with the "failures".

    Unless those are deferred, it waits once, and leaves a step that flags a world to the general
    path by returning None.
    """
    with exchange.queueing() as is_captured:
        if is_captured and exchange.engine.on_failure == "raise":
            raise ArgumentError(
                'a CUDA graph runs no Python, so it cannot keep to on_failure="raise"; use '
                '"defer", and read state.failures after a replay'
            )
        step = _Step(exchange, call, is_captured)
        inputs = {name: step.take(name, array) for name, array in given.items()}
        capacity = exchange.engine.contact_capacity
        series, final = step.run(inputs)
    failures: Any = ()
    if step.is_deferred:
        failures = DeferredFailures(exchange.engine, call, inputs, final, capacity)
    elif not torch.equal(final["status"], inputs["status"]):
        return None
    return series | {f"final.{name}": x for name, x in final.items()} | {"failures": failures}


class _Step:
    def __init__(self, exchange: Exchange, call: Call, is_captured: bool) -> None:
        self._exchange, self._engine, self._call = exchange, exchange.engine, call
        self._is_captured = is_captured
        self.is_deferred = is_captured or self._engine.on_failure == "defer"
        self._real = getattr(torch, self._engine.dtype.name)

    def take(self, name: str, array: AnyArray) -> Tensor:
        """An input as a tensor with a worlds axis. Deferred failures need it to be a copy."""
        dtype, worlds = dtype_of(self._engine, name), self._call.worlds
        if isinstance(array, Tensor):
            require_dense(name, array)
            own = getattr(torch, dtype.name)
            tensor = array.detach().to(own, copy=self.is_deferred).resolve_neg()
        else:
            tensor = self._from_host(name, HOST.put(array, dtype))
        if name in STEPWISE:
            return tensor.expand(1, worlds, *entry_of(self._engine, name))
        if name in FIELDS:
            return tensor
        return tensor.expand(worlds, *entry_of(self._engine, name))

    def run(self, inputs: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The path's arrays, and the fields of the last state."""
        engine, call, empty = self._engine, self._call, self._empty
        has_time = inputs["time"].abs() < LARGEST_PARAMETER
        start, params, flags = self._screen(inputs, has_time)
        status = inputs["status"] | flags[:, 0].to(torch.int32)
        time = torch.where(has_time, inputs["time"], 0.0)
        # PyTorch would divide by a plain number through its reciprocal, which rounds differently.
        dt = torch.full((), engine.dt, dtype=time.dtype, device=time.device)
        times = None
        if engine.functions:
            ends = [time_after(time, steps, dt, torch.round) for steps in (0, call.substeps)]
            times = self._rows(torch.stack(ends).to(self._real), 2)

        series = {name: empty(*shape) for name, shape in series_shapes(engine, call).items()}
        final = {name: empty(*inputs[name].shape) for name in CARRIED}
        counters = empty(call.worlds, len(RolloutCounters._fields))
        stepwise = Stepwise(**{n: self._rows(inputs[n], 2) for n in STEPWISE if n in inputs})
        args = ForwardArguments(
            substeps=call.substeps,
            counters=self._rows(counters),
            recording=NO_RECORDING,
            controls=ControlArguments(1, params, stepwise, times),
            is_set_up=False,
            status=self._rows(status.to(self._real)),
            start=start,
            final=StateArrays(*map(self._rows, final.values())),
            keeps_path=call.keeps_path,
            series=dict.fromkeys(MOTION) | {n: self._rows(x, 2) for n, x in series.items()},
        )
        recipe = Recipe.of(engine, call, inputs)
        self._queue(engine.kernel(frozenset(params), forward, recipe), args)

        counted = RolloutCounters(*counters.T)
        final["time"] = time_after(time, counted.steps, dt, torch.round)
        final["status"] = counted.status.to(torch.int32)
        if "parts" in series:
            series["parts"] = series["parts"].to(torch.int32)
        return series, final

    def _screen(
        self, inputs: dict[str, Tensor], has_time: Tensor
    ) -> tuple[StateArrays, dict[str, Resident], Tensor]:
        """A harmless state and parameters, and each world's new flags."""
        state = StateArrays(*[self._rows(inputs[name]) for name in CARRIED])
        given = {name: self._rows(value) for name, value in params_of(inputs).items()}
        start = StateArrays(*[self._rows(self._empty(*each.shape)) for each in state])
        params = {name: self._rows(self._empty(*each.shape)) for name, each in given.items()}
        flags = self._empty(self._call.worlds, 1)
        check = StateCheck(state, self._rows(flags))
        args = ScreenArguments(check, self._rows(has_time.to(self._real)), given, start, params)
        self._queue(screen_kernel(self._engine, given), args)
        return start, params, flags

    def _from_host(self, name: str, array: AnyArray) -> Tensor:
        """One number, or the default control, is filled in on the GPU, which a graph can hold."""
        dtype, place = getattr(torch, array.dtype.name), self._exchange.place
        if array.ndim == 0:
            return torch.full((), array.item(), dtype=dtype, device=place)
        if name == "ctrl" and array.ndim == 2 and not any(array.tobytes()):
            return torch.zeros(array.shape, dtype=dtype, device=place)
        if self._is_captured:
            raise ArgumentError(
                f"{'state.' * (name in FIELDS)}{name} is on the host, and a CUDA graph cannot copy "
                f"from there; make it a tensor on {place}, as a step there does with a whole state"
            )
        return torch.from_numpy(np.array(array)).to(place)

    def _queue(self, kernel: BoundKernel[Any], args: Arguments) -> None:
        def allocate(size: int) -> Resident:
            return self._exchange.borrow(self._empty(size // self._engine.dtype.itemsize))

        kernel.queue(self._call.worlds, args, allocate, is_awaited=not self.is_deferred)

    def _empty(self, *shape: int) -> Tensor:
        return self._exchange.empty(shape, self._engine.dtype)

    def _rows(self, tensor: Tensor, leading: int = 1) -> Resident:
        """For a kernel: all axes after the `leading` ones are its columns."""
        shape = *tensor.shape[:leading], math.prod(tensor.shape[leading:])
        return self._exchange.borrow(tensor.reshape(shape))
