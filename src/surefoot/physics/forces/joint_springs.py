"""A spring and a damper on each joint and tendon."""

from dataclasses import dataclass
from operator import mul

from surefoot.compiler import Array, Real, argument, branch, function, scratch
from surefoot.physics.forces.laws import SpringDamper
from surefoot.physics.forces.scalar_force import Law, ScalarForce
from surefoot.physics.jacobians.scalars import Dofs, Scalars
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

PARAMETERS = "stiffness", "damping"


@dataclass(slots=True)
class Linear(Law):
    coasting: Real  # the impulse at Δv = 0
    slope: Real
    is_linear = True

    def impulse(self, change: Real) -> Real:
        return self.coasting - self.slope * change


@function
def force(name: str, world: World, timing: Timing, scalars: Scalars) -> ScalarForce[Linear]:
    springs, pulls = ScalarForce(name, scalars, Linear), scratch(Real, scalars.size)
    stiffness, damping, rest = (
        world.parameters[f"{scalars.owner}_{each}"] for each in ("stiffness", "damping", "rest")
    )
    with branch(argument(springs.count) > 0):
        if isinstance(scalars, Dofs):
            _pull_joints(scalars.kinematics, stiffness, rest, pulls)
        else:
            for _, tendon in springs.each():
                pulls[tendon] = stiffness[tendon] * (scalars.position[tendon] - rest[tendon])
    for term, k in springs.each():
        law = SpringDamper.of(stiffness[k], damping[k], scalars.mobility[k], timing)
        coasting = -pulls[k] - law.damping * scalars.velocity[k]
        springs.laws[term] = Linear(timing.duration * coasting, timing.h * law.slope)
    return springs


def _pull_joints(
    kinematics: Kinematics, stiffness: Array[Real], rest: Array[Real], pulls: Array[Real]
) -> None:
    for joint in kinematics.outward():
        errors = joint.errors(kinematics.q, joint.read(rest))
        joint.write(pulls, joint.forces(errors, [*map(mul, joint.read(stiffness), errors)]))
