"""What Windows and Apple silicon ask of a kernel, as far as Linux can check it."""

import ctypes
import mmap
import re
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest

from kernels import assert_same_bits, evaluate
from surefoot.compiler import Cpu, Target, elementary, function, where
from surefoot.compiler.cpu import linking

on_x86_linux = pytest.mark.skipif(
    not re.match("x86_64.*linux", Target.host().triple), reason="enters the code as Linux does"
)


@function
def spilling(x, y):
    """It keeps more than a page of vectors alive at once, and compares with constants."""
    terms = [where(x[0] < k / 161, x[0] * (k + 0.5), 0.375) for k in range(160)]
    total = elementary.tanh(sum(terms) / 9999)
    y[0] = sum(term * total for term in reversed(terms))


@pytest.fixture
def windows(monkeypatch):
    """This processor under Windows, with Windows' linker."""
    with monkeypatch.context() as patch:
        patch.setattr(llvm, "get_process_triple", lambda: "x86_64-pc-windows-msvc")
        target = Target.host.__wrapped__(Target)
    linking.entry_address("run")
    monkeypatch.setattr(linking, "_load", linking.load_with_mcjit)
    return target


@pytest.fixture(scope="module")
def probed():
    """The last size that Windows' stack probe was given. It comes in rax."""
    page = mmap.mmap(-1, 16, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex("48890501000000 c3"))  # mov [rip + 1], rax; ret
    size = ctypes.c_int64.from_buffer(page, 8)
    llvm.add_symbol("__chkstk", ctypes.addressof(size) - 8)
    return size


@on_x86_linux
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_code_for_windows_probes_its_stack_and_has_the_same_bits(windows, probed, dtype):
    x, probed.value = np.linspace(-1, 1, 19, dtype=dtype)[:, None], 0
    found = evaluate(spilling, x, device=Cpu(windows))
    assert probed.value > 4096
    assert_same_bits(found, evaluate(spilling, x))


class Compiled(Exception):
    pass


def test_code_for_apple_silicon_is_never_written_to(monkeypatch):
    """No page may be writable and executable at once, so code must hold no variable."""
    apple, files = Target("arm64-apple-darwin24.0.0", "apple-m1", "", 256), []

    def link(target, modules):
        files.extend(map(target.compile, [*modules, target.entry_module]))
        raise Compiled

    monkeypatch.setattr("surefoot.compiler.cpu.runtime.link", link)
    with pytest.raises(Compiled):
        evaluate(spilling, np.zeros((1, 1)), device=Cpu(apple))
    assert {file[:8].hex() for file in files} == {"cffaedfe0c000001"}  # Mach-O, for arm64
    sections = {each.name() for x in files for each in llvm.ObjectFileRef.from_data(x).sections()}
    assert b"__text" in sections
    assert all(re.fullmatch(rb"__text|__const|__literal\d+", name) for name in sections), sections


@pytest.mark.slow
def test_a_step_and_its_gradient_fit_the_smallest_stack():
    """macOS gives a thread 512 kB, unless whoever starts it asks for more."""
    script = """
import threading
from concurrent.futures import ThreadPoolExecutor
from surefoot.compiler.cpu import threads
from surefoot.diagnosis.selfcheck import scene_digest

expected = scene_digest("quadruped", "float32")  # which compiles, on this thread
threading.stack_size(512 * 1024)
threads._pool.cache_clear()
assert ThreadPoolExecutor().submit(scene_digest, "quadruped", "float32").result() == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True)
