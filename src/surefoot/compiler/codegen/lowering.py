"""Lower one function of a program to LLVM text that runs one block of worlds.

No instruction carries a fast-math flag, so LLVM may not change how anything rounds.
"""

from collections.abc import Sequence

from surefoot.compiler.codegen.addressing import Addressing
from surefoot.compiler.codegen.assembly import Assembly
from surefoot.compiler.codegen.linkage import Function
from surefoot.compiler.ir import Kind, Node, Op, Storage
from surefoot.errors import TraceError

# {0}, {1} and {2} are the operands, {T} is the type of the last one, and {M} that of a mask.
# {Y} is a mask that holds everywhere.
_REAL = {
    Op.ADD: "fadd {T} {0}, {1}",
    Op.SUBTRACT: "fsub {T} {0}, {1}",
    Op.MULTIPLY: "fmul {T} {0}, {1}",
    Op.DIVIDE: "fdiv {T} {0}, {1}",
    Op.FMA: "call {T} @llvm.fma({T} {0}, {T} {1}, {T} {2})",
    Op.NEGATE: "fneg {T} {0}",
    Op.ABS: "call {T} @llvm.fabs({T} {0})",
    Op.SQRT: "call {T} @llvm.sqrt({T} {0})",
    Op.FLOOR: "call {T} @llvm.floor({T} {0})",
    Op.LESS: "fcmp olt {T} {0}, {1}",
    Op.LESS_EQUAL: "fcmp ole {T} {0}, {1}",
    Op.EQUAL: "fcmp oeq {T} {0}, {1}",
    Op.SELECT: "select {M} {0}, {T} {1}, {T} {2}",
}
_INDEX = {
    Op.ADD: "add nsw {T} {0}, {1}",
    Op.SUBTRACT: "sub nsw {T} {0}, {1}",
    Op.MULTIPLY: "mul nsw {T} {0}, {1}",
    Op.LESS: "icmp slt {T} {0}, {1}",
    Op.EQUAL: "icmp eq {T} {0}, {1}",
}
_WORD = {
    Op.ADD: "add {T} {0}, {1}",
    Op.XOR: "xor {T} {0}, {1}",
    Op.ROTATE_LEFT: "call {T} @llvm.fshl({T} {0}, {T} {0}, {T} {1})",
    Op.SHIFT_RIGHT: "lshr {T} {0}, {1}",
}
_INDEX_SUM = Op.ADD, Kind.INDEX
_LOGICAL = {Op.AND: "and {T} {0}, {1}", Op.OR: "or {T} {0}, {1}"}
_INSTRUCTIONS = {
    Kind.REAL: _REAL,
    Kind.INDEX: _INDEX,
    Kind.WORD: _WORD,
    Kind.MASK: {**_LOGICAL, Op.NOT: "xor {T} {0}, {Y}"},
    Kind.FLAG: {**_LOGICAL, Op.NOT: "xor i1 {0}, true"},
}


def lower_function(function: Function, memory: Addressing) -> tuple[str, str, str]:
    """Its result's type, its parameters after `memory.context`, and its body with the metadata."""
    out, lowering = memory.out, _Lowering(memory, function)
    given = [f"%p{k}" for k in range(len(_parameter_kinds(function)))]
    lowering.names |= zip(function.parameters, given, strict=False)
    for register, value in zip(function.registers, given[len(function.parameters) :], strict=False):
        memory.set_register(register, value)
    lowering.statements(function.body, given[-1] if function.is_masked else None)
    results = [*map(lowering.operand, function.results)]
    results += map(memory.get_register, function.returned_registers)
    record, whole = _record(out, _result_kinds(function)), "poison"
    for k, result in enumerate(_typed(out, _result_kinds(function), results)):
        whole = out.emit(f"insertvalue {record} {whole}, {result}, {k}")
    lines = ["{", *out.entry, *out.lines, f"ret {record} {whole}" if results else "ret void", "}"]
    parameters = ", ".join(["", *_typed(out, _parameter_kinds(function), given)])
    return record, parameters, "\n".join([*lines, *memory.metadata()])


def _parameter_kinds(function: Function) -> list[Kind]:
    kinds = [node.kind for node in function.parameters]
    kinds += [buffer.kind for buffer, _ in function.registers]
    return kinds + [Kind.MASK] * function.is_masked


def _result_kinds(function: Function) -> list[Kind]:
    kinds = [node.kind for node in function.results]
    return kinds + [buffer.kind for buffer, _ in function.returned_registers]


