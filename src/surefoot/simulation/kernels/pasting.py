"""Paste a user's function into a kernel, with the values that its keys name."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from surefoot.compiler import Array, Fragment, Real
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.outputs import Output
from surefoot.physics.world import World
from surefoot.simulation.functions import Key
from surefoot.simulation.output_names import Request


def reads_bodies(function: Fragment) -> bool:
    """Whether the kinematics must be up to date for it."""
    keys: list[Any] = function.input_keys
    return any(key.source.startswith("body_") or key.source == "output" for key in keys)


def outputs_read(function: Fragment | None, world: World) -> dict[Request, Output]:
    """A new `Output` for each that the function asks `world.measure` for. `paste` fills them."""
    keys: list[Any] = function.input_keys if function else []
    requests = sorted({key.of for key in keys if key.source == "output"})
    return {request: request.new(world, is_instant=True) for request in requests}


def paste(
    function: Fragment,
    kinematics: Kinematics,
    parameters: Mapping[str, Array[Any]],
    sources: Mapping[str, Array[Real] | list[Real]],
    outputs: Mapping[Request, Output],
) -> list[Real]:
    """The function's results. What is not of a body, a parameter or an output is in `sources`."""
    for output in outputs.values():
        output.measure()

    @cache
    def of_body(body: int) -> dict[str, list[Real]]:
        pose, velocity = kinematics.body_pose(body), kinematics.body_velocity(body)
        return {
            "body_position": [*pose.position],
            "body_rotation": [*pose.rotation],
            "body_velocity": [*velocity.linear, *velocity.angular],
        }

    def value_of(key: Any) -> Real:
        source, entry, of = Key(*key)
        if source in sources:
            return sources[source][entry]
        if source == "output":
            return outputs[key.of].values.flat[entry]
        if source == "params":
            return parameters[str(of)].flat[entry]
        return of_body(of)[source][entry]

    return function.paste(value_of)
