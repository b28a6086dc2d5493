"""The arguments that several commands share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer
from rich.console import Console

from surefoot.errors import ArgumentError, FileError
from surefoot.formats.loading import load
from surefoot.model.model import Model
from surefoot.model.report import advice_to_inspect, physical_repairs

# Names come from robot files, so nothing that is printed is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Robot: TypeAlias = Annotated[
    str,
    typer.Argument(
        metavar="ROBOT",
        help="A URDF, xacro or MJCF file, a saved .npz model, 'quadruped' or 'cartpole'.",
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
Floating: TypeAlias = Annotated[
    bool | None,
    typer.Option("--floating/--fixed", help="Free or fix the base.", show_default="as in the file"),
]
Ground: TypeAlias = Annotated[
    bool | None,
    typer.Option("--ground/--no-ground", help="The plane z = 0.", show_default="as in the file"),
]
SelfCollision: TypeAlias = Annotated[
    bool | None,
    typer.Option(
        "--self-collision/--no-self-collision",
        help="Let the robot's links touch one another.",
        show_default="as in the file",
    ),
]
PackagePaths: TypeAlias = Annotated[
    list[Path] | None,
    typer.Option(
        "--package-path", metavar="DIR", help="Look for meshes here too. May be repeated."
    ),
]
Decompose: TypeAlias = Annotated[
    bool, typer.Option("--decompose", help="Cut concave meshes into convex pieces.")
]
MissingMeshes: TypeAlias = Annotated[
    str, typer.Option(metavar="error|skip", help="What to do about a missing collision mesh.")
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
Video: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="FILE.gif|FILE.mp4", help="Film the first world.")
]


def load_options(**flags: Any) -> dict[str, Any]:
    """Those of `load`'s options that the command line has changed."""
    usual = {"decompose": False, "strict": False, "missing_meshes": "error", "package_paths": []}
    return {name: value for name, value in only_given(**flags).items() if value != usual.get(name)}


def load_robot(robot: str, **flags: Any) -> Model:
    """A robot's file, with `load`'s options, or a saved model."""
    options = load_options(**flags)
    if not robot.lower().endswith(".npz"):
        with naming_flags():
            return load(robot, **options)
    if options:
        raise ArgumentError(f"{robot} is a saved model, which takes no options for loading")
    return Model.load(robot)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Where an error advises an option of `load`, advise its flag."""
    try:
        yield
    except FileError as error:
        message = str(error).replace('unsupported="skip"', "--unsupported skip")
        raise FileError(message.replace('missing_meshes="skip"', "--missing-meshes skip")) from None


def unwarned_advice(model: Model) -> str:
    """`advice_to_inspect`, unless the warning of a repair has given it."""
    is_repaired = bool(physical_repairs(model.report))
    return "" if is_repaired else advice_to_inspect(model.report)


def pairs(texts: list[str] | None) -> dict[str, Any]:
    for text in texts or ():
        if "=" not in text:
            raise ArgumentError(f"expected NAME=VALUE, not {text!r}")
    named = (text.split("=", 1) for text in texts or ())
    return {name: parse_value(value) for name, value in named}


def parse_value(text: str) -> Any:
    """JSON, a list with commas, or else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return [parse_value(part.strip()) for part in text.split(",")] if "," in text else text


def only_given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
