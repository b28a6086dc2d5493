"""An operation as a native call from XLA's program, on a CPU."""

import ctypes
import math
import secrets
import threading
import weakref
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import numpy as np

from surefoot.compiler import Cpu
from surefoot.compiler.cpu.plan import FIRST_ARRAY, Placeholder
from surefoot.compiler.cpu.xla_handler import Entry, Fallback, handler
from surefoot.simulation.bridges.jax_function import (
    NO_RECORDS,
    Layout,
    Mode,
    NativeFunction,
    Operation,
    by_name,
)
from surefoot.simulation.bridges.jax_planner import Planner, constant

Shapes = tuple[tuple[int, ...], ...]
_calls: "weakref.WeakValueDictionary[tuple[Operation, Shapes], _NativeCall]"
_calls = weakref.WeakValueDictionary()
_messages: dict[int, Any] = {}  # each thread's last error, which XLA copies at once


def is_native(operation: Operation) -> bool:
    function, mode = operation.function, operation.mode
    lacks_records = operation.tape_width == NO_RECORDS
    return (
        isinstance(function, NativeFunction)
        and isinstance(function.engine.device, Cpu)
        and mode is not Mode.PUSH_FORWARD
        and not (mode is Mode.PULL_BACK and function.needs_records and lacks_records)
    )


def lower(context: Any, operation: Operation, *operands: Any) -> Any:
    key = operation, tuple(each.shape for each in (*context.avals_in, *context.avals_out))
    if (call := _calls.get(key)) is None:
        call = _calls[key] = _NativeCall(*key)
    # As a host callback, the call stays alive until the program's last run has ended, which no
    # Python object of JAX's would ensure. It also keeps the program, which holds this process's
    # address, out of JAX's cache on disk.
    context.module_context.add_host_callback(call)
    address = np.uint64(ctypes.addressof(call.entry))
    return jax.ffi.ffi_lowering(_target())(context, *operands, entry=address)


@cache
def _target() -> str:
    """Register the handler under a random name, so that another process's program is refused."""
    name = f"surefoot_{secrets.token_hex(8)}"
    function = ctypes.CFUNCTYPE(None)(handler(jax.ffi.include_dir()).code.address)
    capsule = jax.ffi.pycapsule(function)  # type: ignore[no-untyped-call]
    jax.ffi.register_ffi_target(name, capsule, platform="cpu")
    return name


class _NativeCall:
    """Owns all that the handler reads for one operation on arrays of one set of shapes."""

    def __init__(self, operation: Operation, shapes: Shapes) -> None:
        self._operation, self._engine = operation, operation.function.engine
        self._arrays = list(zip(operation.operands + operation.outputs, shapes, strict=True))
        self._worlds = shapes[0][operation.function.inputs[0].axis]
        self._plans: list[tuple[Planner, Any]] = []  # an older one may still be running
        self._lock = threading.Lock()
        self.entry = Entry.of(Fallback(self))
        self._plan()

    def __call__(self, addresses: Any) -> int | None:
        """Do a call on which the plan gave up. Returns the address of an error's text."""
        operation, count = self._operation, len(self._operation.operands)
        try:
            arrays = [_view(addresses[k], *each) for k, each in enumerate(self._arrays)]
            for target, found in zip(arrays[count:], operation.run(arrays[:count]), strict=True):
                target[...] = found
            with self._lock:
                if self._plans[-1][0].contacts < self._engine.contact_capacity:
                    self._plan()
        except BaseException as error:  # none can pass through native code
            text = f"{type(error).__name__} in {operation.function.name}: {error}"
            message = ctypes.create_string_buffer(text.encode(errors="replace"))
            _messages[threading.get_ident()] = message
            return ctypes.addressof(message)
        return None

    def _plan(self) -> None:
        operation, function = self._operation, self._operation.function
        assert isinstance(function, NativeFunction)
        planner = Planner(self._engine, self._worlds, function.steps())
        count = len(operation.operands)
        arrays = [self._placeholder(k, *each) for k, each in enumerate(self._arrays)]
        given, seeds = operation.named(arrays[:count])
        outputs = by_name(operation.outputs, arrays[count:])
        if operation.mode is Mode.PULL_BACK:
            function.plan_pull_back(planner, given, arrays[len(given)], seeds, outputs)
        else:
            tape = outputs.pop(operation.tape.name, None)
            if tape and operation.tape_width == NO_RECORDS:
                planner.convert(constant(0), tape)
                tape = None
            function.plan(planner, given, outputs, tape)
        record, free = planner.plan.finish(), handler(jax.ffi.include_dir()).free_spare
        weakref.finalize(self, free, ctypes.byref(record), None).atexit = False
        self._plans.append((planner, record))
        self.entry.plan = ctypes.addressof(record)

    def _placeholder(self, number: int, layout: Layout, shape: tuple[int, ...]) -> Placeholder:
        columns, buffer = math.prod(layout.entry), FIRST_ARRAY + number
        if not layout.is_shared(shape):
            return Placeholder.packed(
                buffer, 0, (*layout.steps, self._worlds, columns), layout.dtype
            )
        shared = Placeholder.packed(buffer, 0, (*layout.steps, columns), layout.dtype)
        shared = shared if shape else replace(shared, strides=(0,))
        return shared.repeated(layout.axis, self._worlds)


def _view(address: int, layout: Layout, shape: tuple[int, ...]) -> Any:
    size = math.prod(shape) * layout.dtype.itemsize
    memory: Any = (ctypes.c_char * size).from_address(address) if size else bytearray()
    return np.ndarray(shape, layout.dtype, memory)
