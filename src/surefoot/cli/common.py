"""The arguments that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer
from rich.console import Console

from surefoot.errors import ArgumentError

# Names come from robot files, so nothing that is printed is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Robot: TypeAlias = Annotated[
    str,
    typer.Argument(
        metavar="ROBOT",
        help="A URDF, xacro, MJCF or USD file, a saved .npz model, 'quadruped' or 'cartpole'.",
    ),
]
TrainingFolder: TypeAlias = Annotated[
    Path, typer.Argument(metavar="DIR", help="The folder that `surefoot train` wrote.")
]
MovedTask: TypeAlias = Annotated[
    str | None, typer.Option("--task", metavar="TASK", help="Your task, if its file has moved.")
]
TaskOptions: TypeAlias = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME=VALUE", help="An option of the task.")
]
Unsupported: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="error|skip",
        help="What to do about a force or a part that cannot be simulated.",
        show_default="error",
    ),
]
Control: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="torque|position|velocity",
        help="Replace the actuators by ones of this kind.",
        show_default="the file's own",
    ),
]
Dt: TypeAlias = Annotated[
    float | None,
    typer.Option(help="The length of a step, in seconds.", show_default="the file's, or 0.005"),
]
Dtype: TypeAlias = Annotated[str, typer.Option(metavar="float32|float64")]
DeviceName: TypeAlias = Annotated[str, typer.Option("--device", metavar="cpu|cuda|cuda:N")]
Threads: TypeAlias = Annotated[int | None, typer.Option(show_default="one for each core")]
CameraName: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="Film through this camera of the model.")
]
Video: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="FILE.gif|FILE.mp4", help="Film the first world.")
]


def parse_pairs(texts: list[str] | None) -> dict[str, Any]:
    for text in texts or ():
        if "=" not in text:
            raise ArgumentError(f"expected NAME=VALUE, not {text!r}")
    named = (text.split("=", 1) for text in texts or ())
    return {name: parse_value(value) for name, value in named}


def parse_value(text: str) -> Any:
    """Parse JSON, a list with commas, or else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return [parse_value(part.strip()) for part in text.split(",")] if "," in text else text


def only_given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
