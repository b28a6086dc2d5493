"""Run small traced functions on arrays."""

import dataclasses

import numpy as np

from surefoot.compiler import Cpu, Precision, Stage, Target, adjoint, batch, scratch, trace
from surefoot.compiler.values import Real


def cpu(vector_bits):
    return Cpu(dataclasses.replace(Target.host(), vector_bits=vector_bits))


def evaluate(function, x, outputs=1, device=None, threads=1):
    """Apply `function` to each row of `x`. Return its values, and the gradient of their sum."""

    def program():
        inputs, results = scratch(Real, x.shape[1]), scratch(Real, outputs)
        inputs.copy_from(batch("x"))
        stage = Stage(lambda: function(inputs, results))
        results.copy_to(batch("y"))
        for k in range(outputs):
            adjoint(results)[k] = 1.0
        stage.pull_back([inputs])
        adjoint(inputs).copy_to(batch("gradient"))

    device = device or Cpu()
    y, gradient = (device.memory.empty(shape, x.dtype) for shape in ((len(x), outputs), x.shape))
    arrays = {"x": device.memory.put(x, x.dtype), "y": y, "gradient": gradient}
    kernel = device.compile(trace(program, Precision(x.dtype.name)))
    kernel.bind({})(len(x), arrays, threads=threads)
    return np.asarray(y), np.asarray(gradient)


def elementwise(function, *columns, **options):
    def stage(x, y):
        y[0] = function(*(x[k] for k in range(len(columns))))

    y, gradient = evaluate(stage, np.stack(columns, axis=1), **options)
    return y[:, 0], gradient


def assert_same_bits(a, b):
    """Only the payload of a NaN may differ."""
    a, b = np.asarray(a), np.asarray(b)
    assert (a.dtype, a.shape) == (b.dtype, b.shape)
    if a.dtype.kind == "f":
        a, b = (np.where(np.isnan(x), np.nan, x).view(f"i{x.itemsize}") for x in (a, b))
    np.testing.assert_array_equal(a, b)
