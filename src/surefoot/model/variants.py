"""Turn a choice of variants into parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, ModelError
from surefoot.model.sizes import SizedTables


def variant_params(model: SizedTables, choice: Any) -> dict[str, Any]:
    names = model.variant_names
    if not names:
        raise ModelError(f"model {model.name!r} has no variants; add them with add_variants")
    if not isinstance(choice, Mapping) and len(names) > 1:
        raise ArgumentError(f"choice must map some of {', '.join(map(repr, names))} to numbers")
    picks = {}
    for name, given in (choice if isinstance(choice, Mapping) else {names[0]: choice}).items():
        number = names.index(checks.one_of("list of variants", name, names))
        picks[number] = _checked(f"the choice for {name!r}", given, model.variant_counts[number])
    batches = {each.shape for each in picks.values() if each.dtype != object} - {()}
    is_traced = any(each.dtype == object for each in picks.values())
    if len(batches) + is_traced > 1:
        raise ArgumentError("the choices must all be for the same number of worlds")

    params: dict[str, Any] = {}
    batch = next(iter(batches), ())
    for number, name, entry, values in changes(model):
        if name not in params:
            own = getattr(model, name)
            params[name] = np.tile(own.ravel(), (*batch, 1)).astype(object if is_traced else float)
        if (pick := picks.get(number)) is not None:
            params[name][..., entry] = values @ pick if pick.dtype == object else values[pick]
    return {n: x.reshape(*batch, *getattr(model, n).shape) for n, x in params.items()}


def changes(model: SizedTables) -> Iterator[tuple[int, str, int, Floats]]:
    """Each entry that differs between variants: their list, its table, its place and its values."""
    stops = np.cumsum(model.variant_counts[model.change_list])
    values = np.split(model.change_values, stops[:-1])
    lists, entries = model.change_list.tolist(), model.change_entry.tolist()
    return zip(lists, model.change_parameter, entries, values, strict=False)


def each_variant(model: SizedTables) -> Iterator[dict[str, Floats]]:
    """The parameters of each variant of each list."""
    for name, count in zip(model.variant_names, model.variant_counts, strict=True):
        params = variant_params(model, {name: np.arange(count)})
        yield from ({n: x[k] for n, x in params.items()} for k in range(count))


def _checked(name: str, given: Any, count: int) -> Any:
    """Whole numbers; or for a traced number, a weight of 0 or 1 for each variant."""
    if hasattr(given, "node"):
        # Only operators are used, since a model knows no compiler. A choice that is out of range
        # gives 0 / 0, and the task is told that its parameters are impossible.
        whole = given - given % 1
        rises = [1 - abs(whole - k) for k in range(count)]
        weights = [(rise + abs(rise)) / 2 for rise in rises]
        total = sum(weights)
        return np.array([weight / total for weight in weights], object)
    numbers = checks.numbers(name, given)
    if numbers.ndim > 1:
        raise ArgumentError(
            f"{name} must be a number, or have shape (worlds,), not {numbers.shape}"
        )
    return checks.indices(name, numbers, count)
