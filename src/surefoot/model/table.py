"""What is known about one table of a model, and the rules that a parameter's values obey."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot import checks
from surefoot.errors import ArgumentError

LARGEST_PARAMETER = 1e15  # its square still fits float32
NUDGE = 1e-4  # how far an override may be out of range, so that differences can straddle a zero


@dataclass(frozen=True, eq=False)
class Table:
    """The declaration of one table of a model.

    Attributes:
        dtype: `float` or `int` for an array of 64-bit numbers, or `str` for a tuple of strings.
        shape: Its axes, such as "nbody, 3". Each is a number, a size of the model, or "any".
            A single number has none.
            A parameter's entry is a number, a vector (3), a quaternion (4) or an inertia (3, 3).
        unit: Of its numbers. It is empty if they have none.
        meaning: What it holds, for the manual.
        default: The value of each entry that neither the builder nor a stored model gives. None
            if there is no fixed one: it must be given, or the builder works it out.
        least: The lowest valid value, or one for each number of an entry.
        most: The highest. It binds a model, and not the overrides of one call.
        positive: Whether zero and less are invalid.
        unlimited: The infinity that means "no limit", if one is valid.
        not_above: The table that this one must not exceed, entry by entry.
        refers: For indices, the size of the model that they stay below, such as "nbody". If that
            depends on the row's type, a mapping from each type to its size.
        choices: For strings, the valid ones. Any is valid if there are none.
        is_parameter: Whether it can be replaced, overridden for each world and differentiated.
    """

    dtype: type
    shape: str
    unit: str
    meaning: str
    default: Any = 0
    least: Any = -LARGEST_PARAMETER
    most: Any = LARGEST_PARAMETER
    positive: bool = False
    unlimited: float | None = None
    not_above: str | None = None
    refers: str | Mapping[str, str] | None = None
    choices: Sequence[str] = ()
    is_parameter: bool = False

    @cached_property
    def variable_axes(self) -> list[str]:
        """The leading axes, whose lengths depend on the model."""
        return [axis for axis in self.shape.split(", ") if axis and not axis.isdigit()]

    @cached_property
    def rows(self) -> str | None:
        """The size that counts its entries, or None if it has a single entry."""
        return next(iter(self.variable_axes), None)

    @cached_property
    def entry(self) -> tuple[int, ...]:
        """The shape of each entry."""
        return tuple(int(axis) for axis in self.shape.split(", ") if axis.isdigit())

    @cached_property
    def width(self) -> int:
        """How many numbers `broken_rules` judges together: a quaternion's, an inertia's, or one."""
        return math.prod(self.entry) if self.entry in ((4,), (3, 3)) else 1

    def filled(self, shape: tuple[int, ...]) -> Any:
        """The table in this shape, with its default in each entry."""
        if self.dtype is str:
            return (self.default,) * shape[0]
        return np.full(shape, self.default or 0, self.dtype)

    def broken_rules(self, numbers: Sequence[Any], slack: float = NUDGE) -> Iterator[Any]:
        """Yield (rule, k, whether `numbers[k]` breaks it), for `width` numbers of a parameter.

        This uses operators only, so each number may be a NumPy array or a traced `Real`.
        """
        finite = f"must be finite and within ±{LARGEST_PARAMETER:g}"
        if is_quaternion := self.entry == (4,):
            finite += ", and not a zero quaternion"
            w, x, y, z = (abs(number) < 1 / LARGEST_PARAMETER for number in numbers)
        for k, number in enumerate(numbers):
            is_absurd = ~(abs(number) <= LARGEST_PARAMETER)  # which NaN is too
            if self.unlimited is not None:
                is_absurd = is_absurd & (number != self.unlimited)
            yield finite, k, is_absurd | (w & x & y & z) if is_quaternion else is_absurd
            if self.positive:
                yield "must be positive", k, number <= 0
            elif self.least > -LARGEST_PARAMETER:
                rule = f"must be at least {self.least:g}" if self.least else "must not be negative"
                yield rule, k, number < self.least - slack
            elif self.entry == (3, 3) and k % 4 == 0:  # on the diagonal
                yield "must have no negative moment", k, number < -NUDGE

    def is_faulty(self, numbers: Sequence[Any]) -> Any:
        """Whether any of `broken_rules` is broken."""
        return reduce(operator.or_, (is_broken for _, _, is_broken in self.broken_rules(numbers)))

    def faults(
        self, values: NDArray[np.floating], slack: float = NUDGE
    ) -> dict[str, NDArray[np.bool]]:
        """Each rule for a parameter, and which of `values` break it."""
        columns, faults = values.reshape(-1, self.width).T, dict[str, NDArray[np.bool]]()
        for rule, k, is_broken in self.broken_rules(list(columns), slack):
            if rule not in faults:
                faults[rule] = np.zeros(values.shape, bool)
            faults[rule].reshape(-1, self.width)[:, k] = is_broken
        return faults

    def checked(self, name: str, value: Any) -> Any:
        """One entry, as a user gave it to the builder. None stays if the builder works it out."""
        if value is None and self.default is None:
            return None
        if self.dtype is int:
            return checks.whole(name, value, self.least, self.most)
        if self.unlimited is not None and np.array_equal(value, self.unlimited):
            return self.unlimited
        entry = checks.finite(name, value, self.entry)
        if self.positive or self.least == 0:
            (checks.positive if self.positive else checks.non_negative)(name, entry.min())
        if self.least > -LARGEST_PARAMETER and entry.min() < self.least:
            raise ArgumentError(f"{name} must be at least {self.least:g}, but is {entry.min()}")
        if self.most < LARGEST_PARAMETER and entry.max() > self.most:
            raise ArgumentError(f"{name} must not exceed {self.most:g}, but is {entry.max()}")
        return entry if self.entry else float(entry)


def is_crossed(lower: Any, upper: Any, slack: float = NUDGE) -> Any:
    """Whether a lower limit is above its upper one. Both are NumPy arrays or traced `Real`s."""
    return lower > upper + slack
