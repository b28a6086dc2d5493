"""Straight-line arithmetic, traced once and then pasted into any number of programs.

A user's function may close over values that change later. As a fragment it is fixed at once, so a
forward and a backward kernel always compute the same thing. Fragments compare, hash and pickle.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from surefoot.compiler.ir import Kind, Node, Op, Precision
from surefoot.compiler.trace import current_trace, emit, trace
from surefoot.compiler.values import Real, Scalar, real
from surefoot.errors import TraceError


class _Instruction(NamedTuple):
    op: Op
    kind: Kind
    args: tuple[int, ...]  # earlier instructions
    data: Hashable


_R, _M = Kind.REAL, Kind.MASK
# What a user's function can come to: for each result and its operands, the operations.
_FORMS: dict[tuple[Kind, ...], set[Op]] = {
    (_R,): {Op.CONSTANT, Op.ARGUMENT},
    (_R, _R): {Op.NEGATE, Op.ABS, Op.SQRT, Op.FLOOR, Op.POWER_OF_TWO, Op.EXPONENT, Op.DETACH},
    (_R, _R, _R): {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE},
    (_R, _R, _R, _R): {Op.FMA, Op.WITH_SLOPE},
    (_R, _M, _R, _R): {Op.SELECT},
    (_M, _R, _R): {Op.LESS, Op.LESS_EQUAL, Op.EQUAL},
    (_M, _M, _M): {Op.AND, Op.OR},
    (_M, _M): {Op.NOT},
}

# Python's words, and those of `real`, for a tensor that meets a traced value.
_TENSOR_OPERAND = re.compile(
    r"(unsupported operand type\(s\) for |expected a number, not )"
    r".*(\bTensor|\bParameter|Tracer|ArrayImpl)\b"
)


def _blames_a_tensor(error: Exception) -> bool:
    """Only the wording depends on this: the error is raised either way."""
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    library = frame.f_globals.get("__name__", "").partition(".")[0]
    return library in ("torch", "jax") or bool(_TENSOR_OPERAND.match(str(error)))


def fragment_input(key: Hashable) -> Real:
    """A value that `Fragment.paste` will ask for by `key`."""
    return Real(Node(Op.ARGUMENT, Kind.REAL, data=key))


@dataclass(frozen=True)
class Fragment:
    instructions: tuple[_Instruction, ...]
    results: tuple[int, ...]

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)  # which tells 0.0 from −0.0

    @staticmethod
    def record(function: Callable[[], Sequence[Scalar]], precision: Precision) -> Fragment:
        nodes: list[Node] = []
        results: list[Node] = []

        def run() -> None:
            results.extend(real(value).node for value in function())
            nodes.extend(current_trace().block)

        try:
            trace(run, precision)
        except (TypeError, ValueError, RuntimeError) as error:
            if not _blames_a_tensor(error):
                raise
            raise TraceError(
                "a compiled function cannot use a PyTorch tensor or a JAX array, whose gradient "
                "would be lost. Use NumPy's arrays for constants. For a gradient, name the value "
                "in user_params, read it from world.params, and pass the tensor through params=."
            ) from error
        needed = set(results)
        for node in reversed(nodes):
            if node in needed:
                needed.update(node.args)

        numbers: dict[Node, int] = {}
        instructions: list[_Instruction] = []

        def number(node: Node, *, computed: bool = False) -> int:
            if node not in numbers:
                if node.args and not computed:
                    raise TraceError("a traced value was used outside the function that made it")
                args = tuple(map(number, node.args))
                numbers[node] = len(instructions)
                instructions.append(_Instruction(node.op, node.kind, args, node.data))
            return numbers[node]

        for node in nodes:
            if node in needed:
                number(node, computed=True)
        positions = tuple(map(number, results))
        return Fragment(tuple(instructions), positions)

    def pack(self) -> list[Any]:
        """The fragment as JSON, if its keys are tuples of JSON's values."""
        return [self.instructions, self.results]

    @staticmethod
    def unpack(packed: list[Any], make_key: Callable[..., Hashable]) -> Fragment:
        """It becomes machine code, so anything but well-typed arithmetic raises a ValueError."""
        instructions: list[_Instruction] = []

        def kind_of(number: object) -> Kind:
            if type(number) is not int or not 0 <= number < len(instructions):
                raise ValueError(f"a function uses value {number!r} before it has one")
            return instructions[number].kind

        for op, kind, args, data in packed[0]:
            op, kind = Op(op), Kind(kind)
            if op not in _FORMS.get((kind, *map(kind_of, args)), ()):
                raise ValueError(f"a function has an impossible {op}")
            if op is Op.ARGUMENT:
                data = make_key(*data)
            elif type(data) is not (float if op is Op.CONSTANT else type(None)):
                raise ValueError(f"a function's {op} holds {data!r}")
            instructions.append(_Instruction(op, kind, tuple(args), data))
        if any(kind_of(result) is not Kind.REAL for result in packed[1]):
            raise ValueError("a function returns a comparison")
        return Fragment(tuple(instructions), tuple(packed[1]))

    @property
    def input_keys(self) -> list[Hashable]:
        return [each.data for each in self.instructions if each.op is Op.ARGUMENT]

    def depend_on(self, is_chosen: Callable[[Any], bool]) -> list[bool]:
        """For each result, whether it is computed from an input whose key `is_chosen`."""
        marks: list[bool] = []
        for op, _, args, data in self.instructions:
            marks.append(is_chosen(data) if op is Op.ARGUMENT else any(marks[arg] for arg in args))
        return [marks[result] for result in self.results]

    def paste(self, value_of: Callable[[Hashable], Real]) -> list[Real]:
        nodes: list[Node] = []
        for op, kind, args, data in self.instructions:
            if op is Op.ARGUMENT:
                nodes.append(value_of(data).node)
            elif op is Op.CONSTANT:
                nodes.append(Node(op, kind, data=data))
            else:
                nodes.append(emit(op, kind, tuple(nodes[arg] for arg in args), data))
        return [Real(nodes[result]) for result in self.results]
