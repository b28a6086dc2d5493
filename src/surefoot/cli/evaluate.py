"""`surefoot eval`."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from surefoot.cli.common import (
    CameraName,
    DeviceName,
    MovedTask,
    TaskOptions,
    Threads,
    TrainingFolder,
    Video,
    console,
    parse_pairs,
)


def evaluate(
    folder: TrainingFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    engine: Annotated[str, typer.Option(metavar="surefoot|mujoco")] = "surefoot",
    episodes: int = 200,
    seed: int = 0,
    disturbed: Annotated[
        bool, typer.Option("--disturbed", help="Keep the pushes and randomisation of training.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the metrics, and the footfalls.")
    ] = None,
    video: Video = None,
    camera: CameraName = None,
    device: DeviceName = "cpu",
    threads: Threads = None,
    task: MovedTask = None,
    option: TaskOptions = None,
) -> None:
    """Score a policy on unseen episodes, with stiff contact and all collision shapes."""
    from surefoot import learn  # which imports PyTorch

    scores = learn.evaluate(
        folder,
        episodes=episodes,
        seed=seed,
        engine=engine,
        disturbed=disturbed,
        plot=plot,
        video=video,
        camera=camera,
        device=device,
        threads=threads,
        task=task,
        options=parse_pairs(option),
    )
    if as_json:
        print(json.dumps(scores))
        return
    for name, value in scores.items():
        is_measured = isinstance(value, float | list)
        text = ", ".join(f"{each:.4g}" for each in np.ravel(value)) if is_measured else value
        console.print(f"{name:20}{text}")
