"""Run a kernel's own PTX on the host, by translating each instruction back to LLVM's.

It knows the instructions that Surefoot's kernels use, and refuses any other.
"""

import itertools
import re
from dataclasses import dataclass

from emulated_gpu import EmulatedGpu, for_host
from surefoot.compiler.cuda.ptx import to_ptx

HEAD = "define ptx_kernel void @run(ptr byval(i8) align 8 %slots) nounwind {"
INSTRUCTION = re.compile(r"\t(?:@(!?%p\d+) )?([a-z][\w.]*)\s*(.*);")
ON_REALS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
INTRINSICS = {"fma": "fma", "sqrt": "sqrt", "abs": "fabs", "min": "minimumnum", "max": "maximumnum"}


@dataclass(frozen=True)
class PtxGpu(EmulatedGpu):
    """A stand-in whose kernels go through LLVM's code generator for NVIDIA's GPUs."""

    def translate(self, kernel_text):
        return Translation(to_ptx(kernel_text, "sm_90")).text


def llvm_type(kind):
    return {"pred": "i1", "f32": "float", "f64": "double"}.get(kind, f"i{kind[1:]}")


class Translation:
    """Each register is 64 bits of the stack. A misaligned access traps, as it does on a GPU."""

    def __init__(self, ptx):
        self.lines, self._numbers, self.source_line = [], itertools.count(), 0
        body = ptx[ptx.index("\n{\n") : ptx.index("\n}\n")]
        for line in body.splitlines():
            line = line.partition("//")[0].rstrip()
            if label := re.fullmatch(r"\$(\w+):", line):
                self.lines.append(f"br label %{label[1]}\n{label[1]}:")
            elif place := re.match(r"\t\.loc\s+\d+ (\d+)", line):
                self.source_line = int(place[1])
            elif found := INSTRUCTION.fullmatch(line):
                operands = re.findall(r"\[.*?\]|[^\s,{}]+", found[3])
                self._instruction(found[1], found[2].split("."), operands)
        registers = [f"{name} = alloca i64" for name in sorted({*re.findall(r"%[a-z]+\d+", body)})]
        end = "unreachable\nmisaligned:\ncall void @llvm.trap()\nunreachable\n}"
        self.text = for_host("\n".join([HEAD, *registers, *self.lines, end]))

    def emit(self, instruction):
        self.lines.append(f"{(name := f'%t.{next(self._numbers)}')} = {instruction}")
        return name

    def on_access(self, parts, address, size):
        """Called for each load or store of global memory, with its name split at the dots."""

    def _get(self, operand, kind):
        own = llvm_type(kind)
        if operand.endswith(".x"):
            return self.emit(f"call i32 @llvm.nvvm.read.ptx.sreg.{operand[1:]}()")
        if operand == "run_param_0":
            return self.emit("ptrtoint ptr %slots to i64")
        if operand.startswith("%"):
            return self.emit(f"load {own}, ptr {operand}")
        if operand[:2] in ("0f", "0d"):
            bits = f"i{4 * len(operand[2:])} {int(operand[2:], 16)}"
            return self.emit(f"bitcast {bits} to {own}")
        return str(int(operand, 0) != 0).lower() if kind == "pred" else str(int(operand, 0))

    def _set(self, register, kind, value):
        """A wider register gets the sign of a signed value, and else zeros."""
        own = llvm_type(kind)
        if own in ("i8", "i16", "i32"):
            value, own = self._resize(value, kind, "s64"), "i64"
        if register != "_":
            self.lines.append(f"store {own} {value}, ptr {register}")

    def _resize(self, value, kind, wanted):
        if (old := int(kind[1:])) == (new := int(wanted[1:])):
            return value
        cast = "trunc" if new < old else "sext" if kind[0] == "s" else "zext"
        return self.emit(f"{cast} i{old} {value} to i{new}")

    def _branch(self, condition, label):
        rest = f"rest.{next(self._numbers)}"
        self.lines.append(f"br i1 {condition}, label %{label}, label %{rest}\n{rest}:")

    def _instruction(self, guard, parts, operands):
        name, kind = parts[0], parts[-1]
        assert name == "bra" or not guard
        if name == "bra":
            taken = self._get(guard.lstrip("!"), "pred") if guard else "true"
            is_negated = guard and guard.startswith("!")
            self._branch(
                self.emit(f"xor i1 {taken}, true") if is_negated else taken, operands[0][1:]
            )
        elif name == "ret":
            self.lines.append(f"ret void\nrest.{next(self._numbers)}:")
        elif name in ("ld", "st"):
            self._access(parts, operands)
        elif name == "cvt":
            self._set(operands[0], parts[-2], self._convert(parts, self._get(operands[1], kind)))
        elif name == "setp":
            x, y = (self._get(each, kind) for each in operands[1:])
            self._set(operands[0], "pred", self._compare(parts[1], kind, x, y))
        elif name == "selp":
            x, y = (f"{llvm_type(kind)} {self._get(each, kind)}" for each in operands[1:3])
            chosen = self.emit(f"select i1 {self._get(operands[3], 'pred')}, {x}, {y}")
            self._set(operands[0], kind, chosen)
        elif name == "mov":
            target, source = operands
            self._set(target, kind, self._get(source, kind))
        elif kind[0] == "f":
            values = [self._get(each, kind) for each in operands[1:]]
            self._set(operands[0], kind, self._real(name, llvm_type(kind), values))
        else:
            self._set(operands[0], *self._integer(parts, operands[1:]))

    def _access(self, parts, operands):
        kind, is_load = parts[-1], parts[0] == "ld"
        assert parts[1] in ("global", "param")
        base, _, offset = operands.pop(-1 if is_load else 0).strip("[]").partition("+")
        address = self.emit(f"add i64 {self._get(base, 'b64')}, {offset or 0}")
        size = len(operands) * int(kind[1:]) // 8
        excess = self.emit(f"and i64 {address}, {size - 1}")
        if parts[1] == "global":
            self._branch(self.emit(f"icmp ne i64 {excess}, 0"), "misaligned")
            self.on_access(parts, address, size)
        own, start = llvm_type(kind), self.emit(f"inttoptr i64 {address} to ptr")
        for k, register in enumerate(operands):
            pointer = self.emit(f"getelementptr {own}, ptr {start}, i64 {k}")
            if is_load:
                self._set(register, kind, self.emit(f"load {own}, ptr {pointer}"))
            else:
                self.lines.append(f"store {own} {self._get(register, kind)}, ptr {pointer}")

    def _convert(self, parts, value):
        *_, wanted, kind = parts
        own, new = llvm_type(kind), llvm_type(wanted)
        match parts[1:-2]:
            case []:
                return self._resize(value, kind, wanted)
            case ["rmi"] if kind == wanted:
                return self.emit(f"call {own} @llvm.floor({own} {value})")
            case ["rzi"] if wanted[0] == "s":
                return self.emit(f"call {new} @llvm.fptosi.sat({own} {value})")
            case ["rn"]:
                return self.emit(f"{kind[0]}itofp {own} {value} to {new}")
        raise NotImplementedError(".".join(parts))

    def _compare(self, test, kind, x, y):
        if kind[0] != "f":
            test = test if test in ("eq", "ne") else kind[0] + test
            return self.emit(f"icmp {test} {llvm_type(kind)} {x}, {y}")
        named = {"nan": "uno", "num": "ord"}
        test = named.get(test) or (f"u{test[:2]}" if test.endswith("u") else f"o{test}")
        return self.emit(f"fcmp {test} {llvm_type(kind)} {x}, {y}")

    def _real(self, name, own, values):
        if name == "rcp":
            name, values = "div", ["1.0", *values]
        if name in ON_REALS:
            return self.emit(f"{ON_REALS[name]} {own} {', '.join(values)}")
        typed = ", ".join(f"{own} {value}" for value in values)
        return self.emit(f"call {own} @llvm.{INTRINSICS[name]}({typed})")

    def _integer(self, parts, operands):
        """The kind of the result, and its value."""
        name, kind = parts[0], parts[-1]
        if name in ("shl", "shr"):
            count = self._resize(self._get(operands[1], "u32"), "u32", kind)
            shift = "shl" if name == "shl" else "ashr" if kind[0] == "s" else "lshr"
            return kind, self.emit(
                f"{shift} {llvm_type(kind)} {self._get(operands[0], kind)}, {count}"
            )
        values = [self._get(each, kind) for each in operands[:2]]
        if parts[1] in ("wide", "hi"):
            narrow, kind = kind, f"{kind[0]}{2 * int(kind[1:])}"
            values = [self._resize(value, narrow, kind) for value in values]
        own = llvm_type(kind)
        if name in ("mul", "mad"):
            value = self.emit(f"mul {own} {', '.join(values)}")
            if parts[1] == "hi":
                assert name == "mul"
                value = self.emit(f"lshr {own} {value}, {narrow[1:]}")
                return narrow, self._resize(value, kind, narrow)
            added = self._get(operands[2], kind) if name == "mad" else 0
            return kind, self.emit(f"add {own} {value}, {added}")
        if name in ("min", "max"):
            typed = ", ".join(f"{own} {value}" for value in values)
            return kind, self.emit(f"call {own} @llvm.{kind[0]}{name}({typed})")
        if name in ("not", "neg"):
            name, values = ("xor", [*values, "-1"]) if name == "not" else ("sub", ["0", *values])
        if name not in ("add", "sub", "and", "or", "xor"):
            raise NotImplementedError(".".join(parts))
        return kind, self.emit(f"{name} {own} {', '.join(values)}")
