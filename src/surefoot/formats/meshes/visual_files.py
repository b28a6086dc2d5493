"""Read the triangles and colours of a visual's mesh."""

import io
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import FileError, SurefootWarning
from surefoot.formats.meshes.reading import read_parts
from surefoot.geometry.meshes import Mesh
from surefoot.model.visuals import IMAGES, TEXTURE, Asset, Assets, Visual, is_inside

VisualFile: TypeAlias = tuple[str, Assets, bool]
_PLY = """ply
format binary_little_endian 1.0
element vertex {}
property float x
property float y
property float z
element face {}
property list uchar int vertex_indices
end_header
"""


class Texture(NamedTuple):
    image: Any  # Pillow's, in RGB
    corners: Floats  # (triangles, 3, 2): the coordinates in it, from its lower left
    is_robots: bool  # whether the robot's file gave it, in which case the visual's colour tints it


class VisualPart(NamedTuple):
    """The triangles of a visual that share one material, in the visual's own frame."""

    vertices: Floats
    triangles: Integers
    colour: tuple[float, ...] | None  # red, green, blue and opacity
    texture: Texture | None = None  # whose mean is `colour`


def visual_file(visual: Visual) -> VisualFile:
    """A key that is equal for visuals with the same parts."""
    return visual.mesh, visual.assets, visual.first_object


def as_asset(mesh: Mesh) -> Asset:
    """A PLY file, for a mesh that has no file of its own to be drawn from."""
    faces = np.zeros(len(mesh.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.triangles
    header = _PLY.format(len(mesh.vertices), len(faces)).encode()
    return Asset(header + mesh.vertices.astype("<f4").tobytes() + faces.tobytes())


def read_visual(visual: Visual) -> list[VisualPart]:
    """Read a part for each material, from the files that the model holds or else from disk."""
    import trimesh  # slow to import

    with tempfile.TemporaryDirectory() as folder:
        try:
            for name, asset in visual.assets:
                if not is_inside(Path(name)):
                    raise ValueError(f"its file {name!r} lies outside its folder")
                (copy := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(asset.content())
            path = Path(folder, visual.assets[0][0]) if visual.assets else Path(visual.mesh)
            if not path.is_file():
                raise ValueError("there is no such file")
            textured = any(name.lower().endswith(IMAGES) for name, _ in visual.assets)
            found = read_parts(
                path, first_object=visual.first_object, materials=True, textured=textured
            )
            override = _material_image(visual)
            parts = [_part(each, override) for each in found if isinstance(each, trimesh.Trimesh)]
            if not any(len(part.triangles) for part in parts):
                raise ValueError("it has no triangles")
        except Exception as error:  # a damaged texture can raise anything
            cause = error.__cause__ or error  # the cause does not name the temporary copy
            raise FileError(f"cannot read the visual mesh {visual.mesh}: {cause}") from error
    return parts


def _material_image(visual: Visual) -> Any:
    """The texture that the robot's file gives the visual. A damaged one only gives a warning."""
    from PIL import Image

    if (asset := dict(visual.assets).get(TEXTURE)) is None:
        return None
    try:
        return Image.open(io.BytesIO(asset.content())).convert("RGB")
    except OSError:
        message = f"the texture of {visual.mesh} is not an image that can be read; it is left out"
        warnings.warn(message, SurefootWarning, stacklevel=2)
        return None


def _part(mesh: Any, override: Any) -> VisualPart:
    """Convert a mesh of trimesh's. The image `override`, if any, replaces its own texture."""
    import trimesh

    look, colour, texture, image = mesh.visual, None, None, override
    if look.kind == "texture" and image is None:
        material = look.material
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        if image is None:
            colour = material.main_color
        elif image.size == (2, 2):  # trimesh's stand-in, for coordinates without a texture
            image = None
    elif look.kind and image is None:
        colour = look.main_color
    if image is not None:
        image = image.convert("RGB")
        colour = np.array(image.resize((1, 1)).getpixel((0, 0)))
        uv = getattr(look, "uv", None)
        if uv is not None and len(uv) == len(mesh.vertices) and np.isfinite(uv).all():
            texture = Texture(image, np.asarray(uv)[mesh.faces, :2], override is not None)
    own = None if colour is None else (*(colour[:3] / 255).tolist(), 1.0)
    # STL repeats each vertex, which would make a page several times as large.
    welded = trimesh.Trimesh(mesh.vertices, mesh.faces, process=True)
    return VisualPart(np.asarray(welded.vertices), np.asarray(welded.faces), own, texture)
