"""The example in JAX reaches its goal and saves its plot."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

pytestmark = pytest.mark.slow


def test_jax_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    tilts = runpy.run_path(str(Path(__file__).parents[1] / "examples/jax_policy.py"))["main"]()
    assert tilts.max() < 0.2 and plt.imread("jax_policy.png").std() > 0
    plt.close("all")
