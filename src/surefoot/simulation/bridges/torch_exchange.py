"""Hand arrays between PyTorch and a simulator's device, where they are and on PyTorch's stream."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from surefoot.compiler import Cuda, Resident, on_stream
from surefoot.errors import ArgumentError, DeviceError, DeviceMemoryError
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray
from surefoot.simulation.calls import ON_HOST
from surefoot.simulation.engine import Engine
from surefoot.tensors import require_eager


def torch_device(name: str) -> torch.device:
    if name != "cpu" and not torch.cuda.is_available():
        raise DeviceError(
            f"PyTorch {torch.__version__} cannot use {name}: it needs a build for CUDA, and a GPU "
            "whose driver suits that build"
        )
    return torch.device(name)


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
            require_eager(name, other)
        common_device(tensors)
        if isinstance(device, Cuda) and not tensor.is_meta and device.holds(tensor):
            return Exchange(engine, tensor.device, device)
        if tensor.device.type != "cpu":
            own = device if isinstance(device, Cuda) else "the CPU"
            raise ArgumentError(f"{first} is on {tensor.device}, but the simulator is on {own}")
        return Exchange(engine, tensor.device, None)

    @contextmanager
    def queueing(self) -> Iterator[bool]:
        """Work goes on PyTorch's current stream. It yields whether a CUDA graph captures that."""
        is_cuda = self.place.type == "cuda"
        with on_stream(torch.cuda.current_stream(self.place).cuda_stream if is_cuda else 0):
            yield bool(self.gpu and self.gpu.driver.is_capturing)

    @contextmanager
    def on_stream(self) -> Iterator[None]:
        """`queueing`, and then a wait, so that the arrays that were read may be freed anywhere."""
        with self.queueing() as is_captured:
            if is_captured:
                raise ArgumentError(
                    "this call waits for the GPU, so a CUDA graph cannot capture it; only "
                    "Simulator.step and measure can be captured, with tensors that need no gradient"
                )
            yield
            if self.gpu:
                self.gpu.driver.wait()

    def take(self, name: str, array: AnyArray) -> Resident:
        if self.gpu is None or name in ON_HOST or not isinstance(array, torch.Tensor):
            return arrays.to_numpy(name, array)
        require_dense(name, array)
        dense = arrays.retype(array.detach(), self.engine.dtype).resolve_neg().contiguous()
        return self.borrow(dense)

    def give(self, array: Resident) -> torch.Tensor:
        """As a tensor. On a GPU it is a copy, so that PyTorch's allocator owns the memory."""
        if isinstance(array, np.ndarray):
            return torch.from_numpy(array).to(self.place)
        tensor = self.empty(array.shape, array.dtype)
        self.engine.device.memory.write(self.borrow(tensor), array)
        return tensor

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> torch.Tensor:
        try:
            return torch.empty(shape, dtype=getattr(torch, dtype.name), device=self.place)
        except torch.OutOfMemoryError:
            size = f"{math.prod(shape) * dtype.itemsize / 2**20:,.0f} MiB"
            raise DeviceMemoryError(
                f"{self.place} is out of memory for an array of {size}"
            ) from None

    def borrow(self, tensor: torch.Tensor) -> Resident:
        assert self.gpu
        # PyTorch lends a tensor only from its current GPU.
        with torch.cuda.device(tensor.get_device()):
            return self.gpu.borrow(tensor)


def common_device(tensors: Mapping[str, torch.Tensor]) -> torch.device:
    first, tensor = next(iter(tensors.items()))
    for name, other in tensors.items():
        if other.device != tensor.device:
            raise ArgumentError(f"{first} is on {tensor.device}, but {name} on {other.device}")
    return tensor.device


def require_dense(name: str, tensor: torch.Tensor) -> None:
    require_eager(name, tensor)
    if tensor.is_complex() or tensor.dtype == torch.bool or tensor.layout != torch.strided:
        raise ArgumentError(f"{name} must be dense and real, not {tensor.layout} {tensor.dtype}")
