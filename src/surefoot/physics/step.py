"""One part of a step, and its derivatives. Most steps have only one part.

Drift for h/2 at v, solve for Δv at that pose, and drift for h/2 at v + Δv.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from surefoot.compiler import (
    Array,
    Mask,
    Real,
    Stage,
    adjoint,
    argument,
    function,
    leave_unless,
    loop,
    maximum,
    nowhere,
    real,
    scratch,
    tangent,
    when,
)
from surefoot.model.model import Model
from surefoot.physics.bounce import Bounce, BounceState
from surefoot.physics.collision.detection import Collision
from surefoot.physics.collision.pairs import PairCache
from surefoot.physics.deformable import tables as deformable
from surefoot.physics.deformable.collision import detection
from surefoot.physics.deformable.contact_forces import OwnLawForces
from surefoot.physics.deformable.contacts import MeshContacts
from surefoot.physics.deformable.soil import SoilContacts
from surefoot.physics.forces import assembly, contact_assembly
from surefoot.physics.forces.external import Source
from surefoot.physics.forces.materials import Material
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.jacobians.pair_contacts import PairContacts
from surefoot.physics.jacobians.plane_contacts import PlaneContacts, mix_materials
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.lookahead import look_ahead
from surefoot.physics.multibody.drift import drift
from surefoot.physics.multibody.dynamics import Dynamics
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.mocap import MocapMotion, Progress
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.outputs.sensors import take_samples
from surefoot.physics.part import Part, Placement, Solution
from surefoot.physics.solver import adjoint as implicit_adjoint
from surefoot.physics.solver import newton, refinement
from surefoot.physics.solver import tangent as implicit_tangent
from surefoot.physics.solver.child_sums import ChildSums
from surefoot.physics.solver.matrix import NewtonMatrix
from surefoot.physics.solver.nodes.solver import Nodes
from surefoot.physics.solver.ordering import Ordering
from surefoot.physics.solver.problem import Problem
from surefoot.physics.state import all_within
from surefoot.physics.timestep import TICKS, Clock, Timing
from surefoot.physics.world import World

Observer: TypeAlias = Callable[[Solution], object]


class Outcome(NamedTuple):
    solution: Solution
    next_state: list[Array[Any]]
    accepted: Mask
    diverged: Mask  # no part, however short, can be solved
    overflowed: Mask  # the lists of contacts need more capacity


class Step:
    """One world's step. `attempt` runs its stages: place, load, solve, finish and judge."""

    _timing = Timing

    def __init__(
        self,
        world: World,
        sources: Sequence[Source] = (),
        upcoming: Array[Real] | None = None,
        set_up_by: "Step | None" = None,
    ) -> None:
        """`upcoming` is the state's `held` after the control, if that may change.

        If it is `set_up_by` another step of the same world, it needs no `set_up` of its own.
        """
        self.world, self.sources, self.upcoming = world, sources, upcoming or world.held
        self._progress = scratch(Progress) if "mocap" in world.features.joint_types else None
        self._plane_materials: Array[Material] = scratch(Material, "pairs")
        self._pair_cache: PairCache | None = None
        if set_up_by:
            self._plane_materials = set_up_by._plane_materials
            self._pair_cache = set_up_by._pair_cache
        elif world.features.families:
            self._pair_cache = PairCache()
        self._clock = scratch(Clock)
        self._bounce = (
            BounceState.new() if world.features.bounces and not self._timing.is_instant else None
        )
        # What one part hands to the next.
        self.state: list[Array[Any]] = [*world.coordinates, world.act, self._clock]
        self.state += [*(self._bounce or ()), *filter(None, [self._progress])]
        self.dv = scratch(Real, "nv")  # the unknown: the change in v over a part
        self.extra_margin = scratch(Real)  # m; not zero only while a part is being retried

    @function
    def place(self, active: Mask) -> Placement:
        """Plan the part, drift to its middle, and find the contacts there."""
        world, timing = self.world, self._timing(self._clock)
        mocap, coordinates = self._mocap_motion(), world.coordinates
        timing.plan(world.new_kinematics(coordinates, mocap.after) if mocap else world.kinematics)
        middle = drift(world.kinematics, coordinates, timing.lead)
        kinematics = world.new_kinematics(
            middle, mocap.placed(timing.lead) if mocap else world.kinematics.mocap
        )
        kinematics.update(is_local=True)
        dynamics = Dynamics(
            kinematics,
            world.parameters,
            mocap.jumps() if mocap else None,
            is_instant=timing.is_instant,
        )
        collision = Collision(
            kinematics, world.shapes, timing, self.extra_margin, world.features, self._pair_cache
        )
        collision.find(active)
        ordering = Ordering(world.features.joint_types) if world.features.is_coupled else None
        contacts: list[Contacts] = [
            PlaneContacts(collision.planes, self._plane_materials, kinematics, dynamics.bias)
        ]
        if collision.pairs and ordering:
            contacts += [
                PairContacts(world, timing, collision.pairs, ordering, kinematics, dynamics.bias)
            ]
        gravity = world.parameters["gravity"][0]
        bounce = self._bounce and Bounce(self._bounce, timing, kinematics, gravity, contacts)
        may_cut = () if timing.is_instant else contacts if bounce else contacts[1:]
        allowed = look_ahead(timing, collision, may_cut, bounce)
        meshes = soil = None
        if world.features.has_meshes:
            found = detection.Detection(world, timing, kinematics, self.extra_margin, active)
            meshes = MeshContacts(world, kinematics, dynamics.bias, found)
        if world.features.has_soil:
            soil = SoilContacts(world, timing, kinematics, dynamics.bias, active)
        rigid = timing, middle, kinematics, dynamics, collision, contacts, ordering, bounce, allowed
        return Placement(*rigid, meshes, soil)

    @function
    def _load(self, placement: Placement) -> Part:
        """Give every force its law, now that the length of the part is known."""
        timing, _, kinematics, dynamics, _, lists, ordering, bounce, _, meshes, soil = placement
        world, armature = self.world, self.world.parameters["joint_armature"]
        dynamics.prepare(timing.h)
        forces = assembly.assemble_forces(
            world,
            timing,
            kinematics,
            dynamics,
            ordering,
            self.sources,
            bounce.is_impact if bounce else None,
            self.upcoming,
            meshes.found.vertices if meshes else None,
        )
        contacts, adhesion = contact_assembly.assemble_contacts(
            world, timing, kinematics, dynamics, lists, bounce, forces.actuation.activation.drive
        )
        contacts += [OwnLawForces(world.features, timing, each) for each in (meshes, soil) if each]
        if ordering:
            ordering.plan()
        nodes = None
        if meshes and forces.elasticity:
            nodes = Nodes(meshes.found.vertices, forces.elasticity.stiffness, meshes, timing.share)
        elements = [*forces.smooth, *forces.constraining, *contacts]
        matrix = partial(NewtonMatrix, kinematics, armature, ordering, forces.row_jacobian, nodes)
        problem = Problem(timing, kinematics, armature, dynamics, elements, matrix)
        return Part(placement, forces, contacts, problem, adhesion)

    @function
    def _finish(self, part: Part) -> tuple[Solution, list[Array[Any]]]:
        """Drift to the end of the part, and return the next `state` too."""
        placement, change, clock = part.placement, scratch(Motion, "nrigid"), scratch(Clock)
        end = drift(placement.kinematics, placement.coordinates, placement.timing.rest, self.dv)
        placement.kinematics.propagate(self.dv, change)
        act = part.forces.actuation.next_act(self.dv)
        for springs in part.forces.yielding:
            springs.flow(self.dv, end.q, act)
        if placement.soil:
            placement.soil.flow(placement.timing.h, act)
        impacts, is_centred = placement.bounce.next_state() if placement.bounce else ((), None)
        clock[0] = placement.timing.next_clock(is_centred)
        following: list[Array[Any]] = [*end, act, clock, *impacts]
        if mocap := self._mocap_motion():
            following.append(mocap.next_progress(placement.timing.h))
        solution, world = Solution(part, self.dv, change, end, act), self.world
        if world.features.lagging_types:
            take_samples(
                world, solution, mocap.placed(real(0)) if mocap else world.kinematics.mocap
            )
        return solution, following

    def _mocap_motion(self) -> MocapMotion | None:
        progress = self._progress
        return MocapMotion(self.world.held, self.upcoming, progress) if progress else None

    @function
    def attempt(self, active: Mask) -> Outcome:
        """Try one part."""
        part = self._load(self._place_until_allowed(active))
        placement = part.placement
        overflowed = placement.collision.overflowed(active)
        if placement.ordering:
            overflowed |= active & placement.ordering.overflowed
        if placement.meshes:
            overflowed |= active & placement.meshes.found.overflowed
        active &= ~overflowed
        self.dv.clear()
        converged = newton.solve(part.problem, self.dv, active)
        solution, next_state = self._finish(part)
        accepted = self._judge(solution, active, converged)
        return Outcome(
            solution, next_state, accepted, active & placement.timing.is_stuck(), overflowed
        )

    def commit(self, outcome: Outcome) -> None:
        """Move on to the end of the accepted part."""
        for now, following in zip(self.state, outcome.next_state, strict=True):
            now.copy_from(following)
        self.extra_margin.clear()

    @function
    def pull_back(self, active: Mask, inputs: list[Array[Any]], observe: Observer) -> Mask:
        """Take the adjoint of `state` from the end of a part to its start, and add to `inputs`'.

        `state`, `dv` and `extra_margin` must be as they were when the part was accepted.
        `observe` is what else was computed from the part. Returns where that converged.
        """
        preparation, ending = self._stages(active, observe)
        known = preparation.dependents([*self.state, *inputs])
        with when(active):
            for now, following in zip(self.state, ending.result, strict=True):
                adjoint(following).copy_from(adjoint(now))
                adjoint(now).clear()
            ending.pull_back([*known, self.dv])
        converged = implicit_adjoint.pull_back(preparation.result.problem, self.dv, active, known)
        with when(active):
            preparation.pull_back([*self.state, *inputs])
        return converged

    @function
    def push_forward(self, active: Mask, inputs: list[Array[Any]], observe: Observer) -> Mask:
        """Take the tangent of `state` from the start of a part to its end, given `inputs`' too.

        The rest is as for `pull_back`. What `observe` adds to gains its tangent.
        """
        preparation, ending = self._stages(active, observe)
        known = preparation.dependents([*self.state, *inputs])
        with when(active):
            preparation.push_forward([*self.state, *inputs])
        problem = preparation.result.problem
        converged = implicit_tangent.push_forward(problem, self.dv, active, known)
        with when(active):
            ending.push_forward([*known, self.dv])
            for now, following in zip(self.state, ending.result, strict=True):
                tangent(now).copy_from(tangent(following))
        return converged

    def _stages(self, active: Mask, observe: Observer) -> tuple[Stage, Stage]:
        """Rebuild a part: what comes before its solve, and what comes after."""

        def finish() -> list[Array[Any]]:
            solution, next_state = self._finish(preparation.result)
            observe(solution)
            return next_state

        preparation = Stage(lambda: self._load(self.place(active)))
        return preparation, Stage(finish)

    def _place_until_allowed(self, active: Mask) -> Placement:
        """Place the part, and again with a shorter plan for as long as a contact cuts it."""
        # Static planes never cut a part.
        if self._timing.is_instant or not (self._bounce or self.world.features.families):
            return self.place(active)
        for _ in loop(0, TICKS + 1):  # each cut takes off a tick at least
            placement = self.place(active)
            timing, allowed = placement.timing, placement.allowed[0]
            is_cut = active & timing.is_centred & (allowed < timing.planned)
            leave_unless(is_cut.any())
            with when(is_cut):
                timing.cut(allowed)
        return placement

    @function
    def _judge(self, solution: Solution, active: Mask, converged: Mask) -> Mask:
        """Return the worlds that accept the part. Others retry, shorter or with more margin."""
        placement, gain = solution.part.placement, scratch(Motion, "nrigid")
        healthy = active & converged & ~placement.timing.turns_too_far(solution.change)
        for following in (solution.end.q, solution.end.v, solution.act):
            healthy = all_within(following, healthy)
        for rigid in loop(0, argument("nrigid")):
            bias = placement.timing.rest * placement.dynamics.bias[rigid]
            gain[rigid] = solution.change[rigid] + bias
        shortfall = placement.collision.shortfall(healthy, gain)
        is_too_long = nowhere()
        if placement.meshes and (elasticity := solution.part.forces.elasticity):
            is_too_long = elasticity.goes_too_far(solution.change)
            margin, has_crossed = placement.meshes.found.check(
                healthy & ~is_too_long, solution.change
            )
            shortfall, is_too_long = maximum(shortfall, margin), is_too_long | has_crossed
        with when(shortfall > 0):
            self.extra_margin.add(0, shortfall)
        drives = solution.part.forces.actuation.of_joint_servos(self.dv)
        is_too_long |= placement.dynamics.whips(self.dv, solution.change, solution.h, drives)
        is_too_long |= placement.collision.rolls_past(healthy, gain)
        healthy &= (shortfall > 0) | ~is_too_long
        with when(active & ~healthy):
            placement.timing.shorten()
        return healthy & (shortfall == 0)

    def set_up(self) -> None:
        """Compute all that depends on the parameters alone."""
        self.world.set_up()
        mix_materials(self.world, self._plane_materials)
        if self._pair_cache:
            self._pair_cache.set_up(self.world.shapes)

    def start(self) -> None:
        """Make ready for the first part of a control."""
        self._clock[0] = Clock.start()
        for array in (self.extra_margin, *(self._bounce or ()), *filter(None, [self._progress])):
            array.clear()

    @staticmethod
    def tables(layout: Layout) -> Tables:
        tables = layout.tables() | assembly.tables(layout) | refinement.tables(layout)
        tables |= contact_assembly.tables(layout) | deformable.tables(layout)
        for owner in (Timing, Kinematics, ChildSums, Collision, Ordering):
            tables |= owner.tables(layout)
        return tables

    @staticmethod
    def sizes(capacity: int, growth: int, model: Model) -> Tables:
        """The sizes that follow from the `capacity` for contacts, `growth` times the usual one."""
        sizes = Ordering.sizes(
            capacity + model.nspring + model.njunction, model.njoint + model.nmocap + 1
        )
        sizes[detection.CAPACITY] = max(growth, 1) * (3 * model.nvertex + 64)
        return {"capacity": capacity, "capacity_and_one": capacity + 1, **sizes}
