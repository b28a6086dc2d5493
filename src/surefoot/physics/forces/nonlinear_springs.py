"""Springs and dampers that are polynomials, that go slack, only pull or yield, as MuJoCo's do.

A spring's impulse is the discrete gradient of its energy between the part's two ends. So it keeps
that energy, even in a part in which it goes taut.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    clip,
    function,
    maximum,
    minimum,
    real,
    scratch,
    sqrt,
    table,
    where,
)
from surefoot.physics.features import nonlinear_scalars
from surefoot.physics.forces.element import Mode
from surefoot.physics.forces.joint_springs import PARAMETERS
from surefoot.physics.forces.laws import damper
from surefoot.physics.forces.plasticity import ENDLESS, Rests
from surefoot.physics.forces.scalar_force import Law, ScalarForce, scalar_tables
from surefoot.physics.jacobians.scalars import Dofs, Scalars
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.joints import Joint
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import TINY, Vec3
from surefoot.physics.world import World


def _stretch(excess: Real, slack: Real) -> Real:
    """A spring's stretch at an `excess` over its rest. It is idle for a `slack` below that."""
    return excess - clip(excess, -slack, 0)


def _secant(terms: Vec3, x: Real) -> Real:
    """The polynomial, over x."""
    return terms.x + x * (terms.y + x * terms.z)


def _tangent(terms: Vec3, x: Real) -> Real:
    return terms.x + x * (2 * terms.y + x * (3 * terms.z))


def _energy(terms: Vec3, stretch: Real, size: Real) -> Real:
    return stretch * stretch * (terms.x / 2 + size * (terms.y / 3 + size * terms.z / 4))


@dataclass(slots=True)
class _Nonlinear(Law):
    start: Real  # the excess at the start of the part
    velocity: Real
    slack: Real
    limit: Real  # the stretch beyond which the spring's force stays the same
    spring: Vec3
    offset: Real  # what a rotation's other axes add to the spring's force
    damper: Vec3
    theta: Real  # the damper acts on v + θ Δv
    extra: Real  # N/m: the damping that a taut spring gets if it is too stiff for the step, over h
    is_cable: Real
    h: Real
    drift: Real  # s: for how long Δv moves it
    duration: Real

    def end(self, change: Real) -> Real:
        return self.start + self.h * self.velocity + self.drift * change

    def impulse(self, change: Real) -> Real:
        end = self.end(change)
        first, whole = (_stretch(x, self.slack) for x in (self.start, end))
        last = clip(whole, -self.limit, self.limit)
        idle = clip(end, -self.slack, 0) - clip(self.start, -self.slack, 0)
        # The shares of the way in which it yields, and in which it is elastic.
        travel = where(abs(end - self.start) > 1e-12, end - self.start, 1)
        flow = (whole - last) / travel
        taut = 1 - idle / travel - flow
        total, squares = first + last, first * first + last * last
        mean = Vec3(total / 2, (squares + first * last) / 3, total * squares / 4)
        spring = (
            taut * self.spring.dot(mean) + flow * last * _secant(self.spring, last) + self.offset
        )
        rate = self.velocity + self.theta * change
        drag = rate * _secant(self.damper, abs(rate))
        drag += self.extra * (_stretch(self.start + self.h * rate, self.slack) - first)
        return -self.duration * where(self.is_cable > 0, _tension(spring, drag), spring + drag)


def _tension(spring: Real, drag: Real) -> Real:
    """MuJoCo's cable: their sum while the drag is small, but from 0 to 3 times the spring."""
    spring = maximum(spring, 0)
    most = where(drag > 0, 2, 1) * spring
    return spring + most * drag / sqrt(most * most + drag * drag + TINY)


def tables(layout: Layout) -> Tables:
    """These replace the linear springs' tables, to leave out the nonlinear dofs and tendons."""
    found: Tables = {"tendon_cable": layout.model.tendon_cable.astype(float)}
    for owner in ("joint", "tendon"):
        own, linear = nonlinear_scalars(layout, owner), layout.scalars_using(owner, *PARAMETERS)
        found |= scalar_tables(f"{owner}_nonlinear_springs", own)
        found |= scalar_tables(f"{owner}_joint_springs", np.setdiff1d(linear, own))
    return found


def _terms(world: World, owner: str, name: str, scalar: Index) -> Vec3:
    terms: Vec3 = world.parameters[f"{owner}_{name}_polynomial"][scalar]
    return Vec3(terms.x + world.parameters[f"{owner}_{name}"][scalar], terms.y, terms.z)


def _slack(rests: Rests, tendon: Index) -> Real:
    return where(table("tendon_cable", Real)[tendon] > 0, ENDLESS, maximum(0, rests.slack[tendon]))


def _joint_stretches(
    rests: Rests, kinematics: Kinematics
) -> Iterator[tuple[Joint, list[Real], list[Real]]]:
    """Visit each joint, with each dof's stretch and the size that its polynomial takes.

    Three dofs that turn or slide together share the length of their stretch.
    """
    for joint in kinematics.outward():
        errors = joint.errors(kinematics.q, joint.read(rests.rest))
        groups = (Vec3(*errors[k : k + 3]) for k in range(0, len(errors), 3))
        sizes = errors if len(errors) < 3 else [x for g in groups for x in [g.length] * 3]
        yield joint, errors, sizes


