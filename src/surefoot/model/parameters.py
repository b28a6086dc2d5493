"""The tables of a model that can be replaced, overridden for each world and differentiated."""

from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.schema import SCHEMA
from surefoot.model.table import Table

PARAMETERS = {name: table for name, table in SCHEMA.items() if table.is_parameter}
"""The tables that can be replaced, overridden for each world and differentiated, by name.

Each value is a `Table`, which gives its `shape`, `unit`, `meaning`, `default` and valid range.
"""
# Each lower limit, and the upper one that it must not exceed.
LIMIT_PAIRS = {name: table.not_above for name, table in PARAMETERS.items() if table.not_above}
USER_PARAMETER = Table(float, "1", "", "One that a user's function reads", is_parameter=True)


def find_parameter(name: str) -> Table:
    if name in SCHEMA and name not in PARAMETERS:
        raise ArgumentError(f"{name!r} is no parameter: it is fixed once a model is built")
    if name not in PARAMETERS:
        raise ArgumentError(unknown_name("parameter", name, PARAMETERS))
    return PARAMETERS[name]
