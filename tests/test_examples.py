"""Each example reaches its goal and saves its plot."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def run(name, *arguments):
        script = Path(__file__).parents[1] / "examples" / f"{name}.py"
        result = runpy.run_path(str(script))["main"](*arguments)
        assert plt.imread(f"{name}.png").std() > 0
        plt.close("all")
        return result

    return run


def test_repeated_gradient(example):
    gradients = example("repeated_gradient")
    assert gradients.all() and (gradients == gradients[0]).all()


@pytest.mark.parametrize("start", [(0.5, 0.5), (0.5, 1.5), (1.5, 0.5), (1.5, 1.5)])
def test_identification_from_fifty_percent_off(example, start):
    np.testing.assert_allclose(example("identification", start), [3.0, 0.5], rtol=0.01)


def test_swing_up(example):
    np.testing.assert_allclose(example("swing_up"), [0, np.pi, 0, 0], atol=0.02)


def test_jump(example):
    assert example("jump") > 0.6
