"""What a call can report besides the state. A new one is a class and a line of `OUTPUTS`."""

from surefoot.physics.outputs.centre_of_mass import Com, ComJacobian, ComVelocity
from surefoot.physics.outputs.deformables import SoilHeight, VertexPosition
from surefoot.physics.outputs.forces import ActuatorForce, ContactForce, ContactTorque, JointForce
from surefoot.physics.outputs.frames import FRAME_OUTPUTS
from surefoot.physics.outputs.motion import Acceleration, Bias, Energy, MassMatrix, Parts
from surefoot.physics.outputs.output import Output as Output
from surefoot.physics.outputs.sensors import Sensors

OUTPUTS: dict[str, type[Output]] = {
    **FRAME_OUTPUTS,
    "com": Com,
    "com_velocity": ComVelocity,
    "com_jacobian": ComJacobian,
    "mass_matrix": MassMatrix,
    "bias": Bias,
    "energy": Energy,
    "acceleration": Acceleration,
    "contact_force": ContactForce,
    "contact_torque": ContactTorque,
    "actuator_force": ActuatorForce,
    "joint_force": JointForce,
    "parts": Parts,
    "sensors": Sensors,
    "vertex_position": VertexPosition,
    "soil_height": SoilHeight,
}
