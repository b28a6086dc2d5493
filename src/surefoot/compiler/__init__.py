"""Trace Python arithmetic to a small IR, differentiate it and run it. Knows no physics."""

# ruff: noqa: F401 (all are exported)

from surefoot.compiler import elementary
from surefoot.compiler.control import (
    branch,
    called,
    function,
    leave_if_interrupted,
    leave_unless,
    loop,
    most,
    own_loop,
    replayed,
    when,
)
from surefoot.compiler.cpu.float_mode import in_default_mode
from surefoot.compiler.cpu.runtime import Cpu
from surefoot.compiler.cpu.target import Target
from surefoot.compiler.cuda.driver import on_stream
from surefoot.compiler.cuda.runtime import Cuda
from surefoot.compiler.device import Bindings, Device, Kernel, Launch, Resident
from surefoot.compiler.forward import tangent
from surefoot.compiler.fragment import Fragment, fragment_input
from surefoot.compiler.interpreter import Interpreter
from surefoot.compiler.ir import Kind, Precision
from surefoot.compiler.memory import Array, Variable, batch, kept, lookup, scratch, table
from surefoot.compiler.records import detach, where, zero
from surefoot.compiler.reverse import adjoint, derivative, jacobian, mostly_idle
from surefoot.compiler.stage import Stage
from surefoot.compiler.trace import trace
from surefoot.compiler.values import (
    Flag,
    Index,
    Mask,
    Real,
    Scalar,
    all_of,
    argument,
    clip,
    floor,
    index,
    maximum,
    minimum,
    nowhere,
    real,
    sqrt,
)
