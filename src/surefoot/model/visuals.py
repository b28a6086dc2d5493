"""How a model looks. It holds its meshes' files, so that it outlives their folder."""

import os
import re
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias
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

    def with_texture(self, image: Path) -> "Visual":
        """Lay an image on its mesh's texture coordinates, if both files could be read."""
        asset = _read(image) if self.assets and image.suffix.lower() in IMAGES else None
        return replace(self, assets=(*self.assets, (TEXTURE, asset))) if asset else self


_GROUND, _STATIC = (0.62, 0.66, 0.6), (0.55, 0.52, 0.5)
_MOVING = np.array([(0.9, 0.55, 0.2), (0.25, 0.5, 0.8), (0.35, 0.7, 0.4), (0.8, 0.35, 0.4)])


def default_colours(shape_types: tuple[str, ...], trees: Integers) -> Floats:
    """Grey for the shapes of tree 0, which is static, and a colour for each other tree in turn."""
    is_ground = np.isin(np.array(shape_types, str), SURFACES)[:, None]
    turns = np.searchsorted(np.unique(trees[trees > 0]), trees) % len(_MOVING)
    return np.where(trees[:, None] > 0, _MOVING[turns], np.where(is_ground, _GROUND, _STATIC))
