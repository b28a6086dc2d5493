"""The processes that `torchrun` starts to share one training run. Without it there is one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch

# An optimiser would import this later, and its default arguments would then keep the process group
# alive. One of gloo's threads that outlives the interpreter aborts the process.
import torch.distributed.nn
from torch import Tensor, distributed

from surefoot.compiler import Cuda
from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation.bridges.torch_exchange import torch_device
from surefoot.simulation.devices import named_device

_TIMEOUT = timedelta(minutes=5)  # for a rank that has gone silent without closing its connection


class RankError(SurefootError):
    """Another process of a training run has died or cannot be reached."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    device: str = "cpu"
    is_joined: bool = False  # only under `torchrun`: a caller's own process group is not used

    @staticmethod
    @contextmanager
    def joined(device: str) -> Iterator[Ranks]:
        """Join `torchrun`'s process group, if any. There, "cuda" is the local rank's own GPU."""
        if "LOCAL_RANK" not in os.environ:
            yield Ranks(device=device)
            return
        gpu = _own_gpu(device) if isinstance(named_device(device), Cuda) else None
        is_own = not distributed.is_initialized()
        if is_own:
            try:
                backend = "nccl" if gpu else "gloo"
                distributed.init_process_group(backend, timeout=_TIMEOUT, device_id=gpu)
            except (RuntimeError, ValueError) as error:
                raise RankError(
                    f"LOCAL_RANK is set, as torchrun sets it, but the ranks could not meet: {error}"
                ) from None
        rank, count = distributed.get_rank(), distributed.get_world_size()
        yield Ranks(rank, count, str(gpu or "cpu"), is_joined=True)
        if is_own:
            distributed.destroy_process_group()

    @property
    def is_first(self) -> bool:
        """Only rank 0 reads and writes files, so the machines need not share a disk."""
        return self.rank == 0

    @property
    def on_this_machine(self) -> int:
        return int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    def share_of(self, worlds: int) -> range:
        if worlds % self.count:
            raise ArgumentError(f"{worlds} worlds cannot be shared evenly by {self.count} ranks")
        return range(self.rank * worlds // self.count, (self.rank + 1) * worlds // self.count)

    def average(self, values: Tensor) -> Tensor:
        if not self.is_joined:
            return values
        total = values.detach().clone()
        with _as_rank_error():
            distributed.all_reduce(total)
        return total / self.count

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        if self.is_joined:
            gradients = [each.grad for each in parameters if each.grad is not None]
            mean = self.average(torch.cat([gradient.flatten() for gradient in gradients]))
            parts = torch.split(mean, [gradient.numel() for gradient in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view_as(gradient))

    def gather(self, own: Any) -> list[Any]:
        """Every rank's object, in order."""
        if not self.is_joined:
            return [own]
        everyone = [None] * self.count
        with _as_rank_error():
            if self.device.startswith("cuda"):
                torch.cuda.set_device(self.device)  # where NCCL puts the pickles
            distributed.all_gather_object(everyone, own)
        return everyone


def _own_gpu(name: str) -> torch.device:
    if name == "cuda":
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    elif os.environ.get("LOCAL_WORLD_SIZE", "1") != "1":
        raise ArgumentError(f'ranks cannot share {name}; "cuda" gives each a GPU of its own')
    if ((gpu := torch_device(name)).index or 0) >= torch.cuda.device_count():
        raise ArgumentError(f"each rank needs a GPU of its own, and there is no {name}")
    return gpu


@contextmanager
def _as_rank_error() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise RankError(
            "another rank has died or cannot be reached. The last checkpoint is whole: run the "
            f"same command with --resume. ({str(error).splitlines()[0]})"
        ) from None
