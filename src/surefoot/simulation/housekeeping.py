"""Work on a call's arrays where they are, on the simulator's device.

Each array is (steps, worlds, columns) or (worlds, columns).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import Resident
from surefoot.model.parameters import LARGEST_PARAMETER, Parameter
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import housekeeping as kernels


def unsound_states(engine: Engine, state: dict[str, Resident]) -> NDArray[np.bool]:
    return _marks(engine, kernels.mark_unsound_state, len(state["q"]), state)


def has_faults(engine: Engine, rules: Parameter, value: Resident) -> bool:
    """Whether `rules.faults` would find any in a value that is (worlds, columns) or (columns,)."""
    worlds, lowest = (1, *value.shape)[-2], rules.lowest(engine.dtype).ravel()
    least_size = 1 / LARGEST_PARAMETER if rules.entry == (4,) else 0
    bindings = {
        "source": value,
        "entries": value.shape[-1] // len(lowest),
        "width": len(lowest),
        "lowest": engine.put(lowest),
        "rules": engine.put(np.array([rules.unlimited or np.nan, least_size])),
    }
    return bool(_marks(engine, kernels.mark_faults, worlds, bindings).any())


def crossed_limits(engine: Engine, lower: Resident, upper: Resident) -> NDArray[np.bool]:
    """For each world, or for one if they share both limits."""
    worlds = max((1, *value.shape)[-2] for value in (lower, upper))
    bindings = {"lower": lower, "upper": upper, "columns": lower.shape[-1]}
    return _marks(engine, kernels.mark_crossed_limits, worlds, bindings)


def mark_excess(engine: Engine, source: Resident, bound: float, marks: Resident) -> None:
    """Set `marks`, (worlds, 1), to 1 for each world that has an entry which is NaN or too large."""
    _run(engine, kernels.mark_excess, source, marks=marks, bound=engine.put(np.array([bound])))


def copy_unmarked(engine: Engine, source: Resident, marks: Resident, target: Resident) -> Resident:
    """Fill and return `target`, which may be `source`. Marked worlds get zeros."""
    _run(engine, kernels.copy_unmarked, source, marks=marks, target=target)
    return target


def zeros(engine: Engine, worlds: int, columns: int) -> Resident:
    nothing = engine.filled(0.0, worlds, columns)
    return copy_unmarked(engine, nothing, engine.filled(0.0, 1), engine.empty(worlds, columns))


def sum_over_worlds(engine: Engine, terms: Resident) -> Resident:
    """(steps, columns). The sum runs in a fixed tree, so its bits depend on the terms alone."""
    terms = terms if terms.ndim == 3 else terms[None]
    steps, count, columns = terms.shape
    if not count:
        return zeros(engine, steps, columns)
    while count > 1:
        pairs = count // 2
        sums = engine.empty(steps, count - pairs, columns)
        _run(engine, kernels.add, terms[:, 0:-1:2], other=terms[:, 1::2], target=sums[:, :pairs])
        if count % 2:
            copy_unmarked(engine, terms[:, -1:], engine.filled(0.0, 1), sums[:, -1:])
        terms, count = sums, count - pairs
    return terms[:, 0]


def _marks(
    engine: Engine, program: Callable[[], None], worlds: int, bindings: dict[str, Any]
) -> NDArray[np.bool]:
    marks = engine.empty(worlds, 1)
    engine.routine(frozenset(), program).launch(worlds, {**bindings, "marks": marks})
    return np.asarray(marks)[:, 0] > 0


def _run(engine: Engine, program: Callable[[], None], source: Resident, **others: Any) -> None:
    steps, worlds, columns = (1, *source.shape)[-3:]
    bindings = {"source": source, "steps": steps, "columns": columns, **others}
    engine.routine(frozenset(), program).launch(worlds, bindings)
