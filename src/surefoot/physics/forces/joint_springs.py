"""A spring and a damper on each joint and tendon."""

from dataclasses import dataclass
from operator import mul

from surefoot.compiler import Array, Real, argument, branch, function, scratch
from surefoot.physics.forces.laws import SpringDamper
from surefoot.physics.forces.scalar_force import Law, ScalarForce, scalar_tables
from surefoot.physics.jacobians.scalars import Dofs, Scalars
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World


@dataclass(slots=True)
class Linear(Law):
    coasting: Real
    slope: Real
    is_linear = True

    def impulse(self, change: Real) -> Real:
        return self.coasting - self.slope * change


def tables(layout: Layout, owner: str) -> Tables:
    return scalar_tables(f"{owner}_springs", layout.scalars_using(owner, "stiffness", "damping"))


@function
def joint_springs(
    world: World, timing: Timing, kinematics: Kinematics, scalars: Scalars
) -> ScalarForce[Linear]:
    owner = scalars.owner
    force, pulls = ScalarForce(f"{owner}_springs", scalars, Linear), scratch(Real, scalars.size)
    stiffness, damping, rest = (
        world.parameters[f"{owner}_{name}"] for name in ("stiffness", "damping", "rest")
    )
    with branch(argument(f"{owner}_springs.count") > 0):
        if isinstance(scalars, Dofs):
            _pull_joints(kinematics, stiffness, rest, pulls)
        else:
            for _, tendon in force.each():
                pulls[tendon] = stiffness[tendon] * (scalars.position[tendon] - rest[tendon])
    for term, k in force.each():
        law = SpringDamper.of(stiffness[k], damping[k], scalars.mobility[k], timing)
        coasting = -pulls[k] - law.damping * scalars.velocity[k]
        force.laws[term] = Linear(timing.duration * coasting, timing.h * law.slope)
    return force


def _pull_joints(
    kinematics: Kinematics, stiffness: Array[Real], rest: Array[Real], pulls: Array[Real]
) -> None:
    for joint in kinematics.outward():
        errors = joint.errors(kinematics.q, joint.read(rest))
        joint.write(pulls, joint.forces(errors, [*map(mul, joint.read(stiffness), errors)]))
