"""The choices that a caller can make when a robot file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.files import PathLike, as_path
from surefoot.formats.meshes.decomposition import concavity_threshold
from surefoot.model.terrain import Terrain
from surefoot.model.types import CONTROLS

FROM_STRING = "<string>"  # the name of the file that a text counts as


@dataclass(frozen=True)
class Options:
    """See `load`. None follows the file."""

    floating: bool | None = None
    ground: bool | Terrain | None = None
    self_collision: bool | None = None
    control: str | None = None
    kp: ArrayLike | None = None
    kd: ArrayLike | None = None
    armature: float | None = None
    friction: float | None = None
    contact: str | None = None
    decompose: bool | float = False
    convex: bool = False
    missing_meshes: str = "error"
    package_paths: Sequence[PathLike] = ()
    xacro_args: Mapping[str, str | float] | None = None
    strict: bool = False
    unsupported: str = "error"

    def __post_init__(self) -> None:
        for name in ("floating", "self_collision"):
            if getattr(self, name) is not None:
                checks.flag(name, getattr(self, name))
        if not isinstance(self.ground, bool | np.bool | Terrain | None):
            raise ArgumentError(f"ground must be True or False, or a Terrain, not {self.ground!r}")
        concavity_threshold(self.decompose)
        if self.control is not None:
            checks.one_of("control", self.control, CONTROLS)
        if self.contact is not None:
            checks.one_of("contact", self.contact, ["mujoco"])
        if self.kp is not None and self.control != "position":
            raise ArgumentError('kp needs control="position"')
        if self.kd is not None and self.control not in ("position", "velocity"):
            raise ArgumentError('kd needs control="position" or control="velocity"')
        for name in ("armature", "friction"):
            if getattr(self, name) is not None:
                checks.non_negative(name, getattr(self, name))
        checks.one_of("missing_meshes", self.missing_meshes, ["error", "skip"])
        checks.one_of("unsupported", self.unsupported, ["error", "skip"])
        if not isinstance(self.package_paths, list | tuple):
            raise ArgumentError("package_paths must be a list of folders")
        checks.flag("convex", self.convex)
        checks.flag("strict", self.strict)
        if not isinstance(self.xacro_args, Mapping | None) or not all(
            isinstance(name, str) and isinstance(value, str | Real | PurePath)
            for name, value in (self.xacro_args or {}).items()
        ):
            raise ArgumentError(
                f"xacro_args must map names to strings or numbers, not {self.xacro_args!r}"
            )

    @property
    def has_terrain(self) -> bool:
        return isinstance(self.ground, Terrain)

    @property
    def xacro_values(self) -> dict[str, str]:
        """As they would be typed on xacro's command line."""
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in (self.xacro_args or {}).items()
        }

    @property
    def package_folders(self) -> list[Path]:
        return [as_path("each of package_paths", path).absolute() for path in self.package_paths]
