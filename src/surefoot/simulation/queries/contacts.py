"""The list of a state's contacts, with their forces."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot import tensors
from surefoot.compiler import Array, Mask, Real, function, nowhere, real, scratch, where
from surefoot.errors import ArgumentError
from surefoot.physics.deformable.collision.detection import CAPACITY
from surefoot.physics.features import Features
from surefoot.physics.instant import InstantSolve, InstantStage
from surefoot.physics.outputs import Output
from surefoot.physics.part import Solution
from surefoot.physics.state import all_within
from surefoot.physics.step import Step
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World
from surefoot.runtime.status import Status
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import AnyArray, Reals
from surefoot.simulation.calls import Stepwise
from surefoot.simulation.engine import Engine
from surefoot.simulation.functions import Functions
from surefoot.simulation.kernels import quantities
from surefoot.simulation.kernels.control import Control
from surefoot.simulation.kernels.quantities import Computed, Quantity
from surefoot.simulation.queries.evaluation import (
    ANSWER,
    Evaluation,
    ask,
    check_inputs,
    side_by_side,
    stepwise_inputs,
)
from surefoot.simulation.question import HostArrays
from surefoot.simulation.state import State


class Contacts(NamedTuple):
    """One row for each point of contact, in the order of the worlds.

    If `size` was given, each array has the axes (worlds, size) in place of count.

    Attributes:
        world: (count,): the number of its world. In a row that is not used it is −1.
        shapes: (count, 2): the numbers of its two shapes, the lower first; or −1. Vertex k
            of the cloths and solids counts as `nshape + k`, and the soil as `nshape + nvertex`.
        distance: (count,), in m along the normal. It is negative where the shapes overlap.
        position: (count, 3), in m, in the world's frame.
        normal: (count, 3): a unit vector from the first shape to the second, in world axes.
        force: (count, 3), in N, in world axes: on the second shape.
    """

    world: AnyArray
    shapes: AnyArray
    distance: AnyArray
    position: AnyArray
    normal: AnyArray
    force: AnyArray


@dataclass(slots=True)
class _Row:
    first: Real  # one more than the shape's number, so that a row of zeros is an unused one
    second: Real
    distance: Real
    position: Vec3
    normal: Vec3
    force: Vec3


_WIDTH, _DISTANCE, _FORCE = 12, 2, np.s_[9:]  # the reals of a `_Row`, and two of its columns


class _Rows(Output):
    """A `_Row` for each contact in one of the lists of a part."""

    is_sum = True

    def __init__(self, world: World, number: int) -> None:
        super().__init__(world, is_instant=True)
        self._number, self.values = number, scratch(_Row, _capacities(world.features)[number])

    @function
    def observe(self, solution: Solution) -> None:
        forces = solution.part.contacts[self._number]
        for contact, impulse in forces.impulses(solution.change):
            first, second, point = forces.contacts.where_is(contact)
            own, is_ordered = forces.contacts.points[contact], first < second
            sign = where(is_ordered, real(1), real(-1))
            self.values[contact] = _Row(
                where(is_ordered, first, second) + 1,
                where(is_ordered, second, first) + 1,
                -own.depth,
                point - solution.kinematics.position[0],
                sign * own.normal,
                (sign * self._per_second(solution)) * impulse.linear,
            )


def _capacities(features: Features) -> list[str]:
    """The name of the capacity of each of a part's lists of contacts, in order."""
    lists = {"contacts": True, "capacity": features.families, CAPACITY: features.has_meshes}
    return [name for name, is_used in (lists | {"npatch": features.has_soil}).items() if is_used]


@dataclass(frozen=True)
class _ContactQuantity(Quantity):
    """Its vector is the control, any external forces, and the time. Its constant is the margin."""

    name, collides = "contacts", True
    inputs: tuple[str, ...]
    functions: Functions

    def vectors(self, control: Control) -> list[Array[Any]]:
        return [*control.inputs.values(), control.time]

    def compute(self, control: Control, vector: Array[Real], constants: Array[Real]) -> Computed:
        def new_solve(step: Step) -> InstantSolve:
            (solve := InstantSolve(step)).extra_margin[0] = constants[0]
            return solve

        count = len(_capacities(control.world.features))
        lists = [_Rows(control.world, number) for number in range(count)]
        deciding = control.decide()
        listing = InstantStage(control.step, lists, lambda: None, new_solve)
        status = where(deciding.diverged | listing.diverged, float(Status.DIVERGED), 0)
        has_usable_ctrl = all_within(control.world.ctrl, ~nowhere())
        status = where(has_usable_ctrl, status, float(Status.BAD_CONTROL))
        overflowed = deciding.overflowed | listing.overflowed
        status = where(overflowed, float(Status.TOO_MANY_CONTACTS), status)
        stage = _Chained(deciding, listing, control.world.ctrl)
        return Computed(stage, [each.values for each in lists], status)


