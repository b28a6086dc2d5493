"""Tensors that stand for Python objects, since autograd and compiled graphs hold only tensors."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from surefoot.simulation.failures.failure import Failure
from surefoot.simulation.failures.lazy import LazyFailures


class _Memory(np.ndarray[Any, Any]):
    held: object


_numbers = itertools.count(1)
_in_use: WeakValueDictionary[float, _Memory] = WeakValueDictionary()


def issue(held: object) -> Tensor:
    """A ticket, whose memory keeps `held` alive.

    An attribute of the tensor would not do: PyTorch may hand back another view.
    """
    memory = _Memory(1)
    memory[0], memory.held = next(_numbers), held
    _in_use[memory.item()] = memory
    return torch.from_numpy(memory)


def blank() -> Tensor:
    """A ticket for nothing."""
    return torch.zeros(1, dtype=torch.float64, device="cpu")


def redeem(ticket: Tensor) -> Any:
    """None for a blank ticket, and for a copy of one that has been freed."""
    memory = _in_use.get(ticket.item())
    return None if memory is None else memory.held


class CompiledFailures(LazyFailures):
    """The failures of a call in a compiled graph, which are not known when it is traced."""

    def __init__(self, ticket: Tensor, status: Tensor | None = None) -> None:
        self.ticket, self._status = ticket, status

    def with_status(self, status: Tensor) -> CompiledFailures:
        return CompiledFailures(self.ticket, status)

    def __iter__(self) -> Iterator[Failure]:
        found = redeem(self.ticket) or ()
        return (each for each in found if self._status is None or self._status[each.world])

    def __len__(self) -> int:
        return sum(1 for _ in self)
