"""Find a task by its name, and make it from its options."""

import difflib
import inspect
import sys
from pathlib import Path
from typing import Any, TypeAlias

from surefoot import tensors
from surefoot.envs.importing import import_source
from surefoot.envs.task import Task
from surefoot.errors import ArgumentError, unknown_name
from surefoot.simulation import arrays

TaskName: TypeAlias = str | type[Task] | Task

BUILT_IN = {
    "quadruped": "surefoot.envs.tasks.quadruped:QuadrupedWalk",
    "biped": "surefoot.envs.tasks.biped:BipedWalk",
    "track": "surefoot.envs.tasks.track:MotionTracking",
    "pick": "surefoot.envs.tasks.pick:ArmPick",
    "spin": "surefoot.envs.tasks.spin:CubeSpin",
    "cartpole": "surefoot.envs.tasks.cartpole:CartPoleSwingUp",
    "rover": "surefoot.envs.tasks.rover:RoverWaypoints",
    "drone": "surefoot.envs.tasks.drone:DroneWaypoints",
    "push": "surefoot.envs.tasks.push:ArmPush",
    "ant": "surefoot.envs.tasks.ant:Ant",
    "hopper": "surefoot.envs.tasks.hopper:Hopper",
    "halfcheetah": "surefoot.envs.tasks.half_cheetah:HalfCheetah",
    "humanoid": "surefoot.envs.tasks.humanoid:Humanoid",
}
REGISTERED: dict[str, tuple[str | type[Task], dict[str, Any]]] = {}  # by id: a task and its options


def make_task(task: TaskName, **options: Any) -> Task:
    """Find a task, and make it from its options.

    Args:
        task: A built-in task's short name, a registered id, "module:Class", "file.py:Class", a
            subclass of `Task` or an instance.
        **options: The arguments of its class. An instance takes none.

    Returns:
        The task.
    """
    if isinstance(task, Task):
        if options:
            raise ArgumentError(f"a task that is made already takes no options: {sorted(options)}")
        return task
    task_type = find_task(task)
    if missing := sorted(getattr(task_type, "__abstractmethods__", ())):
        raise ArgumentError(f"{task_type.__name__} must define {', '.join(missing)}")
    if isinstance(task, str) and task in REGISTERED:
        options = REGISTERED[task][1] | options
    for name, value in options.items():
        tensors.require_constant(name, value)
        if arrays.library_of([value]) != "numpy":  # which compiled methods could not use
            options[name] = arrays.constant(name, value).tolist()
    signature = inspect.signature(task_type)
    if not any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        for name in options.keys() - signature.parameters.keys():
            what = f"option of {task_type.__name__}"
            raise ArgumentError(unknown_name(what, name, signature.parameters))
    try:
        signature.bind(**options)
    except TypeError as error:
        raise ArgumentError(f"{task_type.__name__} is {error}") from None
    return task_type(**options)


def find_task(name: str | type[Task]) -> type[Task]:
    found: object = name
    if isinstance(name, str) and name in REGISTERED:
        found = REGISTERED[name][0]
    if isinstance(found, str) and found in BUILT_IN:
        found = BUILT_IN[found]
    if isinstance(found, str):
        if ":" not in found:
            known = unknown_name("task", found, [*BUILT_IN, *REGISTERED])
            raise ArgumentError(f"{known} (your own is module:Class or file.py:Class)")
        source, _, attribute = found.rpartition(":")
        module = import_source(source)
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
        if built_in == path:
            return name
    module = sys.modules[task_type.__module__]
    if not module.__package__ and (file := getattr(module, "__file__", None)):
        return f"{Path(file).resolve()}:{task_type.__qualname__}"
    return path