class _Chained(NamedTuple):
    """Two stages, of which the first computes an array that the second reads."""

    first: InstantStage
    second: InstantStage
    between: Array[Real]

    def pull_back(self, inputs: Iterable[Array[Any]]) -> Mask:
        known = list(inputs)
        return self.second.pull_back([*known, self.between]) | self.first.pull_back(known)

    def push_forward(self, inputs: Iterable[Array[Any]]) -> Mask:
        known = list(inputs)
        return self.first.push_forward(known) | self.second.push_forward([*known, self.between])


class _ContactEvaluation(Evaluation):
    """Packs each world's contacts into its first rows. A `shape` of 0 rows grows to fit them."""

    def _width(self, overridden: frozenset[str]) -> int:
        tables: Any = self.engine.tables(overridden)
        return _WIDTH * sum(int(tables[x]) for x in _capacities(self.engine.features(overridden)))

    def _shaped(self, columns: Reals, values: Reals) -> Reals:
        world, row, place = self._places(values)
        needed, size = int(place.max(initial=0)) + 1, self.shape[0]
        if 0 < size < needed:
            raise ArgumentError(f"size is {size}, but a world has {needed} contacts")
        found = np.zeros((len(columns), size or needed, _WIDTH), columns.dtype)
        found[world, place] = columns.reshape(len(columns), -1, _WIDTH)[world, row]
        return found

    def _unshaped(self, seed: Reals, given: HostArrays) -> Reals:
        values, _ = self._columns(quantities.evaluate, given, {})
        world, row, place = self._places(values)
        columns = np.zeros_like(values)
        columns.reshape(len(columns), -1, _WIDTH)[world, row] = seed[world, place]
        return columns

    def _places(self, values: Reals) -> tuple[NDArray[Any], ...]:
        """Of each contact: its world, its row in the kernel's lists, and its row in the answer."""
        rows = values.reshape(len(values), values.shape[1] // _WIDTH, _WIDTH)
        is_near = rows[..., _DISTANCE] <= self.constants[0]
        is_listed = (rows[..., 0] > 0) & (is_near | rows[..., _FORCE].any(axis=2))
        return *np.nonzero(is_listed), np.cumsum(is_listed, axis=1)[is_listed] - 1


def list_contacts(
    engine: Engine, state: State, inputs: Stepwise, margin: float, size: int | None, params: object
) -> Contacts:
    own = stepwise_inputs(engine, inputs)
    given, is_squeezed = check_inputs(engine, state, params, *own)
    # Only the user's functions read the time, which may be far beyond what a vector allows.
    time = given["time"][:, None] * bool(engine.functions)
    given["vector"] = side_by_side([given["vector"], time], len(time))
    quantity = _ContactQuantity(tuple(name for name, _, _ in own[1:]), engine.functions)
    listing = _ContactEvaluation(engine, quantity, (0, _WIDTH), (margin,))
    library = arrays.library_of(given.values())
    listed: Any = 0 if is_squeezed else ...
    rows: AnyArray
    if size is None:
        if any(map(tensors.is_transformed, given.values())):
            raise ArgumentError(
                "a transform must know how many contacts there are: give size=, the most that a "
                "world has"
            )
        calls.require_memory_for(engine, given, "contacts", (_WIDTH,))
        rows = listing.answer({name: arrays.to_numpy(name, x) for name, x in given.items()})[ANSWER]
        listed = np.nonzero(rows[..., 0])
    if size is not None or library != "numpy":
        rows = ask(engine, replace(listing, shape=(size or rows.shape[1], _WIDTH)), given)[ANSWER]
    shapes = (rows[..., :2].astype(int) if library != "torch" else rows[..., :2].long()) - 1
    worlds = arrays.convert(np.arange(len(rows))[:, None], [rows])
    world = (worlds + 1) * (shapes[..., 0] >= 0) - 1
    columns = world, shapes, rows[..., _DISTANCE], rows[..., 3:6], rows[..., 6:9], rows[..., _FORCE]
    return Contacts(*(each[listed] for each in columns))
