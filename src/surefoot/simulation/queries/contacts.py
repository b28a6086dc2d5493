"""List the contacts of a state."""

from typing import NamedTuple

import numpy as np

from surefoot import checks
from surefoot.checks import Integers
from surefoot.errors import ArgumentError
from surefoot.runtime.launcher import MAX_CONTACTS, NO_OVERRIDES
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import queries
from surefoot.simulation.queries.instant import Query, ask


class Contacts(NamedTuple):
    """One row for each point of contact, in the order of the worlds.

    Attributes:
        world: (count,): the number of its world.
        shapes: (count, 2): the numbers of its two shapes, the lower first.
        distance: (count,), in m along the normal. It is negative where the shapes overlap.
        position: (count, 3), in m, in the world's frame.
        normal: (count, 3): a unit vector from the first shape to the second, in world axes.
    """

    world: Integers
    shapes: Integers
    distance: Reals
    position: Reals
    normal: Reals


def find_contacts(engine: Engine, state: object, margin: float, params: object) -> Contacts:
    margin = checks.non_negative("margin", margin)
    given = "margin", [margin], 1
    while True:
        capacity, with_planes = engine.contact_capacity, engine.tables(NO_OVERRIDES)["contacts"]
        shape = 1 + int(with_planes or 0) + capacity, queries.CONTACT_COLUMNS
        answer = ask(engine, state, params, Query(queries.contacts, shape, given))
        if not answer[:, 0, 0].any():
            break
        if not engine.grow_contact_capacity(capacity):
            raise ArgumentError(f"a world has more than {MAX_CONTACTS:,} contacts within margin")
    world, row = np.nonzero((answer[..., 0] > 0) & (-answer[..., 3] <= margin))
    _, shapes, depth, position, normal = np.split(answer[world, row], [1, 3, 4, 7], axis=1)
    normal = np.where(shapes[:, :1] < shapes[:, 1:], normal, -normal)
    return Contacts(world, np.sort(shapes).astype(np.int64), -depth[:, 0], position, normal)
