"""The processes that `torchrun` starts to share one training run. Without it there is one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from surefoot.errors import ArgumentError, SurefootError

_PATIENCE = timedelta(minutes=5)  # for a rank that has gone silent without closing its connection


class RankError(SurefootError):
    """Another process of a training run has died or cannot be reached."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    device: str = "cpu"

    @staticmethod
    @contextmanager
    def joined(device: str) -> Iterator[Ranks]:
        """Under `torchrun`, "cuda" is each process's own GPU of its machine."""
        if "LOCAL_RANK" not in os.environ:
            yield Ranks(device=device)
            return
        if device == "cuda":
            device = f"cuda:{os.environ['LOCAL_RANK']}"
        gpu = torch.device(device) if device.startswith("cuda") else None
        if gpu and (gpu.index or 0) >= torch.cuda.device_count():
            raise ArgumentError(f"each process needs a GPU of its own, and there is no {device}")
        is_own = not distributed.is_initialized()
        if is_own:
            with _reporting():
                backend = "nccl" if gpu else "gloo"
                distributed.init_process_group(backend, timeout=_PATIENCE, device_id=gpu)
        yield Ranks(distributed.get_rank(), distributed.get_world_size(), device)
        if is_own:
            distributed.destroy_process_group()

    @property
    def is_first(self) -> bool:
        """Only the first reads and writes files, so the machines need not share a disk."""
        return self.rank == 0

    @property
    def on_this_machine(self) -> int:
        return int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    def share_of(self, worlds: int) -> range:
        if worlds % self.count:
            raise ArgumentError(f"{worlds} worlds cannot be shared evenly by {self.count} ranks")
        return range(self.rank * worlds // self.count, (self.rank + 1) * worlds // self.count)

    def average(self, values: Tensor) -> Tensor:
        if not distributed.is_initialized():
            return values
        total = values.detach().clone()
        with _reporting():
            distributed.all_reduce(total)
        return total / self.count

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        if distributed.is_initialized():
            gradients = [each.grad for each in parameters if each.grad is not None]
            mean = self.average(torch.cat([gradient.flatten() for gradient in gradients]))
            parts = torch.split(mean, [gradient.numel() for gradient in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view_as(gradient))

    def gather(self, own: Any) -> list[Any]:
        """Every rank's object, in order."""
        if not distributed.is_initialized():
            return [own]
        everyone = [None] * self.count
        with _reporting():
            if self.device.startswith("cuda"):
                torch.cuda.set_device(self.device)  # where NCCL puts the pickles
            distributed.all_gather_object(everyone, own)
        return everyone


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RankError(
            "another rank has died or cannot be reached. The last checkpoint is whole: run the "
            f"same command with --resume. ({str(error).splitlines()[0]})"
        ) from None
