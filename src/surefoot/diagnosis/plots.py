"""Save plots, and draw what led up to a failure."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from surefoot import checks
from surefoot.errors import needs_extra
from surefoot.files import PLOT_STAMP, PathLike, check_destination, write_file
from surefoot.model.model import Model
from surefoot.simulation.failures.failure import Replay

_MAX_LINES = 5  # in each panel, which shows those of the largest magnitude
_EXIF_FORMATS = "jpg", "jpeg", "tif", "tiff", "webp"  # in which Matplotlib writes no metadata
_FORMATS = "png", "svg", "pdf", "eps", "ps", *_EXIF_FORMATS


def plot_replay(model: Model, replay: Replay, path: Path) -> None:
    with needs_extra("A plot", "view"):
        from matplotlib.figure import Figure
    series = replay.series
    dofs = [f"{model.joint_names[joint]} (v[{dof}])" for dof, joint in enumerate(model.dof_joint)]
    actuators = list(model.actuator_names)
    velocities = np.vstack([replay.start_v, series["v"]])
    panels = {
        "velocity": (np.r_[replay.ctrl_time[0], replay.time], velocities, dofs),
        "control": (replay.ctrl_time, replay.ctrl, actuators),
        "actuator force": (replay.time, series["actuator_force"], actuators),
        "energy (J)": (replay.time, series["energy"][:, None], []),
        "parts": (replay.time, series["parts"][:, None], []),
    }
    panels = {label: x for label, x in panels.items() if x[1].size or label == "velocity"}
    figure = Figure(figsize=(10, 9), layout="constrained")
    figure.suptitle(replay.verdict, wrap=True, parse_math=False)
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (label, (time, values, names)) in zip(column, panels.items(), strict=True):
        values = np.where(np.abs(values) < 1e30, values, np.nan)  # the title reports huge values
        largest = np.argsort(-np.nan_to_num(np.abs(values), nan=np.inf).max(axis=0))[:_MAX_LINES]
        lines = axes.plot(time, values[:, largest], ".-", markersize=4) if len(largest) else []
        if replay.failure:
            axes.axvline(replay.failure.time, color="red", linestyle=":")
        axes.set_ylabel(label)
        if names:
            labels = [names[k].replace("$", r"\$") for k in largest]
            axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    axes.set_xlabel("time (s)")
    save_plot(figure, path)


def plot_path(path: PathLike, kind: str = "plot") -> Path:
    """Check a plot's destination and format early, so that a mistake wastes no simulation."""
    with needs_extra("A plot", "view"):
        import matplotlib  # noqa: F401
    file = check_destination(path, kind)
    checks.one_of("plot format", _format(file), _FORMATS)
    return file


def save_plot(figure: Any, path: Path, kind: str = "plot", **options: Any) -> None:
    from PIL import ExifTags, Image

    suffix, content = _format(plot_path(path, kind)), io.BytesIO()
    if suffix in _EXIF_FORMATS:
        (tags := Image.Exif())[ExifTags.Base.Software] = PLOT_STAMP
        options["pil_kwargs"] = {"exif": tags}
    else:
        options["metadata"] = {"Software" if suffix == "png" else "Creator": PLOT_STAMP}
    figure.savefig(content, format=suffix, **options)
    write_file(path, kind, content.getvalue())


def _format(path: Path) -> str:
    return path.suffix[1:].lower() or "png"
