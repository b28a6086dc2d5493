"""Work out what passes between a program's functions.

A function shares its caller's memory. Values and variables live in registers, so those that cross
its border become its parameters and results. Their order depends on the function's body alone,
which lets any kernel that has the same body reuse its machine code.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from surefoot.compiler.ir import Buffer, Node, Op, Storage

Register: TypeAlias = tuple[Buffer, int]
"""One member of a `Variable`, by its offset."""


@dataclass(eq=False)
class Function:
    body: Sequence[Node]
    name: str = "kernel"
    number: int = 0  # among the kernel's functions
    path: tuple[int, ...] = ()  # the numbers of its callers and itself, without the kernel's own
    is_masked: bool = False  # whether it is called under `when`; lowering finds that out
    parameters: dict[Node, None] = field(default_factory=dict)
    results: list[Node] = field(default_factory=list)
    registers: list[Register] = field(default_factory=list)  # those that others use too
    written: set[Register] = field(default_factory=set)
    callees: dict[Node, Function] = field(default_factory=dict)

    @property
    def returned_registers(self) -> list[Register]:
        return [register for register in self.registers if register in self.written]


def functions_of(body: Sequence[Node]) -> list[Function]:
    """The function that runs `body`, and all that it calls, each after its caller."""
    linker = _Linker()
    totals = linker.visit_function(Function(body))
    for node, function in linker.homes.items():
        if node in linker.returned:
            for number in function.path[linker.returned[node] :]:
                linker.functions[number].results.append(node)
    for function, uses in linker.uses.items():
        function.registers = [register for register in uses if uses[register] < totals[register]]
    return linker.functions


class _Linker:
    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.homes: dict[Node, Function] = {}  # where each value is computed, in program order
        self.returned: dict[Node, int] = {}  # the depth of the outermost function that needs it
        self.uses: dict[Function, Counter[Register]] = {}  # with those of its callees

    def visit_function(self, function: Function) -> Counter[Register]:
        self.functions.append(function)
        self.uses[function] = Counter()
        self._visit(function.body, function)
        return self.uses[function]

    def _visit(self, body: Sequence[Node], function: Function) -> None:
        homes, uses = self.homes, self.uses[function]
        for node in body:
            for arg in node.args:
                if homes.get(arg, function) is not function:
                    self._pass(arg, function)
            homes[node] = function
            if node.body is None:
                if node.op in _ACCESSES and node.data.buffer.storage is Storage.LOCAL:
                    uses[node.data[:2]] += 1
                    if node.op is Op.STORE:
                        function.written.add(node.data[:2])
            elif node.op is Op.CALL:
                number = len(self.functions)
                callee = Function(node.body, node.data, number, (*function.path, number))
                function.callees[node] = callee
                uses.update(self.visit_function(callee))
                function.written |= callee.written
            else:
                self._visit(node.body, function)

    def _pass(self, value: Node, user: Function) -> None:
        """Up from the function that computes it to a caller of both, and down to its user."""
        depth = sum(number in self.homes[value].path for number in user.path)
        for number in user.path[depth:]:
            self.functions[number].parameters[value] = None
        self.returned[value] = min(depth, self.returned.get(value, depth))


_ACCESSES = Op.LOAD, Op.STORE
