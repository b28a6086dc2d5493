"""Count the Go1 scene's accesses to working memory on a GPU, from the PTX. It needs no GPU.

The forward kernel's PTX runs on the host, with a counter on each load and store, and must give the
CPU's bits. Its few accesses to the caller's arrays count too, and those to tables are listed apart.
"""

import re
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import scene
import surefoot as sf
from surefoot.compiler.cuda import layout
from surefoot.compiler.cuda.ptx import to_ptx
from surefoot.compiler.cuda.runtime import CudaKernel
from surefoot.compiler.ir import Op

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from emulated_gpu import EmulatedGpu
from ptx_on_host import Translation

PTXAS = Path(sysconfig.get_path("purelib")) / "nvidia/cuda_nvcc/bin/ptxas"
COLUMNS = "loads", "stores", "accesses", "bytes", "spanned", "tables"
LINE_TABLE = """
!llvm.dbg.cu = !{!100000}
!llvm.module.flags = !{!100001}
!100000 = distinct !DICompileUnit(language: DW_LANG_C, file: !100002, emissionKind: LineTablesOnly)
!100001 = !{i32 2, !"Debug Info Version", i32 3}
!100002 = !DIFile(filename: "functions", directory: "")
!100003 = !DISubroutineType(types: !{})
!100004 = distinct !DISubprogram(type: !100003, spFlags: DISPFlagDefinition, unit: !100000)
!100005 = distinct !DISubprogram(type: !100003, spFlags: DISPFlagDefinition, unit: !100000)
"""


def owners(body, name="(the kernel itself)"):
    """Each node, with the name of the innermost function that holds it."""
    for node in body:
        yield node, name
        yield from owners(node.body or (), node.data if node.op is Op.CALL else name)


def lower_with_lines(program):
    """The kernel with a line table, and the function that each line number stands for."""
    owner = {}
    names = ["(merged by LLVM)", *dict.fromkeys(name for _, name in owners(program.body))]

    class Marked(layout._Threads):
        def order(self, body):
            if not owner:  # the first block is the whole kernel
                owner.update(owners(body))
            for node in super().order(body):
                start = len(self.out.lines)
                yield node
                if node.op in (Op.LOAD, Op.STORE):
                    line = names.index(owner[node])
                    mark = f", !dbg !DILocation(line: {line}, scope: !100005)"
                    self.out.lines[start:] = [each + mark for each in self.out.lines[start:]]

    with mock.patch.object(layout, "_Threads", Marked):
        text, _ = layout.lower(program)
    text = text.replace('"no-builtins" {', '"no-builtins" !dbg !100004 {')
    text = text.replace('"no-builtins"\n{', '"no-builtins" !dbg !100005 {')
    text = re.sub(r"call void @world\(.*\)", r"\g<0>, !dbg !DILocation(scope: !100004)", text)
    return text + LINE_TABLE, names


class Counted(Translation):
    """For each access, `table` gets how often it ran, and where thread 1 of a warp last made it."""

    def __init__(self, ptx, table_slot):
        self.sites, self._table_slot = [], table_slot
        super().__init__(ptx)
        self.table = np.zeros((len(self.sites), 2), np.int64)

    def on_access(self, parts, address, size):
        emit, row = self.emit, 2 * len(self.sites)
        self.sites.append((self.source_line, "tables" if "nc" in parts else parts[0], size))
        table = emit(
            f"load ptr, ptr {emit(f'getelementptr i64, ptr %slots, i64 {self._table_slot}')}"
        )
        count, place = (emit(f"getelementptr i64, ptr {table}, i64 {row + k}") for k in (0, 1))
        more = emit(f"add i64 {emit(f'load i64, ptr {count}')}, 1")
        lane = emit("call i32 @llvm.nvvm.read.ptx.sreg.tid.x()")
        is_second, old = emit(f"icmp eq i32 {lane}, 1"), emit(f"load i64, ptr {place}")
        new = emit(f"select i1 {is_second}, i64 {address}, i64 {old}")
        self.lines += [f"store i64 {more}, ptr {count}", f"store i64 {new}, ptr {place}"]

    def by_line(self):
        totals = defaultdict(lambda: np.zeros(len(COLUMNS)))
        for (line, kind, size), (count, address) in zip(self.sites, self.table, strict=True):
            # A warp's cells start at multiples of 128, so thread 1's place tells how wide they are.
            cell = max(size, min(16, 2 ** int(address % 128).bit_length() // 2))
            own = [kind == "ld", kind == "st", 1, size, cell, 0]
            totals[line] += count * np.array([0, 0, 0, 0, 0, 1] if kind == "tables" else own)
        return totals


class CountingGpu(EmulatedGpu):
    """It keeps what it knows of the longest kernel, which is the one that simulates."""

    kernels = []  # noqa: RUF012

    def compile(self, program):
        plain, signature = layout.lower(program)
        marked, names = lower_with_lines(program)
        ptx, with_lines = to_ptx(plain, "sm_90"), to_ptx(marked, "sm_90")
        accesses = [re.findall(r"(?:ld|st)\.global\S+", each) for each in (ptx, with_lines)]
        assert accesses[0] == accesses[1], "the line table has changed the code"
        counted = Counted(with_lines, signature.size)
        self.kernels.append((ptx, names, counted))
        driver = _WithTable(self.driver, counted.table)
        return CudaKernel(driver, signature, self.driver.load(counted.text))


@dataclass
class _WithTable:
    """A driver that passes the counters in one more slot."""

    driver: object
    table: np.ndarray

    def __getattr__(self, name):
        return getattr(self.driver, name)

    def launch(self, function, warps, slots):
        self.driver.launch(function, warps, [*slots, self.table.ctypes.data])


def spills(ptx):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "kernel.ptx").write_text(ptx)
        command = [PTXAS, "-v", "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"]
        report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    return ", ".join(
        re.findall(r"\d+ bytes (?:stack frame|spill \w+)|\d+ registers", report.stderr)
    )


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--worlds", type=int, default=32)
    options = parser.parse_args()
    model, ctrls = scene.surefoot_model(options.urdf), scene.targets(options.worlds)
    sims = [sf.Simulator(model, scene.DT, device=each) for each in (CountingGpu(), "cpu")]
    gpu, cpu = (
        s.rollout(s.state(options.worlds, q=scene.START), ctrls, scene.SUBSTEPS) for s in sims
    )
    assert gpu.q.tobytes() == cpu.q.tobytes() and not gpu.final.status.any()

    ptx, names, counted = max(CountingGpu.kernels, key=lambda kernel: len(kernel[0]))
    steps = options.worlds * scene.CONTROLS * scene.SUBSTEPS
    rows = {names[line]: totals / steps for line, totals in counted.by_line().items()}
    rows = dict(sorted(rows.items(), key=lambda row: -row[1][2])) | {"In all": sum(rows.values())}
    print(f"{'For one step of one world':40}", *(f"{name:>9}" for name in COLUMNS))
    for name, totals in rows.items():
        print(f"{name:40}", *(f"{value:9,.0f}" for value in totals))
    print("`spanned` is `bytes`, but an access to part of a thread's cell counts the whole cell.")
    print(f"ptxas for sm_90, in the code and not for each step: {spills(ptx)}")


if __name__ == "__main__":
    main()
