"""Compile the reference scenes for arm64, run them under QEMU, and compare with the recorded bits.

It needs Debian's qemu-user and binutils-aarch64-linux-gnu. Python stays on this machine. For each
launch, the kernel's arrays are copied into a file that the emulated program maps and works on.
"""

import argparse
import itertools
import math
import mmap
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.compiler import Cpu, Target
from surefoot.compiler.cpu.layout import lower
from surefoot.compiler.cpu.linking import object_files
from surefoot.compiler.cpu.runtime import CpuKernel, CpuLauncher
from surefoot.compiler.host_memory import without_repeats
from surefoot.diagnosis.selfcheck import SCENES, recorded, scene_digest

ARM64 = Target("aarch64-unknown-linux-gnu", "generic", "+neon", 256)
TOOLS = AS, LD, NM, QEMU = *(f"aarch64-linux-gnu-{n}" for n in ("as", "ld", "nm")), "qemu-aarch64"
DTYPES = ["float32", "float64"]
BASE, SIZE = 0x1000_0000, 0x1000_0000

# Map standard input at BASE, and call `run` with the six arguments that it starts with. The mode
# is first set to flush to zero and round upwards, which the kernel has to undo.
START = f"""
.globl _start
_start:
    mov x0, {BASE}
    mov x1, {SIZE}
    mov x2, 3        // read and write
    mov x3, 0x11     // shared, and at this address
    mov x4, 0
    mov x5, 0
    mov x8, 222      // mmap
    svc 0
    mov x9, 0x1400000
    msr fpcr, x9
    mov x9, x0
    ldp x0, x1, [x9]
    ldp x2, x3, [x9, 16]
    ldp x4, x5, [x9, 32]
    bl run
    mov x0, 0
    mov x8, 93       // exit
    svc 0
"""


@dataclass(frozen=True)
class EmulatedCpu(Cpu):
    folder: Path = Path()

    def compile(self, program):
        modules, signature = lower(program, self.lanes(program.precision))
        folder, codes = Path(tempfile.mkdtemp(dir=self.folder)), object_files(ARM64, modules)
        # Every object file defines "function", so each gets another name of the same length.
        names = {module: f"f{number:07}" for number, module in enumerate(codes)}
        objects = {
            f"{name}.o": codes[module].replace(b"function\0", f"{name}\0".encode())
            for module, name in names.items()
        }
        (objects["entry.o"],) = object_files(ARM64, [ARM64.entry_module]).values()
        for name, code in objects.items():
            (folder / name).write_bytes(code)
        subprocess.run([AS, "-o", "start.o"], input=START.encode(), cwd=folder, check=True)
        subprocess.run([LD, "-z", "noexecstack", "start.o", *objects], cwd=folder, check=True)
        listing = subprocess.check_output([NM, folder / "a.out"], text=True).split()
        addresses = dict(zip(listing[2::3], listing[::3], strict=True))
        linked = [Linked(int(addresses[names[module]], 16)) for module in modules]
        return EmulatedKernel(self, program.precision, signature, linked, folder / "a.out")


class Linked(NamedTuple):
    address: int


@dataclass(frozen=True)
class EmulatedKernel(CpuKernel):
    executable: Path

    def bind(self, bindings):
        return EmulatedLauncher(self, bindings)


class EmulatedLauncher(CpuLauncher):
    def __call__(self, worlds, bindings, *, threads=1, long=False):
        kernel, slots = self.kernel, self.slots.complete(bindings)
        with tempfile.TemporaryFile() as file:
            file.truncate(SIZE)
            image, used = mmap.mmap(file.fileno(), SIZE), 64

            def place(array):
                """Copy an array in, with strides of its own. An axis that is broadcast stays so."""
                nonlocal used
                compact = without_repeats(array)
                copy = np.ndarray(compact.shape, compact.dtype, image, used)
                copy[...] = compact
                address, used = BASE + used, used + math.ceil(copy.nbytes / 64) * 64
                return address, np.broadcast_to(copy, array.shape)

            copies = {}  # by identity, since one array may be bound under several names
            for name, places in kernel.signature.arrays.items():
                array = bindings.get(name, self.slots.bound.get(name))
                if array is None:
                    continue
                if id(array) not in copies:
                    copies[id(array)] = array, *place(array)
                _, address, copy = copies[id(array)]
                self.slots.fill(slots, {name: copy})
                for slot in places:
                    slots[slot] = address
            blocks = math.ceil(worlds / kernel.device.lanes(kernel.precision))
            slots_address, _ = place(np.array(slots, np.int64))
            # The scratch memory is all the rest, and the counter follows the arguments.
            first = kernel.functions[0].address
            arguments = first, slots_address, BASE + used, BASE + 48, blocks, worlds
            image[:48] = np.array(arguments).tobytes()
            subprocess.run([QEMU, kernel.executable], stdin=file, check=True)
            for array, _, copy in copies.values():
                if array.flags.writeable:
                    array[...] = copy


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    options = parser.parse_args()
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"{missing} not found: apt-get install qemu-user binutils-aarch64-linux-gnu")
    different = 0
    with tempfile.TemporaryDirectory() as folder:
        for scene, dtype in itertools.product(options.scenes, options.dtypes):
            found = scene_digest(scene, dtype, EmulatedCpu(ARM64, Path(folder)))
            is_same = found == recorded(scene, dtype)
            print(f"arm64 {scene:10} {dtype}  {found[:16]}  {'same' if is_same else 'DIFFERENT'}")
            different += not is_same
    sys.exit(different)


if __name__ == "__main__":
    main()
