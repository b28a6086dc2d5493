"""The velocity commands that the quadruped and the biped follow.

`memory["command"]` is a forward and a sideways speed in m/s, in the base's axes, and a turning
speed about its z in rad/s. A command of all zeros means stand.
"""

from collections.abc import Iterable
from typing import Any

from surefoot import checks, ops
from surefoot.checks import Floats
from surefoot.envs.randomness import Random
from surefoot.envs.task import Mean
from surefoot.envs.tasks.vectors import in_base_axes, square
from surefoot.envs.view import TaskWorld
from surefoot.errors import ArgumentError

AIRBORNE_HEIGHT = 0.003  # m: a foot that is higher counts as in the air


def check_standing_share(share: float) -> None:
    if checks.non_negative("standing_share", share) > 1:
        raise ArgumentError(f"standing_share must be at most 1, not {share}")


def or_stand(random: Random, command: Any, standing_share: float) -> Any:
    """The command, or with the probability `standing_share` the command to stand."""
    return ops.where(random.chance(standing_share), 0.0, command)


def told_to_move(world: TaskWorld) -> Any:
    """0 while the command is to stand, and otherwise 1."""
    return ops.where(square(world.memory["command"]) > 0, 1, 0)


def command_errors(world: TaskWorld) -> tuple[Any, Any]:
    """The base's velocity less the commanded one: (2,) in m/s, and its turning speed in rad/s."""
    command = ops.stop_gradient(world.memory["command"])
    return in_base_axes(world, world.v[:3])[:2] - command[:2], world.v[5] - command[2]


def walking_metrics(world: TaskWorld, foot_heights: Iterable[Any]) -> dict[str, Any]:
    """How well the robot follows its command, and how often each foot is in the air as it does."""
    planar_error, turn_error = command_errors(world)
    in_air = [ops.where(height > AIRBORNE_HEIGHT, 1, 0) for height in foot_heights]
    return {
        "velocity_error": ops.norm(planar_error),
        "turn_error": abs(turn_error),
        "foot_air_fraction": Mean(in_air, told_to_move(world)),
    }


def describe_walk(top_speeds: Floats, action_range: float, stride_time: float) -> dict[str, str]:
    forward, sideways, turn = top_speeds
    return {
        "commands": f"up to {forward:.2g} m/s forward, {sideways:.2g} sideways, {turn:g} rad/s",
        "action": f"each joint's target is its standing pose + {action_range} × action",
        "clock": f"one turn in {stride_time:.3f} s",
    }
