"""The errors and warnings that a user can cause."""

import difflib
import re
import sys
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
    """A world was flagged under `on_failure="raise"`, or a task's worlds cannot go on.

    Attributes:
        failures: A `Failure` for each of the first few flagged worlds. It may be empty.
    """

    failures: tuple[Any, ...] = ()


class SurefootWarning(UserWarning):
    """The base of every warning that Surefoot gives."""


def missing_extra(feature: str, package: str, extra: str) -> str:
    """The message for a `feature` whose optional `package` is missing, with the install command."""
    return f"{feature} needs {package}, of the extra {extra!r}; {_how_to_install(extra)}"


def _how_to_install(extra: str) -> str:
    """The command that installs the extra's packages into the running Python.

    It does not name Surefoot, which is not on PyPI, and whose clone or wheel may be gone by now.
    """
    from importlib import metadata  # slow to import

    try:
        installed = metadata.distribution("surefoot")
        requirements, installer = installed.requires or [], installed.read_text("INSTALLER") or ""
    except metadata.PackageNotFoundError:
        requirements, installer = [], ""
    found = (re.fullmatch(rf"(.+?) *; *extra == ['\"]{extra}['\"]", each) for each in requirements)
    packages = " ".join(f'"{each[1]}"' for each in found if each)
    python = (
        sys.executable if re.fullmatch(r"[\w./\\:-]+", sys.executable) else f'"{sys.executable}"'
    )
    is_uv = installer.strip() == "uv"  # uv's environments have no pip
    install = f"uv pip install --python {python}" if is_uv else f"{python} -m pip install"
    if not packages:  # it runs from its source, without being installed
        return f'in Surefoot\'s folder, run: {install} -e ".[{extra}]"'
    return f"run: {install} {packages}"


@contextmanager
def needs_extra(feature: str, extra: str) -> Iterator[None]:
    """Turn a failed import into an error that gives the command to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise SurefootError(missing_extra(feature, package, extra)) from None


class MissingKeyError(ArgumentError, KeyError):
    """A result was asked for by a name that it does not have."""

    __str__ = Exception.__str__  # KeyError would quote the message


class WorldIndexError(ArgumentError, IndexError):
    """An index picks no valid worlds of a state."""


# MuJoCo's prefixes, and ours. Without them, "dof_damping" would suggest "tendon_damping".
_MUJOCO_PREFIXES = {"dof": "joint", "jnt": "joint", "geom": "shape"}


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `what`, with the nearest match or else the choices."""
    choices = list(known)
    prefix, _, rest = str(name).partition("_")
    ours = f"{_MUJOCO_PREFIXES.get(prefix)}_{rest}"
    if nearest := [ours] if ours in choices else difflib.get_close_matches(str(name), choices, n=1):
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    listed = ", ".join(map(repr, choices[:24])) + (", ..." if len(choices) > 24 else "")
    return f"unknown {what} {name!r}; " + (f"choose from {listed}" if choices else "there are none")
