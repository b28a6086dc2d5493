"""Draw what led up to a failure."""

from pathlib import Path

import numpy as np

from surefoot.errors import FileError, SurefootError
from surefoot.simulation.failure import Failure, Replay

_MOST_LINES = 5  # in a panel: the largest


def plot_replay(failure: Failure, replay: Replay, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise SurefootError("plots need Matplotlib: pip install matplotlib") from None
    model, series = failure.model, replay.series
    dofs = [f"{model.joint_names[joint]} (v[{dof}])" for dof, joint in enumerate(model.dof_joint)]
    panels = {
        "velocity": (series["v"], dofs),
        "actuator force": (series["actuator_force"], list(model.actuator_names)),
        "energy (J)": (series["energy"][:, None], []),
        "parts": (series["parts"][:, None], []),
    }
    figure = Figure(figsize=(10, 9), layout="constrained")
    figure.suptitle(str(failure), wrap=True, parse_math=False)
    for axes, (label, (values, names)) in zip(
        figure.subplots(len(panels), sharex=True), panels.items(), strict=True
    ):
        largest = np.argsort(-np.abs(values).max(axis=0, initial=0))[:_MOST_LINES]
        lines = (
            axes.plot(replay.time, values[:, largest], ".-", markersize=3) if len(largest) else []
        )
        axes.axvline(failure.time, color="red", linestyle=":")
        axes.set_ylabel(label)
        if names:
            labels = [names[k].replace("$", r"\$") for k in largest]
            axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    axes.set_xlabel("time (s)")
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot write {path}: {error}") from None
