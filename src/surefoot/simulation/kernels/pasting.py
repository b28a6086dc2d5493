"""Paste a user's function into a kernel, with the values that its keys name."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from surefoot.compiler import Array, Fragment, Real
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.simulation.functions import Key


def reads_bodies(function: Fragment) -> bool:
    """Whether the kinematics must be up to date for it."""
    keys: list[Any] = function.input_keys
    return any(key.source.startswith("body_") for key in keys)


def paste(
    function: Fragment,
    kinematics: Kinematics,
    parameters: Mapping[str, Array[Any]],
    sources: Mapping[str, Array[Real] | list[Real]],
) -> list[Real]:
    """`sources` holds all besides the bodies and the parameters."""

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
        if source == "params":
            return parameters[str(of)].flat[entry]
        return of_body(of)[source][entry]

    return function.paste(value_of)
