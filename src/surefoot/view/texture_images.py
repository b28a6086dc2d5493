"""The image of a primitive's texture: read from its files, or generated as MuJoCo generates it."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from PIL import Image

from surefoot.checks import Floats
from surefoot.errors import SurefootWarning
from surefoot.model.visuals import FACES, TEXTURE, Asset, Assets, TextureSpec

# A cube map's faces are +x, −x, +y, −y, +z and −z, in rows of three in one image.
ATLAS = 3, 2  # columns and rows
_FACE_LETTERS = "RLUDFB"  # in MJCF's `gridlayout`
_MAX_SIDE = 512  # pixels, of a face or of a generated image


class Paint(NamedTuple):
    spec: TextureSpec
    image: Image.Image


def paint_of(assets: Assets) -> Paint | None:
    """That of a primitive's visual. One that is damaged gives a warning, and is left out."""
    if not (files := dict(assets)):
        return None
    try:
        spec = TextureSpec.among(files)
        if not spec.is_cube:
            return Paint(spec, _read(files[TEXTURE]) if TEXTURE in files else _generated(spec))
        return Paint(spec, _atlas(_faces(spec, files)))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = "it is no image" if isinstance(error, OSError) else error
        warnings.warn(f"a texture is left out, since {cause}", SurefootWarning, stacklevel=2)
        return None


def _read(asset: Asset) -> Image.Image:
    return Image.open(io.BytesIO(asset.content())).convert("RGB")


def _faces(spec: TextureSpec, files: dict[str, Asset]) -> list[Image.Image]:
    if spec.builtin != "none":
        return [_generated(spec, face) for face in range(6)]
    blank = _as_image(np.array([[spec.colours[0]]]))
    if TEXTURE not in files:
        return [_read(files[name]) if name in files else blank for name in FACES]
    image, (rows, columns) = _read(files[TEXTURE]), spec.grid
    if rows == columns == 1:
        return [image] * 6
    if min(rows, columns) < 1 or len(spec.layout) != rows * columns:
        raise ValueError(f"its gridlayout {spec.layout!r} does not fill its gridsize")
    width, height, faces = image.width // columns, image.height // rows, []
    for cell in map(spec.layout.find, _FACE_LETTERS):
        left, top = cell % columns * width, cell // columns * height
        faces.append(image.crop((left, top, left + width, top + height)) if cell >= 0 else blank)
    return faces


def _atlas(faces: list[Image.Image]) -> Image.Image:
    side, (columns, rows) = min(max(face.width for face in faces), _MAX_SIDE), ATLAS
    atlas = Image.new("RGB", (columns * side, rows * side))
    for k, face in enumerate(faces):
        atlas.paste(face.resize((side, side)), (k % columns * side, k // columns * side))
    return atlas


def _generated(spec: TextureSpec, face: int | None = None) -> Image.Image:
    """A builtin image, or one face of a builtin cube map, whose up is +y."""
    width, height = (min(max(count, 2), _MAX_SIDE) for count in spec.pixels)
    height = height if face is None else width
    row, column = np.indices((height, width))
    if spec.builtin == "checker":
        is_odd = (row < height // 2) != (column < width // 2)
        share = is_odd != (face in (4, 5))  # of the second colour
    elif spec.builtin == "gradient":
        share = _gradient(2 * column / (width - 1) - 1, 1 - 2 * row / (height - 1), face)
    else:
        share = np.full(row.shape, face == 3)
    first, second, mark = np.array(spec.colours)
    pixels = first + share[..., None] * (second - first)
    if spec.mark == "edge":
        pixels[[0, -1]] = pixels[:, [0, -1]] = mark
    elif spec.mark == "cross":
        pixels[[(height - 1) // 2, height // 2]] = pixels[:, [(width - 1) // 2, width // 2]] = mark
    elif spec.mark == "random":
        pixels[np.random.default_rng(face or 0).random(row.shape) < spec.dots] = mark
    return _as_image(pixels)


def _gradient(x: Floats, y: Floats, face: int | None) -> Floats:
    """The share of the second colour, which grows outwards in an image and downwards on a cube."""
    if face is None:
        along = np.minimum(np.hypot(x, y), 1)
    else:
        up = {2: 1.0, 3: -1.0}.get(face, y)
        along = np.arccos(up / np.sqrt(1 + x**2 + y**2)) / np.pi
    centred = 2 * along - 1
    return np.asarray(0.5 + centred / np.sqrt(2 + 2 * centred**2))


def _as_image(pixels: Floats) -> Image.Image:
    return Image.fromarray((255 * pixels).astype(np.uint8))
