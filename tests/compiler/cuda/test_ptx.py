"""What can be known of the GPU's code without a GPU."""

import re
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from emulated_gpu import EmulatedGpu
from surefoot.compiler.cuda.ptx import to_ptx
from surefoot.diagnosis import selfcheck

PTXAS = Path(sysconfig.get_path("purelib")) / "nvidia/cuda_nvcc/bin/ptxas"
# With an explicit .rn, ptxas may not fuse a multiplication and an addition.
EXACT = re.compile(
    r"(add|sub|mul|fma|div|rcp|sqrt)\.rn\.f(32|64)|(neg|abs|min|max|selp|mov)\.f(32|64)"
    r"|setp\.\w+\.f(32|64)|cvt\.rmi\.f(32|64)\.f(32|64)|cvt\.rn\.f(32|64)\.[su](16|32|64)"
    r"|cvt\.rzi\.s32\.f(32|64)"
)


def inexact_instructions(ptx):
    found = set(re.findall(r"^\t(?:@\S+\s+)?([a-z][\w.]*)", ptx, re.MULTILINE))
    assert "ret" in found
    return {
        name
        for name in found
        if re.match("atom|red|call", name)
        or (re.search(r"\.b?f\d\d|ftz|approx", name) and not EXACT.fullmatch(name))
    }


def assemble(ptx, architecture, folder):
    (folder / "kernel.ptx").write_text(ptx)
    command = [PTXAS, "-O1", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin"]
    subprocess.run(command, cwd=folder, check=True)


@pytest.mark.parametrize(
    "instruction",
    ["add.f32", "mul.f64", "div.approx.f32", "div.full.f32", "fma.rn.ftz.f32", "atom.add.f32"],
)
def test_the_search_finds_each_kind_of_inexact_instruction(instruction):
    ptx = f"\tadd.rn.f32 %r1, %r2, %r3;\n\t@%p1 {instruction} %r1, %r2;\n\tret;"
    assert inexact_instructions(ptx) == {instruction}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scene", selfcheck.SCENES)
@pytest.mark.slow
def test_reference_kernels_give_the_digests_and_assemble_exactly(scene, dtype, tmp_path):
    kernels = []

    @dataclass(frozen=True)
    class Watched(EmulatedGpu):
        def translate(self, kernel_text):
            kernels.append(kernel_text)
            return super().translate(kernel_text)

    assert selfcheck.scene_digest(scene, dtype, Watched()) == selfcheck.recorded(scene, dtype)
    assert len(kernels) >= 2
    architectures = ["sm_80", "sm_90"]
    if scene in ("pile", "tangle", "beads", "machine"):  # these take half a minute for each
        architectures = [architectures[dtype == "float64"]]
    for text in kernels:
        for architecture in architectures:
            ptx = to_ptx(text, architecture)
            assert inexact_instructions(ptx) == set()
            assemble(ptx, architecture, tmp_path)


@pytest.mark.slow
def test_compile_writes_ptx_and_refuses_an_unknown_architecture(tmp_path):
    command = [sys.executable, "-m", "surefoot", "compile", "cartpole", "--out", tmp_path / "ptx"]
    subprocess.run([*command, "--arch", "sm_80"], check=True)
    files = {path.stem: path.read_text() for path in (tmp_path / "ptx").iterdir()}
    assert {"forward", "backward", "mass_matrix"} <= files.keys()
    for ptx in files.values():
        assert ".target sm_80" in ptx and not inexact_instructions(ptx)
    assemble(files["forward"], "sm_80", tmp_path)
    refused = subprocess.run([*command, "--arch", "sm_9"], capture_output=True, text=True)
    assert refused.returncode == 1 and "must be one of sm_75" in refused.stderr
