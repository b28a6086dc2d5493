import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="lays out the address space as Linux does")
def test_kernels_link_when_free_memory_is_far_apart():
    script = """
import mmap
import numpy as np
import surefoot as sf
from surefoot.compiler.cpu import linking

load, loaded = linking.Code, []
linking.Code = lambda *code: loaded.append(code) or load(*code)
sim = sf.Simulator(sf.load("cartpole"))
sim.step(sim.state())

kept = []
for pages in np.random.default_rng(0).integers(1, 16, 150):
    hole = mmap.mmap(-1, 4096 * int(pages))
    kept.append(mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE, prot=0))  # addresses, not memory
    hole.close()
    kept.append(load(*max(loaded, key=lambda code: len(code[0]))))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
