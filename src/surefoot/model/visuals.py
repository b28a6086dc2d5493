"""How a model looks."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.assets import Assets, read_assets
from surefoot.model.types import SURFACES


@dataclass(frozen=True)
class Visual:
    """A shape that is only drawn. It is no part of the physics, nor of a model's digest."""

    body: str
    type: str  # a shape's, or "mesh"
    size: tuple[float, ...]  # as in `shape_size`, or a mesh's scale
    position: tuple[float, ...]  # in the body's frame
    rotation: tuple[float, ...]
    colour: tuple[float, ...] | None  # red, green, blue and opacity; None leaves a mesh its own
    mesh: str = ""  # the absolute path at which its file was found
    first_object: bool = False  # draw only an OBJ file's first object, as MuJoCo does
    assets: Assets = field(default=(), repr=False, compare=False)  # that file, and its textures

    def __post_init__(self) -> None:
        if self.mesh and not self.assets:
            object.__setattr__(self, "assets", read_assets(Path(self.mesh)))


_GROUND, _STATIC = (0.62, 0.66, 0.6), (0.55, 0.52, 0.5)
_MOVING = np.array([(0.9, 0.55, 0.2), (0.25, 0.5, 0.8), (0.35, 0.7, 0.4), (0.8, 0.35, 0.4)])


def default_colours(shape_types: tuple[str, ...], trees: Integers) -> Floats:
    """Grey for the shapes of tree 0, which is static, and a colour for each other tree in turn."""
    is_ground = np.isin(np.array(shape_types, str), SURFACES)[:, None]
    turns = np.searchsorted(np.unique(trees[trees > 0]), trees) % len(_MOVING)
    return np.where(trees[:, None] > 0, _MOVING[turns], np.where(is_ground, _GROUND, _STATIC))