class NonlinearSprings(ScalarForce[_Nonlinear]):
    @function
    def __init__(self, world: World, timing: Timing, scalars: Scalars) -> None:
        owner = scalars.owner
        super().__init__(f"{owner}_nonlinear_springs", scalars, _Nonlinear)
        self.rests = rests = Rests(world, owner)
        if isinstance(scalars, Dofs):
            excesses, springs, offsets, limits = _joint_springs(world, rests, timing, scalars)
        for term, k in self.each():
            if isinstance(scalars, Dofs):
                excess, spring, offset = excesses[k], springs[k], offsets[k]
                slack = is_cable = real(0)
                limit = limits[k]
            else:
                excess, offset = scalars.position[k] - rests.rest[k], real(0)
                spring, slack = _terms(world, owner, "stiffness", k), _slack(rests, k)
                is_cable = table("tendon_cable", Real)[k]
                limit = rests.limit[k] if rests.yields else real(ENDLESS)
            velocity, drag = scalars.velocity[k], _terms(world, owner, "damping", k)
            damping = maximum(0, _tangent(drag, abs(velocity)))
            stiffness = maximum(0, _tangent(spring, _stretch(excess, slack)))
            matched, theta = damper(stiffness, damping, scalars.mobility[k], timing.h)
            start = excess - timing.lead * velocity
            # As in MuJoCo, a spring yields only after a step.
            limit = maximum(abs(_stretch(start, slack)), limit)
            self.laws[term] = _Nonlinear(
                start,
                velocity,
                slack,
                limit,
                spring,
                offset,
                drag,
                where(timing.h > 0, theta, 0),
                (matched - damping) / maximum(timing.h, 1e-12),
                is_cable,
                timing.h,
                timing.rest,
                timing.duration,
            )

    def flow(self, dv: Array[Real], q: Array[Real], next_act: Array[Real]) -> None:
        """Write how far its springs have yielded, once the part has ended at `q`."""
        if isinstance(self.scalars, Dofs):
            self.rests.flow_joints(self.scalars.kinematics, q, next_act)
            return
        self._follow(dv, None, changes := scratch(Real, self.count))
        for term, tendon in self.each():
            law = self.laws[term]
            self.rests.flow_tendon(tendon, _stretch(law.end(changes[term]), law.slack), next_act)

    def _slope(self, term: Index, point: Real, mode: Mode | None) -> Real:
        """A force that rises with the motion could make Newton's matrix singular."""
        return maximum(super()._slope(term, point, mode), 0)


def _joint_springs(
    world: World, rests: Rests, timing: Timing, dofs: Dofs
) -> tuple[Array[Real], Array[Vec3], Array[Real], Array[Real]]:
    """Over a part, a joint with several dofs has a linear spring with its secant's stiffness."""
    excesses, offsets, limits = (scratch(Real, "nv") for _ in range(3))
    springs = scratch(Vec3, "nv")
    for joint, errors, sizes in _joint_stretches(rests, dofs.kinematics):
        terms = [_terms(world, "joint", "stiffness", dof) for dof in joint.dofs]
        secants, limit = [*map(_secant, terms, sizes)], real(ENDLESS)
        if rests.yields and joint.dof_count == 1:
            limit = rests.limit[joint.dofs[0]]
        elif rests.yields and joint.dof_count == 3:
            start = Vec3(*errors) - timing.lead * Vec3(*joint.read(dofs.velocity))
            size = minimum(sizes[0], maximum(start.length, rests.limit[joint.dofs[0]]))
            secants = [_secant(own, size) * (size / sizes[0]) for own in terms]
        pulls = [k * error for k, error in zip(secants, errors, strict=True)]
        joint.write(excesses, errors)
        joint.write(offsets, [*map(Real.__sub__, joint.forces(errors, pulls), pulls)])
        for dof, own, secant in zip(joint.dofs, terms, secants, strict=True):
            springs[dof] = own if joint.dof_count == 1 else Vec3.of(secant, 0, 0)
            limits[dof] = limit
    return excesses, springs, offsets, limits


def joint_energies(world: World) -> Iterator[Real]:
    """Visit the energy of each dof's spring."""
    for joint, errors, sizes in _joint_stretches(Rests(world, "joint"), world.kinematics):
        for dof, error, size in zip(joint.dofs, errors, sizes, strict=True):
            yield _energy(_terms(world, "joint", "stiffness", dof), error, size)


def tendon_energies(world: World, lengths: Array[Real]) -> Iterator[Real]:
    rests = Rests(world, "tendon")
    for tendon in lengths.each():
        stretch = _stretch(lengths[tendon] - rests.rest[tendon], _slack(rests, tendon))
        yield _energy(_terms(world, "tendon", "stiffness", tendon), stretch, stretch)
