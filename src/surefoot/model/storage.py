"""A model's fields as JSON and arrays, for every kind of file that holds a model."""

import dataclasses
from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.files import VERSIONS, Arrays, Header
from surefoot.model import migration
from surefoot.model.report import ReportEntry
from surefoot.model.visuals import Visual


def pack(
    tables: dict[str, Any], report: tuple[ReportEntry, ...], visuals: tuple[Visual, ...]
) -> tuple[Header, Arrays]:
    arrays = {name: table for name, table in tables.items() if isinstance(table, np.ndarray)}
    header = {
        "version": VERSIONS["model"],
        "names": {name: table for name, table in tables.items() if name not in arrays},
        "report": list(map(dataclasses.astuple, report)),
        "visuals": list(map(dataclasses.astuple, visuals)),
    }
    return header, arrays


def unpack(header: Header, arrays: Arrays) -> dict[str, Any]:
    """The arguments of `Model`, whichever version stored them."""
    if (version := header.get("version", 1)) > VERSIONS["model"]:  # inside another file
        raise FileError(f"its model is of version {version}, and needs a newer Surefoot")
    names = {name: _frozen(value) for name, value in header["names"].items()}
    return migration.up_to_date(names | arrays, version) | {
        "report": tuple(ReportEntry(*entry) for entry in header["report"]),
        "visuals": tuple(Visual(*map(_frozen, entry)) for entry in header.get("visuals", ())),
    }


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
