"""All the actuators of a part. A new family is a file here, and a line in `_FAMILIES`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from surefoot.compiler import Array, Index, Real, function, scratch, table
from surefoot.model.table import LARGEST_PARAMETER
from surefoot.physics.actuators import dc_motors, delay, pid, servos, shared_limits
from surefoot.physics.actuators.activation import Activation
from surefoot.physics.actuators.drive import Actuators
from surefoot.physics.actuators.muscles import Muscles
from surefoot.physics.actuators.shared_limits import SharedLimits
from surefoot.physics.forces.element import ForceElement
from surefoot.physics.forces.external import External, gravity_compensation
from surefoot.physics.forces.scalar_force import scalar_tables
from surefoot.physics.jacobians.scalars import Dofs, Rows, Scalars
from surefoot.physics.jacobians.transmissions import transmission_rows
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.dynamics import add_loads
from surefoot.physics.multibody.spatial import Force
from surefoot.physics.timestep import Timing
from surefoot.physics.world import World

_FAMILIES: dict[str, Callable[[World, Timing, Scalars, Activation], Actuators[Any]]] = {
    "servos": servos.Servos,
    "pids": servos.Pids,
    "orientations": servos.OrientationServos,
    "muscles": Muscles,
    "dcmotors": dc_motors.DcMotors,
}


class Actuation:
    def __init__(self, world: World, timing: Timing, dofs: Dofs, rows: Rows | None) -> None:
        self._world, self._timing = world, timing.of_smooth_forces
        self.activation, features = Activation(world, timing), world.features
        self.groups = [
            new(world, self._timing, scalars, self.activation)
            for scalars in filter(None, (dofs, rows))
            for family, new in _FAMILIES.items()
            if family == "servos" or (family, scalars.owner) in features.drives
        ]
        self._shared: SharedLimits | None = None
        if features.has_shared_limits:
            lift = self._gravity_compensation(dofs)
            self._shared = SharedLimits(self.groups, self._timing, dofs, lift)

    @staticmethod
    def tables(layout: Layout) -> Tables:
        model, types = layout.model, np.array(layout.model.actuator_types, str)
        groups, found = layout.actuator_groups(), Activation.tables(layout)
        for owner, scalars in (
            ("joint", model.actuator_dof),
            ("tendon", transmission_rows(layout)),
        ):
            for family in _FAMILIES:
                own = groups.get((family, owner), np.zeros(0, np.int64))
                found |= scalar_tables(f"{owner}_{family}", scalars[own])
                found[f"{owner}_{family}.actuator"] = own
        for module in (servos, pid, dc_motors, delay, shared_limits):
            found |= module.tables(layout)
        return found | {
            # Each actuator's row in the tables of muscles or of DC motors.
            "actuator_law": np.where(
                types == "muscle", *(np.cumsum(types == x) - 1 for x in ("muscle", "dcmotor"))
            ),
            # Finite, so that a gear of zero can multiply them.
            "force_limits": model.actuator_force_limits.clip(-LARGEST_PARAMETER, LARGEST_PARAMETER),
        }

    def elements(self, scalars: Scalars) -> list[ForceElement]:
        """The solver's force elements on these scalars.

        Actuators that share limits are all one element, which is listed with the dofs.
        """
        if self._shared:
            return [self._shared] if isinstance(scalars, Dofs) else []
        return [group for group in self.groups if group.scalars is scalars]

    def impulses(self, dv: Array[Real]) -> Array[Real]:
        """(nu,): each actuator's impulse, before its gear and before the joints' limits."""
        (found := scratch(Real, "nu")).clear()
        for group, impulses in self._impulses(dv):
            for term, actuator, _ in group.actuators():
                found[actuator] = group.before_gear(actuator, impulses[term])
        return found

    def on_dofs(self, dv: Array[Real]) -> Array[Real]:
        """(nv,): the actuators' total impulse on each dof, within the joints' limits."""
        (found := scratch(Real, "nv")).clear()
        if self._shared:
            totals = self._shared.exertion(dv).totals
            for dof in found.each():
                found[dof] = self._shared.limited(dof, totals[dof])
            return found
        for group, impulses in self._impulses(dv):
            for term, scalar in group.each():
                for dof, coefficient in group.scalars.entries(scalar):
                    found.add(dof, coefficient * impulses[term])
        return found

    def of_joint_servos(self, dv: Array[Real]) -> Iterator[tuple[Index, Real]]:
        """Visit each motor or servo that is on a dof, with that dof and its impulse."""
        return self.groups[0].scalar_impulses(dv)

    def next_act(self, dv: Array[Real]) -> Array[Real]:
        if not any(isinstance(group, dc_motors.DcMotors) for group in self.groups):
            return self.activation.next_act
        (found := scratch(Real, "na")).copy_from(self.activation.next_act)
        for group in self.groups:
            group.advance(dv, found)
        return found

    def _impulses(self, dv: Array[Real]) -> Iterator[tuple[Actuators[Any], Array[Real]]]:
        if self._shared:
            return zip(self.groups, self._shared.exertion(dv).impulses, strict=True)
        return ((group, group.impulses(dv)) for group in self.groups)

    @function
    def _gravity_compensation(self, dofs: Dofs) -> Array[Real]:
        """The impulse of gravity compensation, on the dofs whose actuators provide it."""
        world, (found, needed) = self._world, (scratch(Real, "nv") for _ in range(2))
        found.clear()
        if world.features.has_gravity_compensation:
            (loads := scratch(Force, "nrigid")).clear()
            lift = [partial(gravity_compensation, world)]
            External(world, self._timing, dofs.kinematics, lift).subtract_from(loads)
            needed.clear()
            add_loads(dofs.kinematics, loads, needed)
            for dof in found.each():
                found[dof] = -table("joint_actuator_gravity", Real)[dof] * needed[dof]
        return found
