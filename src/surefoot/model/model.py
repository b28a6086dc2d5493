"""`Model`: immutable, validated tables."""

from __future__ import annotations

import dataclasses
import hashlib
import importlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.files import Arrays, Header, PathLike, reading_archive, save_archive
from surefoot.model import storage
from surefoot.model.by_name import PartsByName
from surefoot.model.parameters import find_parameter
from surefoot.model.schema import SCHEMA
from surefoot.model.validation import validate
from surefoot.model.variants import variant_params


@dataclass(frozen=True, eq=False, repr=False)
class Model(PartsByName):
    """What is simulated. A model never changes: `replace` makes another.

    Body 0 is the world, and a parent comes before its children. A body without a joint is fixed
    to its parent. A dof's units are given for one that turns: one that slides has m for rad, and N
    for N m. Quaternions are (w, x, y, z).

    Attributes:
        name: The robot's or the scene's.
        timestep: The step in s that its file asks for, or None. A simulator takes it unless it is
            given `dt`.
        report: What was repaired, assumed or ignored while it was made.
        visuals: The shapes that are only drawn.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        validate(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hash of the tables. Models with one digest give the same bits."""
        digest = hashlib.sha256()
        only_drawn = ("light_", *["camera_"] * bool((self.site_camera < 0).all()))
        for name, table in storage.stored_tables(self).items():
            if name.startswith(only_drawn):
                continue
            is_array = isinstance(table, np.ndarray)
            digest.update(json.dumps([name, table.shape if is_array else table]).encode())
            digest.update(table.tobytes() if is_array else b"")
        return digest.hexdigest()

    def replace(self, **changes: ArrayLike) -> Model:
        """Make a model with other parameters or another `default_q`.

        Args:
            **changes: New values, by the names in `PARAMETERS` or as `default_q`. Each has its
                table's shape and unit, or is one number for every entry.

        Returns:
            The new model. Nothing else in it is worked out again.
        """
        tables: dict[str, Any] = {}
        for name, value in changes.items():
            if name != "default_q":
                find_parameter(name)
            tables[name] = checks.shaped(name, value, getattr(self, name).shape)
        return dataclasses.replace(self, **tables)

    def variant_params(self, choice: ArrayLike | Mapping[str, ArrayLike]) -> dict[str, Any]:
        """Get the parameters that give each world one of the variants of `add_variants`.

        Args:
            choice: A variant's number, or (worlds,) of them. With several lists, it maps their
                names to such choices. In a task's `randomise` it may be a traced number, which is
                rounded down.

        Returns:
            Each parameter in which variants differ, for `params=`, `replace` or `randomise`. It has
            a worlds axis if the choice has one.
        """
        return variant_params(self, choice)

    def save(self, path: PathLike) -> None:
        """Write the exact tables, the report and the visuals, for `Model.load`.

        Args:
            path: The file to write, which is a NumPy archive.
        """
        save_archive(path, "model", *self.pack())

    def export(self, path: PathLike) -> None:
        """Write the model as MJCF, which MuJoCo and `load` read. MuJoCo need not be installed.

        Visual meshes and large assets go into a folder beside it: `robot_assets` for `robot.xml`.
        A `SurefootWarning` names whatever MuJoCo will lack.

        Args:
            path: A name that ends in .xml. A file that is there is replaced only if it is empty or
                an MJCF file that Surefoot exported.

        Raises:
            ArgumentError: MJCF cannot describe a part at all, such as a plane that moves.
        """
        # By name, since the formats are a layer above the model.
        importlib.import_module("surefoot.formats.mjcf.export").write_mjcf(self, path)

    @staticmethod
    def load(path: PathLike) -> Model:
        """Read a model that this release or an earlier one saved.

        Args:
            path: The file that `save` wrote.

        Returns:
            The model.
        """
        with reading_archive(path, "model") as content:
            return Model.unpack(*content)

    def pack(self, *, meshes: bool = True) -> tuple[Header, Arrays]:
        """Turn the model into JSON and arrays, to store it inside another file.

        Args:
            meshes: Whether to include its visuals' files, and not only their paths.

        Returns:
            A header that JSON can hold, and arrays by their names.
        """
        return storage.pack(self, meshes)

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> Model:
        """Undo `pack`, whichever release did it.

        Args:
            header: The first result of `pack`.
            arrays: The second.

        Returns:
            The model.
        """
        return Model(**storage.unpack(header, arrays))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{n}={getattr(self, n)}" for n in ("nq", "nv", "nu", "nbody", "nshape"))
        return f"Model({self.name!r}, {sizes})"


Model.__doc__ = f"{Model.__doc__}".rstrip() + "".join(
    f"\n        {name}: ({table.shape}){table.unit and ', in '}{table.unit}. {table.meaning}."
    for name, table in SCHEMA.items()
)
