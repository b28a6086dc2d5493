"""Check, mask and add a call's arrays with small kernels, so that they never leave the device.

A mark is 1 for a world that fails a check, and 0 for one that passes.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Resident,
    Variable,
    argument,
    loop,
    nowhere,
    real,
    table,
    where,
)
from surefoot.model.table import Table, is_crossed
from surefoot.physics import holding
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.arguments import Arguments, Batch, Integer, at_step
from surefoot.runtime.launcher import NO_OVERRIDES, Launcher
from surefoot.simulation.state import SIZES, StateArrays


class StateCheck(Arguments):
    state: StateArrays
    marks: Batch


def mark_bad_state(args: StateCheck) -> None:
    """Mark the worlds in which a number of the state is NaN or absurd, or a quaternion is zero."""
    is_bad = Variable(real(0))

    def require(condition: Mask) -> None:
        is_bad.set(where(condition, is_bad.get(), 1))

    for name, size in SIZES.items():
        if name != "held":
            for column in loop(0, argument(size)):
                require(abs(getattr(args.state, name)[column]) < LARGEST_VALUE)
    require(holding.is_usable(args.state.held, ~nowhere()))
    for number in loop(0, argument("quaternions")):
        start = table("quaternion_start", Index)[number]
        w, x, y, z = (abs(args.state.q[start + k]) > 1e-15 for k in range(4))
        require(w | x | y | z)
    args.marks[0] = is_bad.get()


def bad_states(launcher: Launcher, state: StateArrays) -> NDArray[np.bool]:
    marks = launcher.empty(len(state.q), 1)
    launcher.launch(mark_bad_state, len(marks), StateCheck(state, marks))
    return np.asarray(marks)[:, 0] > 0


class Elementwise(Arguments):
    """For a kernel that visits each entry of `source`."""

    steps: Integer
    columns: Integer
    source: Batch
    other: Batch
    target: Batch

    def entries(self) -> Iterator[tuple[Index, Index]]:
        for step in loop(0, self.steps):
            for column in loop(0, self.columns):
                yield step, column


def _mark(args: Elementwise, is_bad: Callable[[Index, Index], Mask]) -> None:
    """Add a mark to `target` where `is_bad(step, column)` holds for any entry."""
    marks = Variable(args.target[0])
    for step, column in args.entries():
        marks.set(where(is_bad(step, column), 1, marks.get()))
    args.target[0] = marks.get()


def mark_faults(args: Elementwise, rules: Table) -> None:
    """Mark where a parameter breaks its rules. Each of the `columns` is `rules.width` numbers."""
    width = rules.width
    _mark(args, lambda _, k: rules.is_faulty([args.source[k * width + j] for j in range(width)]))


def has_faults(launcher: Launcher, rules: Table, value: Resident) -> bool:
    """Whether `rules.faults` would find any in a value that is (worlds, columns) or (columns,)."""
    worlds, columns = (1, *value.shape)[-2:]
    marks = launcher.put(np.zeros((worlds, 1)))
    args = Elementwise(1, columns // rules.width, value, None, marks)
    launcher.kernel(NO_OVERRIDES, mark_faults, rules).launch(worlds, args)
    return bool(np.asarray(marks).any())


def mark_crossed_limits(args: Elementwise) -> None:
    """Mark where a lower limit in `source` is above the upper one in `other`."""
    _mark(args, lambda _, k: is_crossed(args.source[k], args.other[k]))


def mark_excess(args: Elementwise) -> None:
    """Mark where an entry is NaN, or as large as the one number of `other`."""
    bound = args.other[0]
    _mark(args, lambda step, k: ~(abs(at_step(args.source, step)[k]) < bound))


def copy_unmarked(args: Elementwise) -> None:
    """Copy to `target`, which may be `source`. Worlds that `other` marks get zeros."""
    is_clear = args.other[0] == 0
    for step, column in args.entries():
        at_step(args.target, step)[column] = where(is_clear, at_step(args.source, step)[column], 0)


def add(args: Elementwise) -> None:
    for step, column in args.entries():
        total: Real = at_step(args.source, step)[column] + at_step(args.other, step)[column]
        at_step(args.target, step)[column] = total


def apply(
    launcher: Launcher,
    kernel: Callable[[Elementwise], None],
    source: Resident,
    other: Resident,
    target: Resident,
) -> Resident:
    """Launch an elementwise kernel, and return `target`.

    `source` is (steps, worlds, columns), (worlds, columns) or (columns,).
    """
    steps, _, columns = (1, 1, *source.shape)[-3:]
    launcher.launch(kernel, target.shape[-2], Elementwise(steps, columns, source, other, target))
    return target


def sum_over_worlds(launcher: Launcher, terms: Resident) -> Resident:
    """Returns (steps, columns). It adds in a fixed tree, so the bits depend only on the terms."""
    terms = terms if terms.ndim == 3 else terms[None]
    steps, count, columns = terms.shape
    if not count:
        return launcher.put(np.zeros((steps, columns)))
    while count > 1:
        pairs = count // 2
        sums = launcher.empty(steps, count - pairs, columns)
        apply(launcher, add, terms[:, 0:-1:2], terms[:, 1::2], sums[:, :pairs])
        if count % 2:
            apply(launcher, copy_unmarked, terms[:, -1:], launcher.zeros(1), sums[:, -1:])
        terms, count = sums, count - pairs
    return terms[:, 0]
