"""`Function`: a call whose worlds are independent, as JAX's transformations need to know it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from surefoot.compiler import Cuda
from surefoot.errors import ArgumentError, SurefootError
from surefoot.simulation.adjoint import NO_SECOND_DERIVATIVE
from surefoot.simulation.bridges.jax_planner import Planner
from surefoot.simulation.engine import Engine

Arrays = dict[str, Any]
NO_RECORDS = 1  # the width of a tape that holds none, so that the backward pass records again


class Layout(NamedTuple):
    """An input or a result, of shape (*steps, worlds, *entry).

    An input with fewer axes is shared: it lacks the worlds axis, or is one number.
    """

    name: str
    entry: tuple[int, ...]
    dtype: np.dtype[Any]
    has_gradient: bool = True
    steps: tuple[int, ...] = ()

    @property
    def axis(self) -> int:
        """That of the worlds."""
        return len(self.steps)

    def shape(self, worlds: int) -> tuple[int, ...]:
        return (*self.steps, worlds, *self.entry)

    def is_shared(self, shape: tuple[int, ...]) -> bool:
        return len(shape) <= len(self.steps) + len(self.entry)


@dataclass(frozen=True, repr=False)
class Function(ABC):
    """A call for any number of worlds.

    Its first input always has a worlds axis, and so has every input of a derivative. `evaluate`,
    `pull_back` and `push_forward` are the general path, in Python. On a CPU, the plans of a
    `NativeFunction` give the same bits without Python. A plan gives up on a rare case, such as a
    flagged world, and the general path then runs the call.
    """

    name: str  # of the user's call
    engine: Engine
    inputs: tuple[Layout, ...]
    results: tuple[Layout, ...]

    def __repr__(self) -> str:
        return self.name

    @property
    def gpu(self) -> Cuda | None:
        """The simulator's device, if that is where JAX computes."""
        device = self.engine.device
        is_shared = isinstance(device, Cuda) and jax.default_backend() == device.platform
        return device if isinstance(device, Cuda) and is_shared else None

    def tape_width(self, worlds: int) -> int:
        """How many reals `plan` keeps of each world for `plan_pull_back`."""
        return NO_RECORDS

    @abstractmethod
    def evaluate(self, given: Arrays) -> Arrays: ...

    def pull_back(self, given: Arrays, seeds: Arrays) -> Arrays:
        raise SurefootError(NO_SECOND_DERIVATIVE)

    def push_forward(self, given: Arrays, tangents: Arrays) -> Arrays:
        raise SurefootError(NO_SECOND_DERIVATIVE)


@dataclass(frozen=True, repr=False)
class NativeFunction(Function):
    """Its plans get placeholders of shape (*steps, worlds, columns), even for shared inputs."""

    needs_records: ClassVar[bool] = True  # for `plan_pull_back`

    def steps(self) -> int:
        """How many steps each world takes, which decides how many threads are worth waking."""
        return 0

    @abstractmethod
    def plan(self, planner: Planner, given: Arrays, results: Arrays, tape: Any) -> None:
        """`tape` is None unless it has room for records."""

    def plan_pull_back(
        self, planner: Planner, given: Arrays, tape: Any, seeds: Arrays, gradients: Arrays
    ) -> None:
        raise SurefootError(NO_SECOND_DERIVATIVE)


class Mode(Enum):
    EVALUATE = auto()  # inputs → results
    RECORD = auto()  # inputs → results, tape
    PUSH_FORWARD = auto()  # inputs, tape, tangents → the results' tangents
    PULL_BACK = auto()  # inputs, tape, seeds → the inputs' gradients


@dataclass(frozen=True, repr=False)
class Operation:
    """A function or one of its derivatives, on a flat list of arrays."""

    function: Function
    mode: Mode = Mode.EVALUATE
    tape_width: int = NO_RECORDS
    vectors: tuple[Layout, ...] = ()  # the tangents or the seeds that are not known to be zero

    def __repr__(self) -> str:
        return f"{self.function}:{self.mode.name.lower()}"

    @property
    def tape(self) -> Layout:
        return Layout("tape", (self.tape_width,), self.function.engine.dtype, has_gradient=False)

    @property
    def is_derivative(self) -> bool:
        return self.mode in (Mode.PUSH_FORWARD, Mode.PULL_BACK)

    @property
    def operands(self) -> tuple[Layout, ...]:
        return self.function.inputs + ((self.tape, *self.vectors) if self.is_derivative else ())

    @property
    def outputs(self) -> tuple[Layout, ...]:
        if not self.is_derivative:
            return self.function.results + ((self.tape,) if self.mode is Mode.RECORD else ())
        own = self.function.inputs if self.mode is Mode.PULL_BACK else self.function.results
        return tuple(each for each in own if each.has_gradient)

    def worlds(self, first_operand: Any) -> int:
        return int(first_operand.shape[self.function.inputs[0].axis])

    def named(self, operands: Any) -> tuple[Arrays, Arrays]:
        """The inputs, and the tangents or the seeds."""
        count = len(self.function.inputs)
        given = by_name(self.function.inputs, operands[:count])
        return given, by_name(self.vectors, operands[count + 1 :])

    def run(self, operands: Any) -> list[Any]:
        """By the general path, which leaves no records."""
        function, (given, vectors) = self.function, self.named(operands)
        if self.mode is Mode.PULL_BACK:
            found = function.pull_back(given, vectors)
        elif self.mode is Mode.PUSH_FORWARD:
            found = function.push_forward(given, vectors)
        else:
            found = function.evaluate(given)
        tape = np.zeros(self.tape.shape(self.worlds(operands[0])), self.tape.dtype)
        return [tape if each == self.tape else found[each.name] for each in self.outputs]


def by_name(layouts: tuple[Layout, ...], arrays: Any) -> Arrays:
    return {layout.name: array for layout, array in zip(layouts, arrays, strict=True)}


def require_precision(engine: Engine) -> None:
    if jax.dtypes.canonicalize_dtype(engine.dtype) != engine.dtype:
        raise ArgumentError('dtype="float64" needs jax.config.update("jax_enable_x64", True)')
