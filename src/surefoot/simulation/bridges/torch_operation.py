"""`Operation`: a call without its tensors' values, and how `vmap` merges calls into one."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import TypeAlias
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from surefoot import checks
from surefoot.errors import SurefootError
from surefoot.simulation.bridges.torch_calls import Work, differentiable_results
from surefoot.simulation.calls import STEPWISE, Call, dtype_of, entry_of, series_shapes
from surefoot.simulation.engine import Engine
from surefoot.simulation.state import FIELDS

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

_known: WeakValueDictionary[Hashable, Operation] = WeakValueDictionary()  # by value, and by key
_numbers, _lock = itertools.count(), threading.Lock()


class Operation:
    """Operators refer to it by its `key`. `of` returns one object for equal arguments.

    Attributes:
        inputs: The shape of each, in the order of the operators' arguments.
        varied: The inputs that may need a derivative. If there are any, the call is recorded.
        results: The shape of each, likewise in order.
        differentiable: The results that have a derivative.
    """

    def __init__(
        self, engine: Engine, work: Work, inputs: Shapes, varied: list[str], budget: int | None
    ) -> None:
        self.engine, self.work, self.budget = engine, work, budget
        self.inputs, self.varied, self.worlds = inputs, varied, inputs["q"][0]
        if isinstance(work, Call):
            self._series = series_shapes(engine, work)
            self.results = self._series | {f"final.{name}": inputs[name] for name in FIELDS}
        else:
            self._series = {}
            self.results = {name: (self.worlds, *entry) for name, entry in work.results.items()}
        self.differentiable = differentiable_results(self.results, varied)
        # PyTorch caches compiled code by a graph's text, so that must fix every result's shape.
        self.key = f"{next(_numbers)}: {engine.dtype} {self.results} by {varied}"

    @staticmethod
    def of(
        engine: Engine, work: Work, inputs: Shapes, varied: list[str], budget: int | None
    ) -> Operation:
        value = engine, work, tuple(inputs.items()), tuple(varied), budget
        with _lock:
            if (found := _known.get(value)) is None:
                found = Operation(engine, work, inputs, varied, budget)
                _known[value] = _known[found.key] = found
        return found

    @staticmethod
    def named(key: str) -> Operation:
        if (found := _known.get(key)) is None:
            raise SurefootError("this graph's simulator is in another process; compile it here")
        return found

    def dtype_of(self, name: str) -> torch.dtype:
        """Of a result, or of the gradient by an input."""
        dtype: torch.dtype = getattr(torch, dtype_of(self.engine, name).name)
        return dtype

    def folded(self, count: int, batched: Collection[str]) -> Operation:
        """`count` such calls as one, whose worlds are those of each in turn.

        An input stays shared only if the calls share it, and none needs a derivative by it.
        """
        worlds = checks.whole("the size of torch.vmap's batch", count, 1) * self.worlds
        inputs = dict(self.inputs)
        for name, shape in self.inputs.items():
            if name in batched or name in self.varied or shape == self._whole(name, self.worlds):
                inputs[name] = self._whole(name, worlds)
        size = count * sum(map(math.prod, self.results.values())) * self.engine.dtype.itemsize
        self.engine.require_memory(f"torch.vmap of {count:,} calls, with {worlds:,} worlds,", size)
        work = replace(self.work, worlds=worlds) if isinstance(self.work, Call) else self.work
        return Operation.of(self.engine, work, inputs, self.varied, self.budget)

    def input_axis(self, name: str) -> int:
        """Where its worlds are, or would be if it were not shared."""
        return int(isinstance(self.work, Call) and name in STEPWISE)

    def result_axis(self, name: str) -> int:
        return int(name in self._series)

    def spread(self, name: str, batch: Tensor) -> Tensor:
        """A batch of an input or of its tangent, with every world's own row."""
        whole, own, axis = self._whole(name, self.worlds), self.inputs[name], self.input_axis(name)
        ones = [1] * (len(whole) - len(own))
        return batch.reshape(len(batch), *own[:axis], *ones, *own[axis:]).expand(-1, *whole)

    def gather(self, name: str, batch: Tensor) -> Tensor:
        """The transpose of `spread`. It adds in the order of a call that is not batched."""
        if (own := self.inputs[name]) != self._whole(name, self.worlds):
            batch = _sum(batch.movedim(1 + self.input_axis(name), 0))
        return batch if own else _sum(batch.reshape(len(batch), batch[0].numel()).T)

    def _whole(self, name: str, worlds: int) -> tuple[int, ...]:
        """The shape of an input if it is not shared."""
        own = self.inputs[name]
        may_be_shared = name in STEPWISE or name.startswith("params.")
        entry = entry_of(self.engine, name) if may_be_shared else own[1:]
        return (*own[: self.input_axis(name)], worlds, *entry)


def _sum(terms: Tensor) -> Tensor:
    """Over the first axis, in the fixed tree of `sum_over_worlds`."""
    while (count := len(terms)) > 1:
        terms = torch.cat([terms[0:-1:2] + terms[1::2], terms[count - count % 2 :]])
    return terms.sum(0)
