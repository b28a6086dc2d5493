"""`surefoot export`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli.common import MovedTask, TrainingFolder, console


def export(
    folder: TrainingFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="DIR/policy.onnx")
    ] = None,
    task: MovedTask = None,
) -> None:
    """Write a policy as ONNX, and describe its inputs."""
    from surefoot import learn  # which imports PyTorch

    out = out or (folder.parent if folder.is_file() else folder) / "policy.onnx"
    description = learn.export(folder, out, task=task)
    console.print(f"saved     {out}, to be run every {description['period']:g} s")
    console.print('input     "observation", float32, (batch, columns), not normalised')
    for name, (start, stop) in description["observation"].items():
        console.print(f"  {f'{start}:{stop}':8}{name}")
    console.print(f'output    "action", float32, (batch, {description["action_size"]}), within ±1')
    if size := description["memory_size"]:
        console.print(f'input     "memory", float32, (batch, {size}): zeros at first')
        console.print('output    "next_memory", to give as "memory" in the next step')
    for name, text in description["notes"].items():
        console.print(f"{name:10}{text}")
