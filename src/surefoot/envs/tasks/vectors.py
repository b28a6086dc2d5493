"""Vector arithmetic that several tasks use."""

from typing import Any

import numpy as np

from surefoot import ops
from surefoot.envs.view import TaskWorld


def in_base_axes(world: TaskWorld, vector: Any) -> Any:
    """Rotate a vector from world axes to the base's. The model's first joint must be free."""
    return ops.rotate(world.q[3:7] * [1, -1, -1, -1], vector)


def gravity_direction(world: TaskWorld) -> Any:
    """A unit vector, in the base's axes."""
    return in_base_axes(world, np.array([0.0, 0.0, -1.0]))


def body_point(world: TaskWorld, body: str, point: Any) -> Any:
    """The world position of a point that is given in a body's frame."""
    return world.body_position(body) + ops.rotate(world.body_rotation(body), point)


def yaw_rotation(heading: Any) -> Any:
    """The quaternion of a turn about z by `heading` rad."""
    return [ops.cos(heading / 2), 0.0, 0.0, ops.sin(heading / 2)]


def square(values: Any) -> Any:
    """The sum of the squares of all entries."""
    return np.ravel(values) @ np.ravel(values)


def falloff(squared_error: Any) -> Any:
    """A reward of 1 at no error. Unlike a Gaussian, it still has a slope far away."""
    return 1 / ops.sqrt(1 + squared_error)


def near(error: Any, scale: float) -> Any:
    """A `falloff` that is 0.71 where the error's root mean square is `scale`."""
    return falloff(square(error) / (np.size(error) * scale**2))


def relative_rotation(first: Any, second: Any) -> Any:
    """The rotation from one quaternion to the other, in the first's axes, as a quaternion."""
    w, u = first[0], -first[1:]
    scalar = w * second[0] - u @ second[1:]
    return np.array([scalar, *(w * second[1:] + second[0] * u + np.cross(u, second[1:]))])


def with_noise(world: TaskWorld, value: Any, error: float) -> Any:
    """A vector as a sensor would read it: each entry has uniform noise of up to ±`error`."""
    return value + world.random.uniform(-error, error, len(value))
