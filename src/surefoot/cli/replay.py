"""`surefoot replay`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli.common import console
from surefoot.diagnosis.plots import plot_path, plot_replay
from surefoot.errors import SurefootError
from surefoot.simulation.failure import Failure


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved failure.")],
    plot: Annotated[Path | None, typer.Option(show_default="FILE with .png added")] = None,
) -> None:
    """Run a failed world again, alone, and plot what led up to its failure."""
    failure = Failure.load(file)
    plot = plot_path(plot or file.with_name(file.name + ".png"))
    console.print(f"{failure.status.name}: {failure}")
    result = failure.replay()
    if result.is_exact:
        console.print("Reproduced bit for bit.")
    plot_replay(failure, result, plot)
    console.print(f"Plotted {len(result.ctrl)} control(s) and what they led to in {plot}")
    if not len(result.time):
        console.print("It failed in the first step of its call, so there is little history.")
    if not result.is_exact:
        raise SurefootError("the replay ended differently; was the file saved by another release?")
