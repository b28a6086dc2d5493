"""What a rollout can report besides the state. A new one is a class and a line of `OUTPUTS`."""

from surefoot.physics.outputs.forces import ActuatorForce, ContactForce, ContactTorque, JointForce
from surefoot.physics.outputs.motion import (
    BodyPosition,
    BodyRotation,
    Energy,
    Parts,
    SitePosition,
    SiteRotation,
)
from surefoot.physics.outputs.output import Output
from surefoot.physics.outputs.sensors import Sensors

OUTPUTS: dict[str, type[Output]] = {
    "body_position": BodyPosition,
    "body_rotation": BodyRotation,
    "site_position": SitePosition,
    "site_rotation": SiteRotation,
    "energy": Energy,
    "contact_force": ContactForce,
    "contact_torque": ContactTorque,
    "actuator_force": ActuatorForce,
    "joint_force": JointForce,
    "parts": Parts,
    "sensors": Sensors,
}


def output_type(name: str) -> type[Output]:
    """The cost is a plain number, which the user's function sets."""
    return Output if name == "cost" else OUTPUTS[name]
