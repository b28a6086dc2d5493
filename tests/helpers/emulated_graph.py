"""A CUDA graph for the emulated GPU, which records launches and PyTorch's operations.

As on a GPU, a replay runs none of the captured Python, and uses the same addresses.
"""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch
from cuda.bindings.driver import CUstreamCaptureStatus
from torch.utils._python_dispatch import TorchDispatchMode

from emulated_gpu import OK, EmulatedGpu, host_driver
from surefoot.compiler.cuda.driver import Driver

LEGAL_CALLS = {"cuCtxPushCurrent", "cuCtxPopCurrent", "cuStreamIsCapturing", "cuLaunchKernel"}
# These would wait for a GPU, or copy from the host.
ILLEGAL_OPERATIONS = {"_local_scalar_dense", "equal", "is_nonzero", "nonzero", "lift_fresh"}


@contextmanager
def capture(gpu):
    """`torch.cuda.graph`, or its stand-in. It yields what has `replay`."""
    if isinstance(gpu, EmulatedGpu):
        graph = EmulatedGraph()
        with graph.capture():
            yield graph
    else:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            yield graph


@contextmanager
def driver_calls():
    """The names of the calls that the driver gets meanwhile."""
    names, call = [], Driver._call

    def watched(driver, name, *arguments):
        names.append(name)
        return call(driver, name, *arguments)

    with mock.patch.object(Driver, "_call", watched):
        yield names


class Operations(TorchDispatchMode):
    """PyTorch's operations meanwhile. It keeps their tensors, as a graph keeps its memory."""

    def __init__(self, work=None):
        super().__init__()
        self.names, self._work = set(), [] if work is None else work

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.names.add(name := operation.overloadpacket.__name__)
        result = operation(*args, **(kwargs or {}))
        if name == "empty":
            self._work.append(lambda: result.fill_(torch.nan))
        elif not operation.is_view and name != "is_pinned":  # which DLPack asks of a CPU
            self._work.append(lambda: result.copy_(operation(*args, **(kwargs or {}))))
        return result


class EmulatedGraph:
    def __init__(self):
        self._work = []

    @contextmanager
    def capture(self):
        driver, api = host_driver()
        queue = driver.launch

        def launch(function, warps, slots):
            values = np.array(slots)
            self._work.append(lambda: queue(function, warps, values))

        active = OK, CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE
        with (
            mock.patch.object(api, "cuStreamIsCapturing", lambda _: active),
            mock.patch.object(driver, "launch", launch),
            driver_calls() as calls,
            Operations(self._work) as operations,
        ):
            try:
                yield
            finally:  # an error must come before anything that would spoil the capture
                assert {*calls} <= LEGAL_CALLS
                assert operations.names.isdisjoint(ILLEGAL_OPERATIONS)

    def replay(self):
        for work in self._work:
            work()
