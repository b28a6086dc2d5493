"""`surefoot replay`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli.common import console
from surefoot.diagnosis.plots import plot_path, plot_replay
from surefoot.errors import FileError
from surefoot.simulation.failures.failure import Failure


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved failure.")],
    plot: Annotated[Path | None, typer.Option(show_default="FILE with .png added")] = None,
) -> None:
    """Run a failed world again, alone, and plot what led up to its failure."""
    failure = Failure.load(file)
    plot = plot_path(plot) if plot else _plot_beside(file)
    result = failure.replay()
    console.print(result.verdict)
    if not result.is_exact:
        console.print(f"When it was saved: {failure.status.name}: {failure}")
        console.print("Another release of Surefoot may compute other bits from the same inputs.")
    plot_replay(failure.model, result, plot)
    console.print(f"Plotted {len(result.ctrl)} control(s) and what they led to in {plot}")
    if result.failure and not len(result.time):
        console.print("It failed in the first step of its call, so there is little history.")
    if not result.is_exact:
        raise typer.Exit(1)


def _plot_beside(file: Path, number: int = 1) -> Path:
    """FILE.png, or FILE.2.png and so on where a file that may not be replaced has the name."""
    path = file.with_name(file.name + (".png" if number == 1 else f".{number}.png"))
    try:
        return plot_path(path)
    except FileError:
        if not os.path.lexists(path):
            raise
    return _plot_beside(file, number + 1)
