"""How a model looks. It holds its meshes' files, so that it outlives their folder."""

import json
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.model.types import SURFACES

MAX_MESH_BYTES = 256 * 2**20  # of one file

# A saved model gets passed on, so it takes in no other kind of file, whatever a robot names.
_MESHES = ".stl", ".obj", ".dae", ".glb", ".gltf", ".ply", ".off", ".3mf"
IMAGES = ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tga", ".tif", ".tiff"
_COMPANIONS = ".mtl", ".bin", *IMAGES
TEXTURE = "(texture).png"  # among a mesh's assets: the image of the robot's material, of any format
FACES = tuple(f"(face {k}).png" for k in range(6))  # or a cube map's: +x, −x, +y, −y, +z and −z
_SPEC = "(texture).json"
GROUND = "ground"  # the type of a visual that is only a texture, for the plane in which it lies
# How a file names its materials, textures and buffers.
_REFERENCES = {
    ".obj": rb"mtllib[ \t]([^\r\n#]+)",
    ".mtl": rb"(?i)map_Kd[ \t]([^\r\n]+)",
    ".dae": rb"<init_from>([^<]+)",
    ".glb": rb'"uri"\s*:\s*"(?!data:)([^"]+)',
    ".gltf": rb'"uri"\s*:\s*"(?!data:)([^"]+)',
    ".ply": rb"TextureFile[ \t]([^\r\n]+)",
}


@dataclass(frozen=True, eq=False)
class Asset:
    """A file's bytes. They are compressed only when they are first saved, and never parsed here."""

    data: bytes = field(repr=False)
    is_compressed: bool = False
    references: tuple[str, ...] = ()

    @cached_property
    def compressed(self) -> bytes:
        return self.data if self.is_compressed else zlib.compress(self.data, 3)

    def content(self) -> bytes:
        if not self.is_compressed:
            return self.data
        return zlib.decompressobj().decompress(self.data, MAX_MESH_BYTES)


Assets: TypeAlias = tuple[tuple[str, Asset], ...]  # by their paths from the mesh's folder

# Many visuals and models may use one file, which is then read and held once.
_held: WeakValueDictionary[tuple[object, ...], Asset] = WeakValueDictionary()


class TextureSpec(NamedTuple):
    """How a primitive's texture is made and laid on it, as MJCF's texture and material say."""

    is_cube: bool = False
    repeat: Sequence[float] = (1, 1)
    is_uniform: bool = False  # whether it is laid in metres, and not stretched with the primitive
    grid: Sequence[int] = (1, 1)  # the rows and columns of a cube map's faces in one image
    layout: str = ""  # a letter for each of those cells
    builtin: str = "none"  # the pattern of a generated image, which the other fields describe
    pixels: Sequence[int] = (0, 0)  # width and height
    colours: Sequence[Sequence[float]] = ()  # the pattern's two, and the marks'
    mark: str = "none"
    dots: float = 0.0  # the share of the pixels that "random" marks

    def as_asset(self) -> tuple[str, Asset]:
        return _SPEC, Asset(json.dumps(self._asdict()).encode())

    @classmethod
    def among(cls, assets: Mapping[str, Asset]) -> Self:
        return cls(**json.loads(assets[_SPEC].content())) if _SPEC in assets else cls()


def read_image(path: Path) -> Asset | None:
    return _read(path) if path.suffix.lower() in IMAGES else None


def read_assets(mesh: Path) -> Assets:
    """A mesh, and then what it refers to in or below its folder. Nothing if it cannot be read."""
    found: dict[str, Asset] = {}
    wanted = [mesh.name] if mesh.suffix.lower() in _MESHES else []
    for name in wanted:
        if name not in found and (asset := _read(mesh.parent / name)):
            found[name] = asset
            # A file that was named by its place on another machine is looked for beside the mesh.
            places = (x for each in map(Path, asset.references) for x in (each, Path(each.name)))
            wanted += [
                place.as_posix()
                for place in places
                if place.suffix.lower() in _COMPANIONS and is_inside(place)
            ]
    return tuple(found.items())


def is_inside(place: Path) -> bool:
    """Whether a path stays in the folder that it is taken from."""
    return not place.anchor and ".." not in place.parts


def _read(path: Path) -> Asset | None:
    try:
        if not path.is_file() or (status := path.stat()).st_size > MAX_MESH_BYTES:
            return None
        key = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if (asset := _held.get(key)) is None:
            data, pattern = path.read_bytes(), _REFERENCES.get(path.suffix.lower())
            names = re.findall(pattern, data) if pattern else ()
            references = tuple(os.path.normpath(x.decode(errors="replace").strip()) for x in names)
            asset = _held[key] = Asset(data, references=references)
    except OSError:
        return None
    return asset


@dataclass(frozen=True)
class Visual:
    """A shape that is only drawn. It is no part of the physics, nor of a model's digest."""

    body: str
    type: str  # a shape's, "mesh" or `GROUND`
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

    def with_texture(self, image: Path) -> "Visual":
        """Lay an image on a primitive, or on a mesh's texture coordinates, if it can be read."""
        asset = read_image(image) if self.assets or not self.mesh else None
        return replace(self, assets=(*self.assets, (TEXTURE, asset))) if asset else self


_GROUND, _STATIC = (0.62, 0.66, 0.6), (0.55, 0.52, 0.5)
_MOVING = np.array([(0.9, 0.55, 0.2), (0.25, 0.5, 0.8), (0.35, 0.7, 0.4), (0.8, 0.35, 0.4)])


def default_colours(shape_types: tuple[str, ...], trees: Integers) -> Floats:
    """Grey for the shapes of tree 0, which is static, and a colour for each other tree in turn."""
    is_ground = np.isin(np.array(shape_types, str), SURFACES)[:, None]
    turns = np.searchsorted(np.unique(trees[trees > 0]), trees) % len(_MOVING)
    return np.where(trees[:, None] > 0, _MOVING[turns], np.where(is_ground, _GROUND, _STATIC))
