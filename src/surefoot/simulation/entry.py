"""The decorator of every public call that launches a kernel."""

import importlib
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from surefoot.errors import ArgumentError, SurefootError
from surefoot.tensors import at_trace_time

P = ParamSpec("P")
T = TypeVar("T")

# The methods that return tensors when they are given tensors. A graph of `torch.compile` holds
# each as one node, and breaks at any other entry point.
_ON_TENSORS = {
    *("state", "_fit", "_step", "rollout", "linearize", "contacts", "inverse_kinematics"),
    *("acceleration", "inverse_dynamics", "mass_matrix", "body_poses", "body_jacobian"),
}
_OLDEST_TORCH_IN_GRAPH = (2, 8)  # an earlier PyTorch breaks its graph at every call
IN_GRAPH: dict[str, Callable[..., Any]] = {}  # those methods, undecorated, by qualified name
# The objects that they are called on, by `id`, since a graph can hold a number but no simulator.
OWNERS: WeakValueDictionary[int, object] = WeakValueDictionary()


def entry_point(function: Callable[P, T]) -> Callable[P, T]:
    """Keep Dynamo from tracing into a call, and name the call if it runs out of memory.

    Dynamo would replace NumPy's arrays with its own, while a kernel holds their addresses.
    """
    uncompiled: Callable[P, T] | None = None
    name = function.__qualname__
    if fits_graph := function.__name__ in _ON_TENSORS:
        IN_GRAPH[name] = function
    is_constructor = function.__name__ in ("__init__", "__setstate__")

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        nonlocal uncompiled
        if "torch" in sys.modules:
            if fits_graph and sys.modules["torch"].compiler.is_dynamo_compiling() and _load():
                found, obstacle = _Loaded.bridge.call_in_graph(name, args, kwargs)
                if not obstacle:
                    return found  # type: ignore[no-any-return]  # Dynamo cannot trace a cast
                sys.modules["torch"]._dynamo.graph_break(msg=obstacle)
            if uncompiled is None and "torch._dynamo" in sys.modules:
                uncompiled = sys.modules["torch"].compiler.disable(function)
            _register_with_torch()
        if is_constructor:
            OWNERS[id(args[0])] = args[0]
        try:
            return (uncompiled or function)(*args, **kwargs)
        except MemoryError as error:
            if isinstance(error, SurefootError):
                raise
            raise ArgumentError(
                f"{name} ran out of memory; give it less at a time. {error}"
            ) from error

    return call


@at_trace_time
def _register_with_torch() -> None:
    if "surefoot.simulation.bridges.torch_trees" not in sys.modules:
        importlib.import_module("surefoot.simulation.bridges.torch_trees")


class _Loaded:
    bridge: Any  # `torch_compile.py`


@at_trace_time
def _load() -> bool:
    """Import `torch_compile.py`. Returns False if this PyTorch is too old for it."""
    _register_with_torch()
    if sys.modules["torch"].__version__ < _OLDEST_TORCH_IN_GRAPH:
        return False
    _Loaded.bridge = importlib.import_module("surefoot.simulation.bridges.torch_compile")
    return True
