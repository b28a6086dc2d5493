"""Run the kernels of a `Quantity`, for NumPy, PyTorch or JAX."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Resident, in_default_mode
from surefoot.compiler.host_memory import HOST
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.status import Status, announce
from surefoot.simulation import arrays, calls
from surefoot.simulation.adjoint import as_given, clear_flagged
from surefoot.simulation.arrays import AnyArray, Reals, flatten
from surefoot.simulation.calls import Stepwise
from surefoot.simulation.engine import Engine
from surefoot.simulation.held import as_numbers
from surefoot.simulation.kernels import quantities
from surefoot.simulation.kernels.quantities import Quantity, QuantityArguments
from surefoot.simulation.question import HostArrays, Question
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.state import MOTION, State

ANSWER = "answer"
INPUTS = *MOTION, "vector", *(f"params.{name}" for name in PARAMETERS)


Input: TypeAlias = tuple[str, AnyArray, tuple[int, ...]]  # a name, a value and one world's shape


def check_inputs(
    engine: Engine, state: State, params: object, *inputs: Input
) -> tuple[dict[str, AnyArray], bool]:
    """The arrays of a question, and whether none had a worlds axis.

    Its own `inputs` are end to end in "vector". A single world is repeated to suit them.
    """
    own = [(name, arrays.as_array(name, value), entry) for name, value, entry in inputs]
    axes = [array.shape[: max(0, array.ndim - len(entry))] for _, array, entry in own]
    given = calls.check_start(engine, calls.broadcast(engine, state, params, *axes), params)
    worlds, rows = len(given["q"]), []
    for name, array, entry in own:
        arrays.require_shape(name, array, (worlds, *entry), entry)
        rows.append(flatten(array, entry))
    is_squeezed = not any(axes) and calls.is_squeezed(engine, state, given)
    return given | {"vector": side_by_side(rows, worlds)}, is_squeezed


def side_by_side(rows: list[AnyArray], *worlds: int) -> AnyArray:
    """Arrays that are (worlds, n) or (n,), joined along their last axis."""
    module = arrays.namespace(arrays.library_of(rows))
    rows = rows or [np.zeros(0)]
    whole = [module.broadcast_to(arrays.convert(x, rows), (*worlds, x.shape[-1])) for x in rows]
    return module.concatenate(whole, -1) if len(whole) > 1 else whole[0]


def stepwise_inputs(engine: Engine, inputs: Stepwise) -> list[Input]:
    """The `inputs` of one control that are not None. `ctrl` itself is zero by default."""
    ctrl = np.zeros(engine.model.nu, engine.dtype) if inputs.ctrl is None else inputs.ctrl
    active = None if inputs.active is None else as_numbers(inputs.active)
    named = inputs._replace(ctrl=ctrl, active=active)._asdict().items()
    return [(name, x, calls.entry_of(engine, name)) for name, x in named if x is not None]


def ask(engine: Engine, question: Question, given: dict[str, AnyArray]) -> dict[str, AnyArray]:
    """Answer a question, with arrays of the library that made the inputs."""
    for name, entry in question.results.items():
        what = question.quantity.name if isinstance(question, Evaluation) else name
        calls.require_memory_for(engine, given, what, entry)
    if (library := arrays.library_of(given.values())) == "numpy":
        return question.answer(given)
    return dict(arrays.bridge(library).query(engine, question, given))


def zero_flagged(engine: Engine, found: Reals, flags: NDArray[np.int32], consequence: str) -> None:
    """Flag the worlds whose row of `found` is not finite, then zero and announce all flagged."""
    flags[(flags == 0) & ~np.isfinite(found).all(axis=1)] = Status.BAD_OUTPUT
    found[flags != 0] = 0
    announce(flags, consequence, engine.on_failure)


@dataclass(frozen=True)
class Evaluation(Question):
    """A `Quantity` as a `Question`. Its one result is `ANSWER`, zero in a newly flagged world."""

    engine: Engine
    quantity: Quantity
    shape: tuple[int, ...]
    constants: tuple[float, ...] = ()

    @property
    def results(self) -> Mapping[str, tuple[int, ...]]:
        return {ANSWER: self.shape}

    @in_default_mode
    def answer(self, given: HostArrays) -> HostArrays:
        found, flags = self._columns(quantities.evaluate, given, {})
        zero_flagged(self.engine, found, flags, self.quantity.if_flagged)
        return {ANSWER: self._shaped(found, found)}

    @in_default_mode
    def pull_back(self, given: HostArrays, seeds: HostArrays) -> HostArrays:
        engine, worlds = self.engine, len(given["q"])
        names = [name for name in given if name in self._inputs]
        seed = seeds.get(ANSWER, np.zeros((worlds, *self.shape)))

        def new_seed(width: int) -> Resident:
            return engine.put(self._unshaped(seed, given))

        found = {n: engine.empty(worlds, math.prod(self._entry(n, given))) for n in names}
        flags = self._launch(quantities.pull_back, given, new_seed, {}, found)[1]
        self._clear(found, flags, given, "gradients")
        gradients = {name: np.zeros(array.shape, engine.dtype) for name, array in given.items()}
        for name, array in found.items():
            is_shared = given[name].ndim <= len(self._entry(name, given))
            gradients[name] = np.asarray(as_given(engine, array, given[name].shape, is_shared))
        return gradients

    @in_default_mode
    def push_forward(self, given: HostArrays, tangents: HostArrays) -> HostArrays:
        own = {}
        for name in tangents.keys() & {*self._inputs}:
            entry = self._entry(name, given)
            whole = np.broadcast_to(tangents[name], (len(given["q"]), *entry))
            own[name] = self.engine.put(flatten(whole, entry))
        values, _ = self._columns(quantities.evaluate, given, {})
        columns, flags = self._columns(quantities.push_forward, given, own)
        self._clear(found := {ANSWER: self.engine.put(columns)}, flags, given, "tangents")
        return {ANSWER: self._shaped(np.asarray(found[ANSWER]), values)}

    @property
    def _inputs(self) -> tuple[str, ...]:
        """All that can have a derivative."""
        return *INPUTS, *(f"params.{name}" for name, _ in self.quantity.functions.parameter_sizes)

    def _width(self, overridden: frozenset[str]) -> int:
        """How many columns the kernels give."""
        return math.prod(self.shape)

    def _shaped(self, columns: Reals, values: Reals) -> Reals:
        """`columns` are the kernel's `values`, or their tangents."""
        return columns.reshape(len(columns), *self.shape)

    def _unshaped(self, seed: Reals, given: HostArrays) -> Reals:
        """The transpose of `_shaped`."""
        return flatten(seed, self.shape)

    def _entry(self, name: str, given: HostArrays) -> tuple[int, ...]:
        return given[name].shape[1:] if name == "vector" else calls.entry_of(self.engine, name)

    def _clear(
        self, found: dict[str, Resident], flags: NDArray[np.int32], given: HostArrays, what: str
    ) -> None:
        """Zero the derivatives of flagged worlds, and announce those that the answer did not."""
        flags |= given["status"].astype(np.int32)
        of_derivative = Status.GRADIENT_UNSOLVED | Status.GRADIENT_OVERFLOW
        was_healthy = flags & ~of_derivative == 0
        clear_flagged(self.engine, found, flags)
        announce(flags * was_healthy, f"Their {what} are set to zero.", self.engine.on_failure)

    def _columns(
        self, kernel: Callable[..., None], given: HostArrays, tangents: dict[str, Resident]
    ) -> tuple[Reals, NDArray[np.int32]]:
        def new_answer(width: int) -> Resident:
            calls.require_memory_for(self.engine, given, self.quantity.name, (width,))
            return self.engine.empty(len(given["q"]), width)

        answer, flags = self._launch(kernel, given, new_answer, tangents, {})
        return np.asarray(answer), flags

    def _launch(
        self,
        kernel: Callable[..., None],
        given: HostArrays,
        answer_of: Callable[[int], Resident],
        tangents: dict[str, Resident],
        gradients: dict[str, Resident],
    ) -> tuple[Resident, NDArray[np.int32]]:
        """Launch until the contacts fit. Returns the answer's columns, and the new flags."""
        engine, start = self.engine, CheckedStart.of(self.engine, given)
        flags, overridden = start.status & ~given["status"].astype(np.int32), start.overridden
        vector = HOST.put(given["vector"], engine.dtype)
        is_usable = (np.abs(vector) < LARGEST_VALUE).all(axis=1)
        flags[~is_usable] |= Status.BAD_CONTROL
        bound = engine.kernel(overridden, kernel, engine.features(overridden), self.quantity)
        while True:
            capacity, zeros = engine.contact_capacity, engine.zeros()
            args = QuantityArguments(
                start.parameters,
                start.state,
                engine.put(np.where(is_usable[:, None], vector, 0)),
                engine.put(np.array(self.constants)),
                answer := answer_of(self._width(overridden)),
                answer.shape[1],
                engine.empty(len(flags), 1),
                dict.fromkeys(self._inputs, zeros) | tangents,
                dict.fromkeys(self._inputs) | gradients,
            )
            bound.launch(len(flags), args, engine.all_threads())
            status = np.asarray(args.status)[:, 0].astype(np.int32)
            is_full = (status == Status.TOO_MANY_CONTACTS).any()
            if not (is_full and engine.grow_contact_capacity(capacity)):
                return args.answer, np.where(flags == 0, status, flags)
