"""Put a call into the graph of `torch.compile`. It is imported only when that traces one.

Dynamo could not follow the checks of a call. So it sees only `call_in_graph`, which takes the
arguments apart into tensors and constants. The call itself is one node, which PyTorch runs on fake
tensors to find its operators.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from surefoot.errors import ArgumentError
from surefoot.simulation.bridges.torch_bridge import in_graph
from surefoot.simulation.bridges.torch_tickets import CompiledFailures
from surefoot.simulation.entry import IN_GRAPH, OWNERS
from surefoot.simulation.held import HeldLayout
from surefoot.simulation.outputs import Outputs
from surefoot.simulation.queries.contacts import Contacts
from surefoot.simulation.queries.linearization import Linearization, LinearizationWithOutputs
from surefoot.simulation.state import FIELDS, Path, State

# A value is described by a tuple that begins with its kind. Its tensors are in a list beside it.
_Form = tuple[Any, ...]

_RECORDS = {each.__name__: each for each in (Contacts, Linearization, LinearizationWithOutputs)}

_owners: dict[int, object] = {}  # the simulators that graphs call, kept so that no id is reused
_results: dict[int, _Form] = {}  # of each node, by its number
_numbers = itertools.count()


def call_in_graph(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, str]:
    """The call's result, or else why it must be made outside the graph.

    Dynamo traces this, and all that it calls but the decorated functions.
    """
    if forward_ad._current_level >= 0 and not torch._C._are_functorch_transforms_active():
        return None, "a graph cannot pass on forward_ad's tangents; compile torch.func.jvp instead"
    leaves: list[Any] = []
    owner, number = args[0], _new_number()
    owner_form = _take_apart(owner, leaves) if isinstance(owner, State) else ("owner", id(owner))
    forms = owner_form, _take_apart(args[1:], leaves), _take_apart(kwargs, leaves)
    given = [each for each in leaves if isinstance(each, Tensor)]
    place = given[0].device if given else "cpu"
    own = [x if isinstance(x, Tensor) else torch.as_tensor(x, device=place) for x in leaves]
    results = _node(number, name, forms, *own)
    form = _result_of(number)
    if form[0] == "error":
        return None, form[1]
    return _put_together(form, results, as_numpy=not given), ""


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _new_number() -> int:
    return next(_numbers)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _result_of(number: int) -> Any:
    return _results[number]


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _node(number: int, name: str, forms: tuple[_Form, ...], *given: Tensor) -> tuple[Tensor, ...]:
    """The first time that it runs is when Dynamo traces it."""
    is_first = number not in _results
    if not is_first and _results[number][0] == "error":
        return ()
    try:
        if torch.compiler.is_exporting():
            raise ArgumentError("torch.export cannot hold a simulator; export only the network")
        # The checks need sizes as numbers. `int` makes the graph depend on them.
        own = [x if _is_static(x) else x.expand([int(size) for size in x.shape]) for x in given]
        owner, args, kwargs = (_put_together(_static(form), own) for form in forms)
        with in_graph():
            result = IN_GRAPH[name](owner, *args, **kwargs)
    except Exception as error:
        if not is_first:
            raise
        _results[number] = "error", f"Surefoot: {error}"
        return ()
    leaves: list[Any] = []
    _results[number] = _take_apart(result, leaves, is_result=True)
    place = given[0].device if given else "cpu"
    return tuple(x if isinstance(x, Tensor) else torch.tensor(x, device=place) for x in leaves)


def _is_static(tensor: Tensor) -> bool:
    return all(type(size) is int for size in tensor.shape)


def _static(form: Any) -> Any:
    """Dynamo makes a symbol of a number that has changed between calls."""
    if isinstance(form, tuple | list):
        return tuple(map(_static, form))
    if isinstance(form, torch.SymInt | torch.SymFloat):
        return int(form) if isinstance(form, torch.SymInt) else float(form)
    return form


def _take_apart(value: Any, leaves: list[Any], *, is_result: bool = False) -> _Form:
    def forms(values: Any) -> tuple[_Form, ...]:
        return tuple([_take_apart(each, leaves, is_result=is_result) for each in values])

    if isinstance(value, (Tensor, np.ndarray)):
        leaves.append(value)
        return "array", len(leaves) - 1
    if value is None or isinstance(value, (str, int, float)):
        return "constant", value
    if isinstance(value, State):
        fields = forms([getattr(value, name) for name in FIELDS])
        # No call reads the failures or the outputs of the state that it is given.
        extras = forms([value.failures, vars(value.outputs)] if is_result else [(), {}])
        return "state", fields, (value.default_q, *value.held_layout), extras
    if is_result and type(value).__name__ in _RECORDS:
        return "record", type(value).__name__, forms(value)
    if isinstance(value, (list, tuple)):
        return "tuple", forms(value)
    if isinstance(value, Mapping):
        return "dict", tuple(value.keys()), forms(value.values())
    if isinstance(value, CompiledFailures):
        return "failures", forms([value.ticket])
    if isinstance(value, Outputs):
        return "outputs", forms([vars(value)])
    if isinstance(value, Path):
        return "path", forms([value.final, value.series])
    return "unknown", type(value).__name__


def _put_together(form: _Form, leaves: Any, *, as_numpy: bool = False) -> Any:
    def values(forms: Any) -> list[Any]:
        return [_put_together(each, leaves, as_numpy=as_numpy) for each in forms]

    kind = form[0]
    if kind == "array":
        return leaves[form[1]].numpy() if as_numpy else leaves[form[1]]
    if kind == "constant":
        return form[1]
    if kind == "owner":
        return _owners.setdefault(form[1], OWNERS[form[1]])
    if kind == "tuple":
        return tuple(values(form[1]))
    if kind == "dict":
        return dict(zip(form[1], values(form[2]), strict=True))
    if kind == "failures":
        return CompiledFailures(_put_together(form[1][0], leaves))
    if kind == "record":
        return _RECORDS[form[1]](*values(form[2]))
    if kind == "outputs":
        return Outputs(**values(form[1])[0])
    if kind == "path":
        return Path(*values(form[1]))
    if kind == "unknown":
        raise ArgumentError(f"a graph of torch.compile cannot hold a {form[1]}")
    failures, outputs = values(form[3])
    fields = dict(zip(FIELDS, values(form[1]), strict=True))
    fields |= {"default_q": form[2][0], "held_layout": HeldLayout(*form[2][1:])}
    return State(**fields, failures=failures, outputs=Outputs(**outputs))
