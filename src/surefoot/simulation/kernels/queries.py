"""The rigid-body quantities of one instant, its contacts, and what rays meet."""

from surefoot.compiler import (
    Array,
    Index,
    Real,
    Stage,
    adjoint,
    argument,
    branch,
    index,
    loop,
    real,
    scratch,
    where,
)
from surefoot.physics.features import Features
from surefoot.physics.forces.assembly import assemble_forces
from surefoot.physics.multibody.dynamics import Dynamics, momentum
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.rays import shading
from surefoot.physics.rays.scene import FARTHEST, Scene, Sight
from surefoot.physics.rays.spans import Ray
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.step import Step
from surefoot.physics.timestep import Instant
from surefoot.physics.vectors import Pose, Vec3
from surefoot.physics.world import World
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer, Wanted
from surefoot.simulation.state import StateArrays

CONTACT_COLUMNS, HIT_COLUMNS = 10, 5
POSE_INPUTS = "q", "body_offset", "body_orientation"  # all that a pose depends on


class QueryArguments(Arguments):
    params: ByName
    state: StateArrays
    given: Batch  # the query's own input, if it has one
    answer: Batch
    number: Integer  # the body of `body_jacobian`, rays of `cast`, or capacity of `contacts`
    shades: Integer  # for `cast`: whether to give colours in place of normals
    gradients: Wanted  # for `pull_back_body_poses`: by each of `POSE_INPUTS`


def _instant(args: QueryArguments, features: Features) -> World:
    world = World(features)
    world.rigid_bodies.fuse()
    world.kinematics.q.copy_from(args.state.q)
    world.kinematics.v.copy_from(args.state.v)
    world.kinematics.update()
    return world


def acceleration(args: QueryArguments, features: Features) -> None:
    """M⁻¹ (forces − bias), without contact, limits or constraints."""
    world, dv, timing = _instant(args, features), scratch(Real, "nv"), Instant()
    kinematics, armature = world.kinematics, world.parameters["joint_armature"]
    world.ctrl.copy_from(args.given)
    world.act.copy_from(args.state.act)
    dv.clear()
    dynamics = Dynamics(kinematics, world.parameters, is_instant=True)
    dynamics.prepare(1.0)
    ordering = Ordering(features.joint_types) if features.has_springs else None
    forces = assemble_forces(world, timing, kinematics, dynamics, ordering)
    unused = NewtonMatrix(kinematics, armature, ordering, forces.row_jacobian)
    balance, mass, everywhere = (
        dynamics.balance(dv, 1.0),
        NewtonMatrix(kinematics, armature),
        real(0) == 0,
    )
    for element in forces.smooth:
        element.apply(balance, unused, None)
    mass.clear()
    mass.factorise(everywhere)
    mass.solve(dynamics.finish(balance), everywhere)
    mass.direction.copy_to(args.answer)


def inverse_dynamics(args: QueryArguments, features: Features) -> None:
    """M a + bias."""
    world, acceleration = _instant(args, features), scratch(Real, "nv")
    acceleration.copy_from(args.given)
    dynamics = Dynamics(world.kinematics, world.parameters, is_instant=True)
    dynamics.prepare(1.0)
    dynamics.finish(dynamics.balance(acceleration, 1.0)).copy_to(args.answer)


def _unit_rate(dof: Index) -> Array[Real]:
    rates = scratch(Real, "nv")
    rates.clear()
    rates[dof] = 1.0
    return rates


def mass_matrix(args: QueryArguments, features: Features) -> None:
    world = _instant(args, features)
    for dof in loop(0, argument("nv")):
        column = momentum(world.kinematics, world.parameters["joint_armature"], _unit_rate(dof))
        column.copy_to(args.answer, dof * argument("nv"))


def body_poses(args: QueryArguments, features: Features) -> None:
    world = _instant(args, features)
    for body in loop(0, argument("nbody")):
        pose = world.kinematics.body_pose(body)
        for k, value in enumerate((*pose.position, *pose.rotation)):
            args.answer[body * 7 + k] = value


def pull_back_body_poses(args: QueryArguments, features: Features) -> None:
    """It is given the loss's derivative by the poses."""
    world, poses = World(features), scratch(Pose, "nbody")
    world.kinematics.q.copy_from(args.state.q)
    world.kinematics.v.clear()

    def place() -> None:
        for body in loop(0, argument("nbody")):
            poses[body] = world.kinematics.body_pose(body)

    stage = Stage(world.rigid_bodies.fuse, world.kinematics.update, place)
    arrays = world.state | world.parameters
    adjoint(poses).copy_from(args.given)
    stage.pull_back(arrays[name] for name in POSE_INPUTS)
    for name in POSE_INPUTS:
        args.gradients.write(name, adjoint(arrays[name]))


def body_jacobian(args: QueryArguments, features: Features) -> None:
    """Rows 0 to 2 give the velocity of a point of a body, and rows 3 to 5 its angular velocity."""
    world = _instant(args, features)
    body, motions = args.number, scratch(Motion, "nrigid")
    rigid = world.rigid_bodies.of_body[body]
    point = world.rigid_bodies.body_pose[body].apply(Vec3.at(args.given, 0))
    arm = world.kinematics.orientation[rigid] @ point
    for dof in loop(0, argument("nv")):
        world.kinematics.spread(_unit_rate(dof), motions)
        motion = motions[rigid].at(arm)
        for row, value in enumerate((*motion.linear, *motion.angular)):
            args.answer[argument("nv") * row + dof] = value


def contacts(args: QueryArguments, features: Features) -> None:
    """A row for each: 1, the shapes, the depth, the point and the normal.

    Row 0 says whether the answer's capacity is too small. The other rows must start as zeros.
    """
    step, answer = Step(world := World(features)), args.answer
    step.set_up()
    world.kinematics.q.copy_from(args.state.q)
    world.kinematics.v.clear()
    world.coordinates.remainder.clear()
    step.start()
    step.extra_margin.copy_from(args.given)
    placement = step.place(real(0) == 0)
    first_rows = index(1), argument("contacts") + 1
    answer[0], pairs = 1.0, placement.collision.pairs
    # Another thread may have grown the capacity since the answer was sized.
    with branch(argument("capacity") < args.number + 1):
        for found, first_row in zip(placement.contacts, first_rows, strict=False):
            for contact in found.each():
                (first, second, point), touch = found.where_is(contact), found.points[contact]
                point -= placement.kinematics.position[0]
                for k, value in enumerate(
                    (real(1), first, second, touch.depth, *point, *touch.normal)
                ):
                    answer[(contact + first_row) * CONTACT_COLUMNS + k] = value
        answer[0] = where(pairs.overflowed, 1, 0) if pairs else 0.0


def cast(args: QueryArguments, features: Features) -> None:
    """For each ray: the distance, the shape, and the normal or, if it `shades`, the colour."""
    world, answer = _instant(args, features), args.answer
    world.shapes.place()
    scene, sight = Scene(world), Sight(index(-1), argument("nrigid"))
    for number in loop(0, args.number):
        ray = Ray(Vec3.at(args.given, number * 6), Vec3.at(args.given, number * 6 + 3))
        hit, row = scene.cast(ray, real(FARTHEST), sight), number * HIT_COLUMNS
        for k, value in enumerate((hit.distance, hit.shape, *hit.normal)):
            answer[row + k] = where(hit.exists, value, -1 if k < 2 else 0)
        with branch(args.shades > 0):
            for k, value in enumerate(shading.colour(scene, ray, hit, sight), 2):
                answer[row + k] = value
