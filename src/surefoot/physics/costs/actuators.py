"""Torque, position and velocity actuators, with limits on effort and speed."""

from dataclasses import dataclass

import numpy as np

from surefoot.compiler import Index, Real, argument, clip, loop, scratch, table, when, where
from surefoot.model.checks import Integers
from surefoot.physics.costs.joint_cost import JointCost, Row
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.world import World

FADE = 0.05  # the last part of the speed limit, over which a motor's drive falls to nothing


@dataclass(slots=True)
class Mode:
    """What the control stands for: one of these is 1, and the others 0."""

    torque: Real
    position: Real
    velocity: Real


@dataclass(slots=True)
class Demand:
    """An actuator asks for `still − kp × travel − kd × velocity`."""

    still: Real
    kp: Real
    kd: Real
    fading: Real  # by how much the drive falls for each unit of speed


class Actuators(JointCost):
    name = "actuator"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._demand = scratch(Demand, "nu")
        self._aim, self._error = scratch(Real, "nv"), scratch(Real, "nv")

    @classmethod
    def dofs(cls, layout: Layout) -> Integers:
        return layout.model.actuator_dof

    @classmethod
    def tables(cls, layout: Layout) -> Tables:
        modes = [
            [kind == mode for mode in Mode.__match_args__] for kind in layout.model.actuator_types
        ]
        return super().tables(layout) | {"actuator_mode": np.array(modes, np.float64)}

    def prepare(self) -> None:
        parameters, dofs = self.world.parameters, table("actuator_dof", Index)
        # The servos of one ball joint aim at one rotation together.
        self._aim.clear()
        for actuator in loop(0, argument("nu")):
            with when(table("actuator_mode", Mode)[actuator].position > 0):
                self._aim[dofs[actuator]] = self.world.ctrl[actuator]
        self.world.kinematics.measure_errors(self._aim, self._error)
        for actuator in loop(0, argument("nu")):
            mode, ctrl = table("actuator_mode", Mode)[actuator], self.world.ctrl[actuator]
            kp = mode.position * parameters["actuator_kp"][actuator]
            kd = (1 - mode.torque) * parameters["actuator_kd"][actuator]
            dof = dofs[actuator]
            error = self._error[dof] + (self._aim[dof] - ctrl)  # the aim may be another servo's
            still = (mode.torque + mode.velocity * kd) * ctrl - kp * error
            fading = (1 / FADE) / parameters["actuator_velocity_limit"][actuator]
            self._demand[actuator] = Demand(still, kp, kd, fading)

    def force(self, row: Row) -> Real:
        demand, effort = (
            self._demand[row.number],
            self.world.parameters["actuator_effort"][row.number],
        )
        wanted = clip(
            demand.still - demand.kp * row.travel - demand.kd * row.velocity, -effort, effort
        )
        # Near the speed limit a motor stops driving, but it can always brake.
        onward = where(wanted < 0, -row.velocity, row.velocity)
        return wanted * clip(1 / FADE - demand.fading * onward, 0, 1)
