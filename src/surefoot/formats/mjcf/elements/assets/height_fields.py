"""Read a height field's elevations: from the element, a PNG image or MuJoCo's binary file."""

import warnings
from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.assets.lookup import Assets, describe_guess
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.shapes import MAX_HEIGHTS


def read_heights(reading: Reading, assets: Assets, field: Attributes) -> Floats:
    """`heights[x, y]`, stretched to run from 0 to the third size."""
    if field.has("file"):
        path, is_guess = (search := assets.search(field)).find()
        if path is None:
            raise field.error(f"cannot find the file {field.text('file')!r}. {search}")
        if is_guess:
            reading.repair(field.element, describe_guess(field, path))
        is_image = path.suffix.lower() == ".png" or field.text("content_type", "") == "image/png"
        rows = _read_image(field, path) if is_image else _read_binary(field, path)
    else:
        shape = _checked(field, field.whole("nrow"), field.whole("ncol"))
        if not field.has("elevation"):
            reading.note("assumed", field.element, "has no elevations, so it is flat")
            return np.zeros((2, 2))
        rows = field.numbers("elevation", shape[0] * shape[1]).reshape(shape)[::-1]
    rows = rows - rows.min()
    return np.asarray(rows.T / (rows.max() or 1) * field.numbers("size", 4)[2])


def _checked(field: Attributes, rows: int, columns: int) -> tuple[int, int]:
    if min(rows, columns) < 2 or rows * columns > MAX_HEIGHTS:
        raise field.error(
            f"needs at least 2 × 2 and at most {MAX_HEIGHTS:,} elevations, not {rows} × {columns}"
        )
    return rows, columns


def _read_image(field: Attributes, path: Path) -> Floats:
    """The top of the image is at +y. A colour image gives its red channel."""
    from PIL import Image  # slow to import, and few models need it

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
            _checked(field, image.height, image.width)
            grey = image if image.mode.startswith("I") else image.convert("RGBA").getchannel("R")
            return np.asarray(grey, np.float64)[::-1]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise field.error(f"cannot read the image {path}: {error}") from None


def _read_binary(field: Attributes, path: Path) -> Floats:
    """The counts of rows and of columns, then the rows from −y, at 4 bytes a number."""
    try:
        with path.open("rb") as file:
            shape = _checked(field, *np.frombuffer(file.read(8).ljust(8, b"\0"), "<i4").tolist())
            content = file.read(4 * shape[0] * shape[1] + 1)
    except OSError as error:
        raise field.error(f"cannot read {path}: {error.strerror}") from None
    if len(content) != 4 * shape[0] * shape[1]:
        raise field.error(f"the file {path} is not as long as its header says")
    if not np.isfinite(rows := np.frombuffer(content, "<f4")).all():
        raise field.error(f"the file {path} has elevations that are not finite")
    return rows.astype(np.float64).reshape(shape)
