"""Export a model to MuJoCo, through its `MjSpec`. This needs the extra `mujoco`."""

from typing import Any

import mujoco

from surefoot.errors import ArgumentError
from surefoot.formats.mjcf.export.bodies import add_bodies, set_spring_rests
from surefoot.formats.mjcf.export.mechanisms import add_mechanisms
from surefoot.formats.mjcf.export.shapes import add_shapes
from surefoot.model.model import Model


def to_mujoco(model: Model, dt: float) -> Any:
    """An `MjModel` with the same q, v and controls, in which the same pairs of shapes may touch.

    Body, geom and tendon k are body, shape and spring k. Free bodies and particles start in their
    default pose, and key 0 holds all of `default_q`. Contacts, limits and constraints have their
    `solref` and `solimp`, or else MuJoCo's defaults, so stiffness, dissipation and restitution are
    ignored. So are the motors' speed limits, `solmix`, and sites and sensors.
    """
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = dt, model.gravity
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    bodies = add_bodies(model, spec)
    add_shapes(model, bodies, spec)
    add_mechanisms(model, bodies, spec)
    spec.add_key(name="default", qpos=model.default_q)
    try:
        compiled = spec.compile()
    except ValueError as error:
        raise ArgumentError(f"MuJoCo cannot take model {model.name!r}: {error}") from None
    set_spring_rests(model, compiled)
    return compiled
