"""Borrow another library's GPU array through DLPack, without a copy."""

import ctypes
from typing import Any

import numpy as np

from surefoot.compiler.cuda.arrays import GpuArray
from surefoot.compiler.cuda.driver import Driver
from surefoot.compiler.host_memory import packed_strides

CUDA = 2  # as DLPack numbers the types of device
_KINDS = {0: "i", 1: "u", 2: "f"}


class _Tensor(ctypes.Structure):
    """DLTensor, with which the DLManagedTensor in a capsule begins."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("kind", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),  # in elements; null if it is packed
        ("byte_offset", ctypes.c_uint64),
    )


_content = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def borrow(driver: Driver, array: Any) -> GpuArray:
    """For use on the stream that made `array`, so the lender is asked to wait for nothing.

    The capsule is never marked as consumed, so it gives the array back when it is collected.
    """
    capsule = array.__dlpack__(stream=-1 if array.__dlpack_device__()[0] == CUDA else None)
    tensor = _content(capsule, b"dltensor").contents
    dtype = np.dtype(f"{_KINDS[tensor.kind]}{tensor.bits // 8}")
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = packed_strides(shape, dtype.itemsize)
    if tensor.strides:
        strides = tuple(dtype.itemsize * each for each in tensor.strides[: tensor.ndim])
    return GpuArray(driver, capsule, tensor.data + tensor.byte_offset, dtype, shape, strides)
