"""Vector arithmetic that several tasks use."""

from typing import Any

import numpy as np

from surefoot import ops
from surefoot.envs.view import TaskWorld


def in_base_axes(world: TaskWorld, vector: Any) -> Any:
    """From world axes, for a model whose first joint is free."""
    return ops.rotate(world.q[3:7] * [1, -1, -1, -1], vector)


def gravity_direction(world: TaskWorld) -> Any:
    """A unit vector, in the base's axes."""
    return in_base_axes(world, np.array([0.0, 0.0, -1.0]))


def square(values: Any) -> Any:
    """The sum of the squares of all entries."""
    return np.ravel(values) @ np.ravel(values)
