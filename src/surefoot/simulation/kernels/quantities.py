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
from surefoot.physics.step import Step
from surefoot.physics.world import World
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer, Wanted
from surefoot.runtime.status import Status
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
    """A function of one state, the parameters and a vector of its own.

    A subclass is a frozen dataclass, with all that its kernels' code depends on.
    """

    name: ClassVar[str]  # for errors
    collides: ClassVar[bool] = False

    @property
    def vector_size(self) -> int | str:
        """A number, or a size of the model."""
        return 0

    @abstractmethod
    def compute(self, step: Step, vector: Array[Real], constants: Array[Real]) -> Computed:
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
        step = Step(world := World(features))
        self.set_up = Stage(step.set_up if quantity.collides else world.rigid_bodies.fuse)
        for array, given in zip(StateArrays(**world.state), args.state, strict=True):
            array.copy_from(given)
        vector = scratch(Real, quantity.vector_size)
        vector.copy_from(args.vector)
        self.stage, self._results, status = quantity.compute(step, vector, args.constants)
        # Another thread may have grown the lists of contacts since the answer was sized.
        self._fits = sum((array.size for array in self._results), index(0)).equals(args.columns)
        self.status = Variable(real(float(Status.TOO_MANY_CONTACTS)))
        with branch(self._fits):
            self.status.set(status)
        self.parameters = world.parameters
        own = {name: world.state[name] for name in MOTION} | {"vector": vector}
        self.inputs = own | {f"params.{name}": x for name, x in world.parameters.items()}
        self.known = [*own.values(), *self.set_up.dependents(world.parameters.values())]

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


def push_forward(args: QuantityArguments, features: Features, quantity: Quantity) -> None:
    found = _Evaluation(args, features, quantity)
    for name, array in found.inputs.items():
        tangent(array).copy_from(args.tangents[name])
    found.set_up.push_forward(found.parameters.values())
    _report(args, found, found.stage.push_forward(found.known))
    for array, start in found.results():
        tangent(array).copy_to(args.answer, start)


def _report(args: QuantityArguments, found: _Evaluation, unsolved: Mask | None) -> None:
    flag, status = float(Status.GRADIENT_UNSOLVED), found.status.get()
    args.status[0] = status if unsolved is None else where(unsolved & (status == 0), flag, status)
