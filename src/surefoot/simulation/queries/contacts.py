"""List the contacts of a state."""

from typing import NamedTuple

import numpy as np

from surefoot import checks
from surefoot.checks import Integers
from surefoot.errors import ArgumentError
from surefoot.physics import queries
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import MAX_CONTACTS, Engine
from surefoot.simulation.queries.instant import ask


class Contacts(NamedTuple):
    """One row for each point of contact, in the order of the worlds."""

    world: Integers
    shapes: Integers  # (count, 2), the lower number first
    distance: Reals  # negative where the shapes overlap
    position: Reals  # (count, 3)
    normal: Reals  # (count, 3), from the first shape to the second


def find_contacts(engine: Engine, state: object, margin: float, params: object) -> Contacts:
    margin = checks.non_negative("margin", margin)
    given = "margin", [margin], 1
    while True:
        factor, tables = engine.room_factor, engine.tables(frozenset())
        shape = 1 + int(tables["contacts"] or 0) + int(tables["room"] or 0), queries.CONTACT_COLUMNS
        answer = ask(engine, queries.contacts, state, params, shape, given)
        if not answer[:, 0, 0].any():
            break
        if not engine.make_room(factor):
            raise ArgumentError(f"a world has more than {MAX_CONTACTS:,} contacts within margin")
    world, row = np.nonzero((answer[..., 0] > 0) & (-answer[..., 3] <= margin))
    _, shapes, depth, position, normal = np.split(answer[world, row], [1, 3, 4, 7], axis=1)
    normal = np.where(shapes[:, :1] < shapes[:, 1:], normal, -normal)
    return Contacts(world, np.sort(shapes).astype(np.int64), -depth[:, 0], position, normal)
