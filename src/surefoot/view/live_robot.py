"""A robot whose sliders pose it during a pause, and are its servos' targets while it runs."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.model.checks import Floats
from surefoot.model.default_pose import dof_positions
from surefoot.model.defaults import transmissions
from surefoot.model.types import SINGLE_AXIS_JOINTS
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import State
from surefoot.view.frames import Frame, flag_text, frames_of, step_with_forces
from surefoot.view.source import LiveSource, Slider

_FRAME_TIME = 0.02  # s
_UNLIMITED_REACH = {"revolute": math.pi, "prismatic": 1.0}  # rad and m, from the default


class LiveRobot(LiveSource):
    sliders_title = "Joints"
    starts_paused = True

    def __init__(self, sim: Simulator) -> None:
        self._sim, model = sim, sim.model
        self._substeps = max(1, round(_FRAME_TIME / sim.dt))
        self.model, self.period = model, sim.dt * self._substeps
        self._couplings = [
            (*model.constraint_members[k].tolist(), model.constraint_coefficients[k])
            for k, kind in enumerate(model.constraint_types)
            if kind == "joint"
        ]
        followers = {follower for follower, _, _ in self._couplings}
        self._joints = [
            joint
            for joint, kind in enumerate(model.joint_types)
            if kind in SINGLE_AXIS_JOINTS and joint not in followers
        ]
        self.sliders = [self._slider(joint) for joint in self._joints]
        self._is_single = np.isin(np.array(model.joint_types, str), SINGLE_AXIS_JOINTS)
        self._is_servo = np.array(model.actuator_types, str) == "position"
        self._arms = transmissions(model)

    def begin(self, world: int, settings: Floats) -> list[Frame]:
        return [self._frame(self._sim.state(q=self._posed(self.model.default_q, settings)))]

    def advance(self, frame: Frame, settings: Floats) -> Frame:
        model = self.model
        pose = self._posed(model.default_q, settings)[model.joint_q_start] * self._is_single
        ctrl = self._is_servo * (self._arms @ pose[model.dof_joint])
        return self._frame(*step_with_forces(self._sim, frame.memory, ctrl[None], self._substeps))

    def adjust(self, frame: Frame, settings: Floats, moved: int) -> Frame:
        """The other joints stay where the physics has left them."""
        q = frame.memory.q[0]
        positions = q[self.model.joint_q_start[self._joints]]
        positions[moved] = settings[moved]
        return self._frame(frame.memory.replace(q=self._posed(q, positions), v=0))

    def _slider(self, joint: int) -> Slider:
        model, dof = self.model, self.model.joint_v_start[joint]
        start, reach = dof_positions(model)[dof], _UNLIMITED_REACH[model.joint_types[joint]]
        lower, upper = np.nan_to_num(
            [model.joint_lower[dof], model.joint_upper[dof]],
            neginf=start - reach,
            posinf=start + reach,
        )
        ends = float(min(lower, start)), float(max(upper, start))  # a file may start beyond them
        return Slider(model.joint_names[joint], *ends, float(start))

    def _posed(self, q: NDArray[Any], positions: Floats) -> Floats:
        posed, starts = q.astype(float), self.model.joint_q_start
        posed[starts[self._joints]] = positions
        for _ in self._couplings:  # a follower may lead another, in any order
            before = posed.copy()
            for follower, leader, coefficients in self._couplings:
                led = posed[starts[leader]] if leader >= 0 else 0.0
                posed[starts[follower]] = np.polyval(coefficients[::-1], led)
            if np.array_equal(before, posed):
                break
        return posed

    def _frame(self, state: State, forces: NDArray[Any] | None = None) -> Frame:
        (frame,) = frames_of(self._sim, state.time, state.q, forces)
        flag = flag_text(int(state.status[0]))
        for failure in state.failures:
            flag = f"{failure.status.name}: {failure}"
        return replace(frame, flag=flag, memory=state)
