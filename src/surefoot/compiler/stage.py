"""`Stage`: a part of a program that can be differentiated, forwards or in reverse.

A stage is a function that loads, computes and stores, in any nest of loops and branches. Its
derivative recomputes from memory whatever it needs, so nothing is taped. That takes one rule:
*whatever a stage loads still has that value when the stage is differentiated.*
Writing an element once, or adding to it any number of times before it is read, keeps the rule.
So does `replayed`, for memory that each turn of a loop uses afresh.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from surefoot.compiler.differentiation import Differentiation, find_active
from surefoot.compiler.forward import Propagation
from surefoot.compiler.ir import Node, walk
from surefoot.compiler.memory import Array
from surefoot.compiler.reverse import Reversal
from surefoot.compiler.trace import current_trace, recording_into
from surefoot.compiler.values import Real

D = TypeVar("D", bound=Differentiation)


class Stage:
    """Runs some functions here, and remembers them so that they can be differentiated later."""

    def __init__(self, *functions: Callable[[], object]) -> None:
        self._body: list[Node] = []
        with recording_into(self._body):
            # What the last of them returns.
            self.result: Any = [function() for function in functions][-1]
        current_trace().block += self._body
        self._nodes = walk(self._body)

    def dependents(self, inputs: Iterable[Array[Any]]) -> list[Array[Any]]:
        """`inputs`, and every array that the stage computes from them."""
        buffers = dict.fromkeys(array.buffer for array in inputs)
        find_active(self._nodes, set(), buffers)
        return [Array(Real, buffer) for buffer in buffers]

    def pull_back(self, inputs: Iterable[Array[Any]]) -> None:
        """Move the adjoints of what the stage writes to the adjoints of `inputs`.

        The adjoint of everything that the stage overwrites is zero afterwards.
        """
        self._by(inputs, Reversal).run(self._body)

    def push_forward(self, inputs: Iterable[Array[Any]]) -> None:
        """Compute the tangents of the `dependents` of `inputs`, from those of `inputs`.

        They are written as the stage writes their values: where it adds to an array, it adds to
        the tangent too. The tangent of any other array is neither read nor written.
        """
        self._by(inputs, Propagation).run(self._body)

    def _by(self, inputs: Iterable[Array[Any]], mode: type[D]) -> D:
        buffers = dict.fromkeys(array.buffer for array in inputs)
        active = find_active(self._nodes, set(), buffers)
        return mode(active, set(buffers), set(self._nodes), {})