def _typed(out: Assembly, kinds: list[Kind], values: list[str]) -> list[str]:
    return [f"{out.types[kind]} {value}" for kind, value in zip(kinds, values, strict=True)]


def _record(out: Assembly, kinds: list[Kind]) -> str:
    return "{" + ", ".join(out.types[kind] for kind in kinds) + "}" if kinds else "void"


class _Lowering:
    def __init__(self, memory: Addressing, function: Function) -> None:
        self.out, self.memory, self._callees = memory.out, memory, function.callees
        self.names: dict[Node, str] = {}  # of the values that are in scope
        self._everywhere = self.out.literal("i1", "true")

    def block(self, body: Sequence[Node], mask: str | None, loop_end: str = "") -> None:
        """`statements`, whose values and addresses then go out of scope."""
        known_outside, outside = self.memory.known.copy(), len(self.names)
        self.statements(body, mask, loop_end)
        self.memory.known = known_outside
        for _ in range(len(self.names) - outside):
            self.names.popitem()

    def statements(self, body: Sequence[Node], mask: str | None, loop_end: str = "") -> None:
        """Emit `body`. Only the lanes in `mask` may store, and None stands for all."""
        out, names = self.out, self.names
        for node in self.memory.order(body):
            args = [names.get(arg) or self.operand(arg) for arg in node.args]
            if args and (template := _INSTRUCTIONS[kind := node.args[-1].kind].get(node.op)):
                text = template.format(*args, T=out.types[kind], M=out.mask, Y=self._everywhere)
                names[node] = out.emit(text)
                if _is_running_sum(node):
                    names[node] = out.emit(f"freeze {out.index} {names[node]}")
                continue
            if node.body is not None or node.op is Op.LEAVE_UNLESS:
                self.memory.settle()
            if node.op is Op.STORE:
                self._store(node, args, mask)
            elif node.op is Op.LOOP:
                self._loop(node, args, mask)
            elif node.kind is not Kind.NOTHING:
                self.names[node] = self._value(node, args, mask)
            elif node.op is Op.CALL:
                self._call(self._callees[node], mask)
            elif node.op is Op.BRANCH:
                self._branch(args[0], node, mask)
            elif node.op is Op.MASKED:
                inner = self._within(args[0], mask)
                self._branch(self.out.any(inner), node, self.out.stores_under(inner))
            else:
                (rest,) = self.out.labels(1)
                self.out.lines.append(f"br i1 {args[0]}, label %{rest}, label %{loop_end}\n{rest}:")
        self.memory.settle()

    def _call(self, callee: Function, mask: str | None) -> None:
        out, memory, callee.is_masked = self.out, self.memory, mask is not None
        given = [*map(self.operand, callee.parameters), *map(memory.get_register, callee.registers)]
        typed = _typed(out, _parameter_kinds(callee), [*given, mask] if mask else given)
        record, (address, context) = _record(out, _result_kinds(callee)), memory.reach(callee)
        call = f"call preserve_nonecc {record} {address}({', '.join([context, *typed])})"
        if record == "void":
            out.lines.append(call)
            return
        whole, count = out.emit(call), len(_result_kinds(callee))
        values = (out.emit(f"extractvalue {record} {whole}, {k}") for k in range(count))
        self.names |= zip(callee.results, values, strict=False)
        for register, value in zip(callee.returned_registers, values, strict=True):
            memory.set_register(register, value)

    def _store(self, node: Node, args: list[str], mask: str | None) -> None:
        if node.data.buffer.storage is Storage.TABLE:
            raise TypeError(f"table {node.data.buffer.name!r} is read-only")
        if node.args[0].kind is Kind.WORD:
            self.memory.scatter(node.data, args[0], args[1], mask)
        else:
            self.memory.store(node.data, args[:-1], args[-1], mask)

    def _whole(self, x: str, mask: str | None) -> str:
        """As a word. An inactive lane may hold anything, and gets 0."""
        out = self.out
        if mask is not None:
            x = out.emit(
                f"select {out.mask} {mask}, {out.real} {x}, {out.real} {out.constant(0.0)}"
            )
        return out.emit(f"fptosi {out.real} {x} to {out.types[Kind.WORD]}")

    def operand(self, node: Node) -> str:
        if node in self.names:
            return self.names[node]
        if node.op is not Op.CONSTANT:
            raise TraceError("a traced value was used outside the function or loop that made it")
        if node.kind is Kind.WORD:
            return self.out.literal("i32", node.data)
        return self.out.constant(node.data) if node.kind is Kind.REAL else str(node.data)

    def _loop(self, node: Node, bounds: list[str], mask: str | None) -> None:
        """The test stands before and after the body, since LLVM is slow to rotate a loop."""
        out, (start, stop), backwards = self.out, bounds, node.data
        before, body, latch, end, stepped = out.labels(5)
        first = out.emit(f"sub nsw {out.index} {stop}, 1") if backwards else start
        has_any = out.emit(f"icmp slt {out.index} {start}, {stop}")
        out.lines.append(f"br i1 {has_any}, label %{before}, label %{end}\n{before}:")
        out.lines.append(f"br label %{body}\n{body}:")
        count = self.names[node] = out.emit(
            f"phi {out.index} [{first}, %{before}], [%{stepped}, %{latch}]"
        )
        self.block(node.body or (), mask, end)
        out.lines.append(f"br label %{latch}\n{latch}:")
        out.lines.append(f"%{stepped} = add nsw {out.index} {count}, {-1 if backwards else 1}")
        test, bound = ("sge", start) if backwards else ("slt", stop)
        goes_on = out.emit(f"icmp {test} {out.index} %{stepped}, {bound}")
        out.lines.append(f"br i1 {goes_on}, label %{body}, label %{end}\n{end}:")

    def _branch(self, flag: str, node: Node, mask: str | None) -> None:
        body, end = self.out.labels(2)
        self.out.lines.append(f"br i1 {flag}, label %{body}, label %{end}\n{body}:")
        self.block(node.body or (), mask)
        self.out.lines.append(f"br label %{end}\n{end}:")

    def _within(self, inner: str, outer: str | None) -> str:
        return inner if outer is None else self.out.emit(f"and {self.out.mask} {inner}, {outer}")

    def _value(self, node: Node, args: list[str], mask: str | None) -> str:
        out = self.out
        if node.op is Op.ROW:
            pitch = out.literal("i32", node.args[1].data)
            return out.emit(f"mul {out.types[Kind.WORD]} {self._whole(args[0], mask)}, {pitch}")
        if node.op is Op.MOST:
            return out.most(self._whole(args[0], mask))
        if node.op is Op.LOAD and node.args[0].kind is Kind.WORD:
            return self.memory.gather(node.data, args[0], mask)
        if node.op is Op.LOAD:
            return self.memory.load(node.data, args)
        if node.op is Op.ARGUMENT:
            return self.memory.argument(node.data)
        if node.op is Op.INTERRUPTED:
            return self.memory.interrupted()
        kind = node.args[-1].kind
        if node.op is Op.DETACH:
            return args[0]
        if node.op is Op.ANY:
            return out.any(self._within(args[0], mask))
        if node.op is Op.TO_WORD:
            return out.emit(f"fptosi {out.real} {args[0]} to {out.types[Kind.WORD]}")
        if node.op is Op.TO_REAL and kind is Kind.WORD:
            return out.emit(f"sitofp {out.types[kind]} {args[0]} to {out.real}")
        if node.op is Op.TO_REAL:
            return out.splat(out.scalar, out.emit(f"sitofp {out.index} {args[0]} to {out.scalar}"))
        return self._exponent_field(node.op, args[0])

    def _exponent_field(self, op: Op, x: str) -> str:
        """Write or read the exponent bits, with no conversion that targets could disagree on."""
        out, precision = self.out, self.out.precision
        integer = f"i{precision.bits}"
        bits, shift = out.each(integer), out.literal(integer, precision.mantissa_bits)
        if op is Op.POWER_OF_TWO:
            # Beside 2^mantissa, a small whole number sits in the lowest bits.
            lift = out.constant(2.0**precision.mantissa_bits + precision.exponent_bias)
            lifted = out.emit(f"fadd {out.real} {x}, {lift}")
            low = out.emit(f"bitcast {out.real} {lifted} to {bits}")
            shifted = out.emit(f"shl {bits} {low}, {shift}")
            return out.emit(f"bitcast {bits} {shifted} to {out.real}")
        field = out.emit(f"lshr {bits} {out.emit(f'bitcast {out.real} {x} to {bits}')}, {shift}")
        exponent = out.emit(f"sub {bits} {field}, {out.literal(integer, precision.exponent_bias)}")
        return out.emit(f"sitofp {bits} {exponent} to {out.real}")


def _is_running_sum(node: Node) -> bool:
    """Of indices. Unless it is frozen, LLVM spends seconds on regrouping its terms in each loop."""
    for _ in range(3):
        if (node.op, node.kind) != _INDEX_SUM:
            return False
        node = node.args[0]
    return True
