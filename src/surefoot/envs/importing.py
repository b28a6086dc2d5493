"""Import the module or the file that holds a user's task."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from surefoot.errors import ArgumentError

_importing: list[Path] = []


def import_source(source: str) -> Any:
    """As Python would, it finds modules in the current folder and a file's siblings beside it."""
    folder = str(Path(source).resolve().parent if source.endswith(".py") else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    if not source.endswith(".py"):
        try:
            return importlib.import_module(source)
        except (ModuleNotFoundError, TypeError, ValueError) as error:
            raise ArgumentError(f"cannot import the task's module {source!r}: {error}") from None
    path = Path(source).resolve()
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module
    if not path.is_file():
        raise ArgumentError(
            f"the task's file {path} does not exist; if it has moved, eval and export take --task"
        )
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    specification: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    _importing.append(path)
    try:
        specification.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        _importing.pop()
    return module


def refuse_while_importing(action: str) -> None:
    if _importing:
        raise ArgumentError(
            f"{_importing[-1]} calls {action} when it is imported for its task; put that call "
            'under `if __name__ == "__main__":`'
        )
