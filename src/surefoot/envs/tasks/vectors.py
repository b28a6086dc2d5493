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


def near(error: Any, scale: float) -> Any:
    """1 at no error, and 0.71 at a root mean square of `scale`. It still has a slope far away."""
    return 1 / ops.sqrt(1 + square(error) / (np.size(error) * scale**2))


def turn_between(first: Any, second: Any) -> Any:
    """The rotation from one quaternion to the other, in the first's axes, as a quaternion."""
    w, u = first[0], -first[1:]
    return np.array(
        [
            w * second[0] - u @ second[1:],
            *(w * second[1:] + second[0] * u + np.cross(u, second[1:])),
        ]
    )


def sensed(world: TaskWorld, value: Any, error: float) -> Any:
    """With uniform noise of up to `error`."""
    return value + world.random.uniform(-error, error, len(value))
