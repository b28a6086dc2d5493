"""The three kernels of a `Quantity`: its value, its gradient and its tangent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Stage,
    Variable,
    adjoint,
    branch,
    index,
    real,
    scratch,
    tangent,
    where,
)
from surefoot.physics.features import Features
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer, Wanted
from surefoot.runtime.status import Status
from surefoot.simulation.functions import Functions
from surefoot.simulation.kernels.control import Control, ControlArguments, Recipe
from surefoot.simulation.state import MOTION, StateArrays


class Differentiable(Protocol):
    """A `Stage`, or one with a solve, which says where its derivative did not converge."""

    def pull_back(self, inputs: Iterable[Array[Any]]) -> Mask | None: ...

    def push_forward(self, inputs: Iterable[Array[Any]]) -> Mask | None: ...


class Computed(NamedTuple):
    stage: Differentiable
    results: list[Array[Any]]  # which the answer holds end to end
    status: Real | float = 0.0  # the world's new flags


class Quantity(ABC):
    """A function of one state, the parameters and a *vector*, which holds its other inputs.

    A subclass is a frozen dataclass, with all that its kernels' code depends on.
    """

    name: ClassVar[str]  # for errors
    if_flagged: ClassVar[str] = "Their answers are set to zero."
    collides: ClassVar[bool] = False
    inputs: tuple[str, ...] = ()  # those of `Stepwise` that it is given, besides `ctrl`
    functions = Functions()  # the user's, if it runs them

    @property
    def vector_size(self) -> int | str:
        """A number, or a size of the model."""
        return 0

    def vectors(self, control: Control) -> list[Array[Any]]:
        """The arrays that its vector is read into, end to end. `compute` is given the first."""
        return [scratch(Real, self.vector_size)]

    @abstractmethod
    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        """`constants` are the same for all worlds, and have no derivative."""


class QuantityArguments(Arguments):
    params: ByName
    state: StateArrays
    vector: Batch
    constants: Batch
    answer: Batch  # or its seed, or its tangent
    columns: Integer  # of the answer
    status: Batch
    tangents: ByName  # of the inputs
    gradients: Wanted


class _Evaluation:
    def __init__(self, args: QuantityArguments, features: Features, quantity: Quantity) -> None:
        recipe = Recipe(features, (), quantity.inputs, quantity.functions)
        control = Control(recipe, ControlArguments.traced())
        world = control.world
        self.set_up = Stage(control.step.set_up if quantity.collides else world.set_up_masses)
        args.state.copy_into(world)
        vectors, start = quantity.vectors(control), index(0)
        self.vectors = []  # each with its first column
        for array in vectors:
            array.copy_from(args.vector, start)
            self.vectors.append((array, start))
            start += array.size
        self.stage, self._results, status = quantity.compute(control, vectors[0], args.constants)
        # Another thread may have grown the lists of contacts since the answer was sized.
        self._fits = sum((array.size for array in self._results), index(0)).equals(args.columns)
        self.status = Variable(real(float(Status.TOO_MANY_CONTACTS)))
        with branch(self._fits):
            self.status.set(status)
        self.parameters = control.parameters
        motion = dict(zip(MOTION, control.motion, strict=True))
        self.inputs = motion | {f"params.{name}": x for name, x in self.parameters.items()}
        self.known = [*control.motion, *vectors, *self.set_up.dependents(self.parameters.values())]

    def results(self) -> Iterator[tuple[Array[Any], Index]]:
        """Each with its first column in the answer."""
        start = index(0)
        with branch(self._fits):
            for array in self._results:
                yield array, start
                start += array.size


def evaluate(args: QuantityArguments, features: Features, quantity: Quantity) -> None:
    found = _Evaluation(args, features, quantity)
    for array, start in found.results():
        array.copy_to(args.answer, start)
    args.status[0] = found.status.get()


def pull_back(args: QuantityArguments, features: Features, quantity: Quantity) -> None:
    found = _Evaluation(args, features, quantity)
    for array, start in found.results():
        adjoint(array).copy_from(args.answer, start)
    _report(args, found, found.stage.pull_back(found.known))
    found.set_up.pull_back(found.parameters.values())
    for name, array in found.inputs.items():
        args.gradients.write(name, adjoint(array))
    for array, start in found.vectors:
        args.gradients.write("vector", adjoint(array), start)


def push_forward(args: QuantityArguments, features: Features, quantity: Quantity) -> None:
    found = _Evaluation(args, features, quantity)
    for name, array in found.inputs.items():
        tangent(array).copy_from(args.tangents[name])
    for array, start in found.vectors:
        tangent(array).copy_from(args.tangents["vector"], start)
    found.set_up.push_forward(found.parameters.values())
    _report(args, found, found.stage.push_forward(found.known))
    for array, start in found.results():
        tangent(array).copy_to(args.answer, start)


def _report(args: QuantityArguments, found: _Evaluation, unsolved: Mask | None) -> None:
    flag, status = float(Status.GRADIENT_UNSOLVED), found.status.get()
    args.status[0] = status if unsolved is None else where(unsolved & (status == 0), flag, status)
