"""Load a robot from the command line: the flags that stand for `load`'s options."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli.common import Unsupported, only_given
from surefoot.errors import ArgumentError, FileError
from surefoot.formats.loading import load
from surefoot.model.model import Model
from surefoot.model.report import advice_to_inspect, physical_repairs


def _switch(names: str, text: str) -> Any:
    return typer.Option(names, help=text, show_default="as in the file")


@dataclass
class _LoadFlags:
    """Each is named after an option of `load`, and every command that loads a robot has it."""

    floating: Annotated[bool | None, _switch("--floating/--fixed", "Free or fix the base.")] = None
    ground: Annotated[bool | None, _switch("--ground/--no-ground", "The plane z = 0.")] = None
    self_collision: Annotated[
        bool | None,
        _switch("--self-collision/--no-self-collision", "Let the robot's links touch one another."),
    ] = None
    decompose: Annotated[
        bool, typer.Option("--decompose", help="Cut concave meshes into convex pieces.")
    ] = False
    missing_meshes: Annotated[
        str, typer.Option(metavar="error|skip", help="What to do about a missing collision mesh.")
    ] = "error"
    unsupported: Unsupported = None
    package_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--package-path", metavar="DIR", help="Look for meshes here too. May be repeated."
        ),
    ] = None


def with_load_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the load flags to a command, which gets their values in its parameter `loading`.

    A flag that the command declares itself stays its own.
    """
    own = {n: p for n, p in inspect.signature(command).parameters.items() if n != "loading"}
    added = {n: p for n, p in inspect.signature(_LoadFlags).parameters.items() if n not in own}

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(**{name: given[name] for name in own}, loading={n: given[n] for n in added})

    # Typer makes a command's flags from its signature.
    wrapper.__signature__ = inspect.Signature([*(own | added).values()])  # type: ignore[attr-defined]
    return wrapper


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
    """The advice to run `surefoot inspect`, unless a repair's warning has already given it."""
    is_repaired = bool(physical_repairs(model.report))
    return "" if is_repaired else advice_to_inspect(model.report)
