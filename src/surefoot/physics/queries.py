"""The rigid-body quantities of one instant, without contact or joint limits."""

from surefoot.compiler import Index, argument, batch, loop, scratch
from surefoot.physics.costs.actuators import Actuators
from surefoot.physics.costs.dry_friction import DryFriction
from surefoot.physics.costs.springs import Springs
from surefoot.physics.spatial import Motion
from surefoot.physics.vectors import Vec3
from surefoot.physics.world import World


def _instant(joint_types: frozenset[str]) -> World:
    world = World(joint_types)
    world.segments.fuse()
    world.kinematics.q.copy_from(batch("q"))
    world.kinematics.v.copy_from(batch("v"))
    world.kinematics.update()
    world.clock.stop()
    world.dv.clear()
    return world


def acceleration(joint_types: frozenset[str]) -> None:
    """M⁻¹ (forces − bias)."""
    world = _instant(joint_types)
    world.ctrl.copy_from(batch("given"))
    world.dynamics.begin(world.dv, h=1.0, is_instant=True)
    for cost in (Actuators(world), Springs(world), DryFriction(world)):
        cost.prepare()
        for row in cost.rows():
            world.dynamics.residual.add(row.dof, -cost.force(row))
    world.dynamics.finish()
    world.hessian.reset()
    world.hessian.factorise()
    world.hessian.solve(world.dynamics.residual)
    world.hessian.direction.copy_to(batch("answer"))


def inverse_dynamics(joint_types: frozenset[str]) -> None:
    """M a + bias."""
    world = _instant(joint_types)
    world.dv.copy_from(batch("given"))
    world.dynamics.begin(world.dv, h=1.0, is_instant=True)
    world.dynamics.finish()
    world.dynamics.residual.copy_to(batch("answer"))


def _unit_rate(world: World, dof: Index) -> None:
    world.dv.clear()
    world.dv[dof] = 1.0


def mass_matrix(joint_types: frozenset[str]) -> None:
    world = _instant(joint_types)
    for dof in world.dv.each():
        _unit_rate(world, dof)
        world.dynamics.begin(world.dv, h=0.0)
        world.dynamics.finish()
        world.dynamics.residual.copy_to(batch("answer"), dof * argument("nv"))


def body_jacobian(joint_types: frozenset[str]) -> None:
    """Rows 0 to 2 give the velocity of a point of a body, and rows 3 to 5 its angular velocity."""
    world = _instant(joint_types)
    body, motions = argument("body"), scratch(Motion, "segments")
    segment = world.segments.of_body[body]
    point = world.segments.body_pose[body].apply(Vec3(*(batch("given")[k] for k in range(3))))
    arm = world.kinematics.orientation[segment] @ point
    for dof in loop(0, argument("nv")):
        _unit_rate(world, dof)
        world.kinematics.spread(world.dv, motions)
        motion = motions[segment].at(arm)
        for row, value in enumerate((*motion.linear, *motion.angular)):
            batch("answer")[argument("nv") * row + dof] = value
