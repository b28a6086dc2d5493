"""Vectors as a floating robot sees them."""

from typing import Any

from surefoot import ops
from surefoot.envs.view import TaskWorld


def in_base_axes(world: TaskWorld, vector: Any) -> Any:
    """From world axes, for a model whose first joint is free."""
    return ops.rotate(world.q[3:7] * [1, -1, -1, -1], vector)
