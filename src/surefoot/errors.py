"""The errors and warnings that a user can cause."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class SurefootError(Exception):
    """The base of every error that a user can cause."""


class ArgumentError(SurefootError, ValueError):
    """An argument has the wrong shape, type or value."""


class ModelError(SurefootError, ValueError):
    """A model cannot be built or simulated as described."""


class FileError(SurefootError):
    """A file is missing, malformed or uses something that Surefoot cannot simulate."""


class TraceError(SurefootError, TypeError):
    """Compiled code did something that only ordinary Python can do."""


class DeviceError(SurefootError):
    """A GPU or its driver is missing, unsuitable or has failed."""


class DeviceMemoryError(DeviceError, MemoryError):
    """A GPU's memory is exhausted. Smaller calls still work afterwards."""


class WorldError(SurefootError):
    """A world was flagged, and the simulator was made with `on_failure="raise"`."""

    failures: tuple[Any, ...] = ()  # a `Failure` for each of the first few worlds


class SurefootWarning(UserWarning):
    """The base of every warning that Surefoot gives."""


def missing_extra(feature: str, package: str, extra: str) -> str:
    return f'{feature} needs {package}; in Surefoot\'s folder, run: pip install ".[{extra}]"'


@contextmanager
def needs_extra(feature: str, extra: str) -> Iterator[None]:
    """Turn a failed import into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SurefootError(missing_extra(feature, str(error.name), extra)) from None


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `what`, with the nearest match or else the choices."""
    choices = list(known)
    if nearest := difflib.get_close_matches(str(name), choices, n=1):
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(map(repr, choices[:24])) + (", ..." if len(choices) > 24 else "")
    return f"unknown {what} {name!r}; " + (f"choose from {listed}" if choices else "there are none")
