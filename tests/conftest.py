import gc

import pytest

import surefoot as sf
from emulated_gpu import EmulatedGpu
from surefoot.compiler import Cuda


def pytest_collection_finish():
    """Python's collector would otherwise search PyTorch, JAX and all the tests again and again."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            Cuda().driver  # noqa: B018
        except sf.DeviceError as error:
            pytest.skip(f"no GPU: {error}")


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    return Cuda() if request.param == "real" else EmulatedGpu()


@pytest.fixture
def torch_device(gpu):
    """Where PyTorch's tensors count as being on `gpu`."""
    return "cpu" if isinstance(gpu, EmulatedGpu) else "cuda"
