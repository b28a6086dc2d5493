"""Hand arrays between PyTorch and a simulator's device, where they are and on PyTorch's stream."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch

from surefoot.compiler import Cuda, Resident, on_stream
from surefoot.errors import ArgumentError
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.engine import Engine


@dataclass(frozen=True)
class Exchange:
    engine: Engine
    place: torch.device  # of the caller's tensors
    gpu: Cuda | None  # the simulator's device, if that is where they are

    @staticmethod
    def between(engine: Engine, tensors: Mapping[str, torch.Tensor]) -> Exchange:
        """Tensors on the CPU suit any simulator. Others must be on the simulator's own GPU."""
        (first, tensor), device = next(iter(tensors.items())), engine.device
        for name, other in tensors.items():
            if other.device != tensor.device:
                raise ArgumentError(f"{first} is on {tensor.device}, but {name} on {other.device}")
        if isinstance(device, Cuda) and not tensor.is_meta and device.holds(tensor):
            return Exchange(engine, tensor.device, device)
        if tensor.device.type != "cpu":
            own = device if isinstance(device, Cuda) else "the CPU"
            raise ArgumentError(f"{first} is on {tensor.device}, but the simulator is on {own}")
        return Exchange(engine, tensor.device, None)

    @property
    def is_on_gpu(self) -> bool:
        return self.gpu is not None

    def on_stream(self) -> AbstractContextManager[None]:
        is_cuda = self.place.type == "cuda"
        return on_stream(torch.cuda.current_stream(self.place).cuda_stream if is_cuda else 0)

    def take(self, name: str, array: AnyArray) -> Resident:
        if self.gpu is None or not isinstance(array, torch.Tensor):
            return arrays.to_numpy(name, array)
        if array.is_complex() or array.dtype == torch.bool:
            raise ArgumentError(f"{name} must hold real numbers, not {array.dtype}")
        return self._borrow(arrays.retype(array.detach(), self.engine.dtype).contiguous())

    def give(self, array: Resident) -> torch.Tensor:
        """On a GPU the tensor is PyTorch's own, so its allocator knows when it may be reused."""
        if isinstance(array, np.ndarray):
            return torch.from_numpy(array).to(self.place)
        tensor = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device=self.place)
        self.engine.device.memory.write(self._borrow(tensor), array)
        return tensor

    def _borrow(self, tensor: torch.Tensor) -> Resident:
        assert self.gpu
        # PyTorch lends a tensor only from its current GPU.
        with torch.cuda.device(tensor.get_device()):
            return self.gpu.borrow(tensor)
