"""Small kernels that check, mask and add a call's arrays, without leaving the device."""

from collections.abc import Iterator

from surefoot.compiler import (
    Index,
    Mask,
    Real,
    Variable,
    argument,
    batch,
    loop,
    maximum,
    real,
    table,
    where,
)
from surefoot.model.parameters import LARGEST_PARAMETER, NUDGE
from surefoot.physics.state import LARGEST_VALUE


def _entries() -> Iterator[tuple[Index, Index]]:
    for step in loop(0, argument("steps")):
        for column in loop(0, argument("columns")):
            yield step, column


def mark_unsound_state() -> None:
    """Set "marks" to 1 where a number of the state is NaN or absurd, or a quaternion is zero."""
    unsound = Variable(real(0))

    def require(condition: Mask) -> None:
        unsound.set(where(condition, unsound.get(), 1))

    for name, size in (("q", "nq"), ("v", "nv"), ("act", "na"), ("q_remainder", "nq")):
        for column in loop(0, argument(size)):
            require(abs(batch(name)[column]) < LARGEST_VALUE)
    for number in loop(0, argument("quaternions")):
        start = table("quaternion_start", Index)[number]
        w, x, y, z = (abs(batch("q")[start + k]) > 1e-15 for k in range(4))
        require(w | x | y | z)
    batch("marks")[0] = unsound.get()


def mark_faults() -> None:
    """Set "marks" to 1 where a parameter breaks its rules. An entry has "width" numbers."""
    marks, width = Variable(real(0)), argument("width")
    unlimited, least_size = batch("rules")[0], batch("rules")[1]
    for entry in loop(0, argument("entries")):
        size = Variable(real(0))
        for k in loop(0, width):
            value = batch("source")[entry * width + k]
            is_sane = (value >= batch("lowest")[k]) & (value <= LARGEST_PARAMETER)
            marks.set(where(is_sane | (value == unlimited), marks.get(), 1))
            size.set(maximum(abs(value), size.get()))
        marks.set(where(size.get() < least_size, 1, marks.get()))
    batch("marks")[0] = marks.get()


def mark_crossed_limits() -> None:
    """Set "marks" to 1 where one of the "columns" of "lower" is above that of "upper"."""
    marks = Variable(real(0))
    for column in loop(0, argument("columns")):
        marks.set(where(batch("lower")[column] > batch("upper")[column] + NUDGE, 1, marks.get()))
    batch("marks")[0] = marks.get()


def mark_excess() -> None:
    """Set "marks" to 1 where an entry of "source" is NaN or reaches "bound", and else leave it."""
    marks, bound = Variable(batch("marks")[0]), batch("bound")[0]
    for step, column in _entries():
        marks.set(where(abs(batch("source", step)[column]) < bound, marks.get(), 1))
    batch("marks")[0] = marks.get()


def copy_unmarked() -> None:
    """Copy "source" to "target", with zeros in the worlds whose "marks" are not 0."""
    is_clear = batch("marks")[0] == 0
    for step, column in _entries():
        batch("target", step)[column] = where(is_clear, batch("source", step)[column], 0)


def add() -> None:
    for step, column in _entries():
        total: Real = batch("source", step)[column] + batch("other", step)[column]
        batch("target", step)[column] = total
