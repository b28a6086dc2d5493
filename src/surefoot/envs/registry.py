"""Find a task by its name, and make it from its options."""

import difflib
import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from surefoot.envs.task import Task
from surefoot.errors import ArgumentError, unknown_name

TaskName: TypeAlias = str | type[Task] | Task


class BuiltIn(NamedTuple):
    id: str  # in Gymnasium
    path: str


BUILT_IN = {
    "quadruped": BuiltIn(
        "surefoot/QuadrupedWalk-v0", "surefoot.envs.tasks.quadruped:QuadrupedWalk"
    ),
    "cartpole": BuiltIn(
        "surefoot/CartPoleSwingUp-v0", "surefoot.envs.tasks.cartpole:CartPoleSwingUp"
    ),
}
REGISTERED: dict[str, str | type[Task]] = {each.id: each.path for each in BUILT_IN.values()}


def make_task(task: TaskName, **options: Any) -> Task:
    """`task` is a short name, an id, "module:Class", "file.py:Class", a class or an instance."""
    if isinstance(task, Task):
        if options:
            raise ArgumentError(f"a task that is made already takes no options: {sorted(options)}")
        return task
    task_type = find_task(task)
    if missing := sorted(getattr(task_type, "__abstractmethods__", ())):
        raise ArgumentError(f"{task_type.__name__} must define {', '.join(missing)}")
    parameters = inspect.signature(task_type).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        for name in options.keys() - parameters.keys():
            raise ArgumentError(unknown_name(f"option of {task_type.__name__}", name, parameters))
    return task_type(**options)


def find_task(name: str | type[Task]) -> type[Task]:
    found: object = name
    if isinstance(name, str):
        found = BUILT_IN[name].path if name in BUILT_IN else REGISTERED.get(name, name)
    if isinstance(found, str):
        if ":" not in found:
            known = unknown_name("task", found, [*BUILT_IN, *REGISTERED])
            raise ArgumentError(f"{known} (your own is module:Class or file.py:Class)")
        source, _, attribute = found.rpartition(":")
        module = _import(source)
        if not hasattr(module, attribute):
            hint = difflib.get_close_matches(attribute, dir(module), n=1)
            raise ArgumentError(f"{source} has no {attribute!r}" + f"; it has {hint}" * bool(hint))
        found = getattr(module, attribute)
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise ArgumentError(f"{name!r} is not a subclass of surefoot.envs.Task")
    return found


def name_of(task: Task) -> str:
    """What `find_task` takes for this task's class, in another process and another folder."""
    task_type = type(task)
    path = f"{task_type.__module__}:{task_type.__qualname__}"
    for name, built_in in BUILT_IN.items():
        if built_in.path == path:
            return name
    module = sys.modules[task_type.__module__]
    if not module.__package__ and (file := getattr(module, "__file__", None)):
        return f"{Path(file).resolve()}:{task_type.__qualname__}"
    return path


def _import(source: str) -> Any:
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
        raise ArgumentError(f"the task's file {path} does not exist")
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    specification: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    try:
        specification.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
