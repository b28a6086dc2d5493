"""A model's fields as JSON and arrays, for every kind of file that holds a model."""

import dataclasses
from typing import Any

import numpy as np

from surefoot.errors import FileError
from surefoot.files import VERSIONS, Arrays, Header
from surefoot.model import migration
from surefoot.model.assets import Asset
from surefoot.model.report import ReportEntry
from surefoot.model.visuals import Visual

_ASSET = "asset_"  # and a number: the name of the array that holds a file, compressed by zlib


def pack(
    tables: dict[str, Any],
    report: tuple[ReportEntry, ...],
    visuals: tuple[Visual, ...],
    meshes: bool,
) -> tuple[Header, Arrays]:
    arrays = {name: table for name, table in tables.items() if isinstance(table, np.ndarray)}
    numbers: dict[bytes, int] = {}  # so that equal files are stored once
    looks = [
        [
            *(getattr(visual, each.name) for each in dataclasses.fields(visual) if each.compare),
            {
                name: numbers.setdefault(x.compressed, len(numbers))
                for name, x in visual.assets
                if meshes
            },
        ]
        for visual in visuals
    ]
    header = {
        "version": VERSIONS["model"],
        "names": {name: table for name, table in tables.items() if name not in arrays},
        "report": list(map(dataclasses.astuple, report)),
        "visuals": looks,
    }
    assets = {f"{_ASSET}{k}": np.frombuffer(data, np.uint8) for data, k in numbers.items()}
    return header, arrays | assets


def unpack(header: Header, arrays: Arrays) -> dict[str, Any]:
    """The arguments of `Model`, whichever version stored them."""
    if (version := header.get("version", 1)) > VERSIONS["model"]:  # inside another file
        raise FileError(f"its model is of version {version}, and needs a newer Surefoot")
    names = {name: _frozen(value) for name, value in header["names"].items()}
    assets = {n: Asset(x.tobytes(), True) for n, x in arrays.items() if n.startswith(_ASSET)}
    tables = {name: table for name, table in arrays.items() if name not in assets}
    return migration.up_to_date(names | tables, version) | {
        "report": tuple(ReportEntry(*entry) for entry in header["report"]),
        "visuals": tuple(_visual(entry, assets) for entry in header.get("visuals", ())),
    }


def _visual(entry: list[Any], assets: dict[str, Asset]) -> Visual:
    """Before version 4 an entry ends with its mesh's path, from which the mesh is then read."""
    *fields, numbers = entry if isinstance(entry[-1], dict) else [*entry, {}]
    own = tuple((name, assets[f"{_ASSET}{number}"]) for name, number in numbers.items())
    names = (each.name for each in dataclasses.fields(Visual))
    return Visual(**dict(zip(names, map(_frozen, fields), strict=False)), assets=own)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
