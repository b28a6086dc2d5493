"""Motion clips: rows of q at a fixed rate, read from a file and resampled."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, FileError
from surefoot.geometry.pose import multiply
from surefoot.model.model import Model

MAX_BYTES = 2**26
_SLACK = 0.5  # rad beyond a joint's limits, which a retargeted clip may stray by


def read_clip(path: Path, model: Model, quaternion: str) -> Floats:
    """The rows of a text file, with the joints in the model's order if a header names them."""
    if path.suffix in (".npy", ".npz", ".pkl"):
        raise FileError(f"{path} is no text file; load it in Python, and pass its rows as clip=")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(f"{path} is larger than a clip's limit of {MAX_BYTES >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise FileError(f"cannot read the clip {path} as UTF-8 text: {error}") from None
    lines = {k: x.strip() for k, x in enumerate(text.splitlines(), 1) if x.strip(" \t,;")}
    comments = [line.lstrip("# ") for line in lines.values() if line.startswith("#")]
    lines = {k: x for k, x in lines.items() if not x.startswith("#")}
    first, last = next(iter(lines), 0), next(reversed(lines.values()), "")
    delimiter = next((each for each in ";\t," if each in last), " ")
    # NumPy writes a header as a comment.
    header = next((x for line in comments if len(x := _cells(line, delimiter)) == model.nq), [])
    rows: list[Any] = []
    for number, line in lines.items():
        cells = _cells(line, delimiter)
        if len(cells) != model.nq:
            raise FileError(f"{path}, line {number}: {_wrong_width(len(cells), model)}")
        values = [_number(cell) for cell in cells]
        is_counting = values == list(range(model.nq))  # as pandas heads unnamed columns
        if number == first and (is_counting or all(x is None for x in values)):
            header = cells
            continue
        for column, value in enumerate(values):
            if value is None or not np.isfinite(value):
                raise FileError(
                    f"{path}, line {number}, column {column + 1}: "
                    f"{cells[column]!r:.40} is no finite number"
                )
        rows.append(values)
    return np.array(rows, float).reshape(-1, model.nq)[:, _columns(path, header, model, quaternion)]


def _cells(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line.rstrip(delimiter)], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))  # files with semicolons may have decimal commas
    except ValueError:
        return None


def _wrong_width(found: int, model: Model) -> str:
    return (
        f"a row has {found} columns, but one for {model.name!r} needs {model.nq}: the base's "
        f"position (3) and quaternion (4), and {model.nq - 7} joints"
    )


def _columns(path: Path, header: Sequence[str], model: Model, quaternion: str) -> list[int]:
    """For each entry of q, its column in the file, as far as the header tells."""
    told = "".join(name[-1:].lower() for name in header[3:7])
    if told in ("wxyz", "xyzw") and told != quaternion:
        raise FileError(f"the header of {path} says that it needs the option quaternion={told}")
    joints, named = [*map(_plain, model.joint_names[1:])], [*map(_plain, header[7:])]
    if sorted(named) == sorted(joints) and len(set(joints)) == len(joints):
        return [*range(7), *(7 + named.index(name) for name in joints)]
    for k, name in enumerate(named):
        if name in joints and name != joints[k]:
            strangers = [each for each in header[7:] if _plain(each) not in joints]
            raise FileError(
                f"{path} has {header[7 + k]!r} where the model has {model.joint_names[1 + k]!r}, "
                "and its header must name each joint once for them to be reordered"
                + "".join(f"; {each!r} is no joint" for each in strangers[:1])
            )
    return list(range(model.nq))


def _plain(name: str) -> str:
    """A joint's name without the case, separators and words in which exporters differ."""
    words = re.split(r"[\W_]+", name.lower())
    return "".join(word for word in words if word not in ("joint", "dof", "rad", "pos"))


def checked_clip(rows: Any, model: Model, quaternion: str) -> Floats:
    """Rows of q whose quaternions are (w, x, y, z), of unit length, and never change sign."""
    q = checks.numbers("clip", rows).astype(float)
    if q.ndim != 2 or len(q) < 2:
        raise ArgumentError(
            f"a clip needs two rows or more of {model.nq} numbers, not the shape {q.shape}"
        )
    if q.shape[1] != model.nq:
        raise ArgumentError(f"in the clip, {_wrong_width(q.shape[1], model)}")
    checks.finite("clip", q, q.shape)
    turns = np.roll(q[:, 3:7], quaternion == "xyzw", axis=1)
    lengths = np.linalg.norm(turns, axis=1)
    for row in np.flatnonzero(abs(lengths - 1) > 0.05):
        raise ArgumentError(
            f"columns 4 to 7 of the clip must be a quaternion, but in frame {row + 1} "
            f"their length is {lengths[row]:.3g}"
        )
    # The cosine of the base's tilt. Quaternions in the other order mostly stand it on its head.
    upright, if_swapped = (
        1 - 2 * (x[:, 1] ** 2 + x[:, 2] ** 2)
        for x in (turns, np.roll(q[:, 3:7], quaternion != "xyzw", axis=1))
    )
    if np.median(upright) < 0.5 < np.median(if_swapped):
        other = "xyzw" if quaternion == "wxyz" else "wxyz"
        raise ArgumentError(
            "the clip's base is mostly lying or upside down, "
            f"but upright with the option quaternion={other}"
        )
    lower, upper = model.joint_lower[6:], model.joint_upper[6:]
    for row, k in np.argwhere((q[:, 7:] < lower - _SLACK) | (q[:, 7:] > upper + _SLACK)):
        raise ArgumentError(
            f"frame {row + 1} of the clip puts {model.joint_names[1 + k]!r} at "
            f"{q[row, 7 + k]:g}, far outside {lower[k]:g} to {upper[k]:g}; "
            "angles are in rad, in the order of the model's joints"
        )
    # Choose the signs so that w starts positive, and each quaternion is near the one before.
    agreement = np.r_[turns[0, 0], (turns[1:] * turns[:-1]).sum(axis=1)]
    flips = np.cumprod(np.where(agreement < 0, -1, 1))
    q[:, 3:7] = turns * (flips / lengths)[:, None]
    return q


def resampled(q: Floats, fps: float, period: float) -> tuple[Floats, Floats]:
    """q and v every `period` seconds, by a cubic spline."""
    from scipy.interpolate import CubicSpline  # slow to import

    spline = CubicSpline(np.arange(len(q)) / fps, q)
    times = period * np.arange(int((len(q) - 1) / fps / period + 1e-9) + 1)
    q, rates = spline(times), spline(times, 1)
    q[:, 3:7] /= np.linalg.norm(q[:, 3:7], axis=1, keepdims=True)
    spins = [
        2 * multiply(a * [1, -1, -1, -1], b)[1:]
        for a, b in zip(q[:, 3:7], rates[:, 3:7], strict=True)
    ]
    return q, np.c_[rates[:, :3], spins, rates[:, 7:]]
