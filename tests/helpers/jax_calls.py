"""What the tests of JAX share."""

from contextlib import contextmanager
from unittest import mock

import jax

from kernels import assert_same_bits
from surefoot.simulation.bridges.jax_function import Operation


@contextmanager
def general_calls():
    """Lists the modes of the operations that run in Python."""
    modes, run = [], Operation.run

    def counted(operation, operands):
        modes.append(operation.mode.name)
        return run(operation, operands)

    with mock.patch.object(Operation, "run", counted):
        yield modes


def natively(function, *arguments):
    """The results under `jit`, for which no Python may run."""
    with general_calls() as modes:
        found = jax.block_until_ready(jax.jit(function)(*arguments))
    assert modes == [], modes
    return found


def assert_same_trees(found, expected):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_same_bits(a, b)


@contextmanager
def in_64_bits():
    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", False)
