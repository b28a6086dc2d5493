"""All the forces of a part. A new one on joints or tendons is a file here, and a name below."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from surefoot.compiler import Array, Mask, Real, nowhere
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.actuators.actuation import Actuation
from surefoot.physics.deformable.elasticity import Elasticity
from surefoot.physics.deformable.rods import Rods
from surefoot.physics.deformable.vertices import Vertices
from surefoot.physics.forces import (
    equalities,
    fluid,
    limits,
    materials,
    nonlinear_springs,
    plasticity,
    solref,
    springs,
    tendon_armature,
)
from surefoot.physics.forces.element import ForceElement
from surefoot.physics.forces.external import External, Source, gravity_compensation
from surefoot.physics.forces.scalar_force import scalar_tables
from surefoot.physics.jacobians import rows as row_jacobians
from surefoot.physics.jacobians.scalars import Dofs
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import Dynamics, mobilities
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.solver.matrix import RowJacobian
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

# The modules of the passive forces on dofs and tendons. Each has `PARAMETERS`, without their
# prefix, and `force`, which gets a term wherever one of those may differ from zero.
PASSIVE_FORCES = ("joint_springs", "dry_friction")
_PASSIVE = {name: import_module(f"{__package__}.{name}") for name in PASSIVE_FORCES}


class Forces(NamedTuple):
    smooth: list[ForceElement]  # those that `Simulator.acceleration` counts
    constraining: list[ForceElement]  # stops and equality constraints
    external: External
    actuation: Actuation  # its elements are `smooth` too
    row_jacobian: RowJacobian | None
    yielding: list[nonlinear_springs.NonlinearSprings]  # which write their part of `act`
    elasticity: Elasticity | None  # which is `smooth` too


def _passive_forces(owner: str) -> Iterator[tuple[str, ModuleType]]:
    """The passive forces that a joint or a tendon can have, each with a name for its tables."""
    for name, module in _PASSIVE.items():
        if f"{owner}_{module.PARAMETERS[0]}" in PARAMETERS:
            yield f"{owner}_{name}", module


def tables(layout: Layout) -> Tables:
    found: Tables = {**solref.tables(layout.model), **Actuation.tables(layout)}
    for owner in ("joint", "tendon"):
        for name, module in _passive_forces(owner):
            found |= scalar_tables(name, layout.scalars_using(owner, *module.PARAMETERS))
    for module in (row_jacobians, limits, equalities, springs, materials, fluid):
        found |= module.tables(layout)
    found |= nonlinear_springs.tables(layout) | plasticity.tables(layout)
    found |= tendon_armature.tables(layout)
    return found


def assemble_forces(
    world: World,
    timing: Timing,
    kinematics: Kinematics,
    dynamics: Dynamics,
    ordering: Ordering | None,
    sources: Sequence[Source] = (),
    is_impact: Mask | None = None,
    held: Array[Real] | None = None,
    vertices: Vertices | None = None,
) -> Forces:
    """All forces but contact. Those independent of Δv are subtracted from `dynamics.fixed`.

    `held` has the constraints' switches, which by default are the state's.
    """
    held = held or world.held
    features, own = world.features, timing.of_smooth_forces
    dofs = Dofs(kinematics, mobilities(kinematics, world.parameters["joint_armature"]))
    rows = None
    if features.has_rows:
        rows = row_jacobians.describe_rows(world, kinematics, dynamics.bias, dofs, held)
    smooth: list[ForceElement] = []
    constraining: list[ForceElement] = []
    actuation = Actuation(world, timing, dofs, rows)
    yielding: list[nonlinear_springs.NonlinearSprings] = []
    for scalars in filter(None, (dofs, rows)):
        smooth += actuation.elements(scalars)
        for name, module in _passive_forces(scalars.owner):
            smooth.append(module.force(name, world, own, scalars))
        if scalars.owner in features.nonlinear_springs:
            smooth.append(nonlinear := nonlinear_springs.NonlinearSprings(world, own, scalars))
            yielding += [nonlinear] * nonlinear.rests.yields
        constraining.append(limits.Limits(world, timing, scalars, scalars.owner, scalars.owner))
    if rows and features.has_tendon_armature:
        smooth.append(tendon_armature.TendonArmature(world, own, dynamics, rows))
    if rows and "ball" in features.joint_types:
        constraining.append(limits.Limits(world, timing, rows, "joint", "ball"))
    if rows and features.constraint_types:
        is_impact = nowhere() if is_impact is None else is_impact
        constraining.append(
            equalities.Equalities(world, timing, kinematics, dynamics, rows, is_impact, held)
        )
    if ordering and features.has_springs:
        smooth.append(springs.Springs(world, own, kinematics, dynamics.bias, ordering))
    # These are too stiff to be read off the state, so an instant has them over its horizon.
    if ordering and "cable" in features.deformables:
        smooth.append(Rods(world, timing, kinematics, dynamics.bias, ordering))
    elasticity = None
    if features.has_meshes:
        smooth.append(elasticity := Elasticity(world, timing, vertices or Vertices(kinematics)))
    smooth += fluid.forces(world, own, kinematics)
    # Gravity compensation stands for motors, so sensors do not count it as an outside force.
    lift = [partial(gravity_compensation, world)] if features.has_gravity_compensation else []
    External(world, timing, kinematics, [*sources, *lift]).subtract_from(dynamics.fixed)
    external = External(world, timing, kinematics, sources)
    jacobian = RowJacobian(rows.jacobian, features.compresses_rows) if rows else None
    return Forces(smooth, constraining, external, actuation, jacobian, yielding, elasticity)
