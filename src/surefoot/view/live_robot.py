"""A robot whose sliders pose it during a pause, and are its servos' targets while it runs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats
from surefoot.model.analysis.actuators import control_per_length, lengths, start_of
from surefoot.model.types import SINGLE_AXIS_JOINTS
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import State
from surefoot.view.frames import Frame, flag_text, frames_of, step_with_forces
from surefoot.view.source import LiveSource, Slider

_FRAME_TIME = 0.02  # s
_UNLIMITED_REACH = {"revolute": math.pi, "prismatic": 1.0}  # rad and m, from the start


class LiveRobot(LiveSource):
    sliders_title = "Joints"
    starts_paused = True

    def __init__(self, sim: Simulator) -> None:
        self._sim, model = sim, sim.model
        self._substeps = max(1, round(_FRAME_TIME / sim.dt))
        self.model, self.period, self._start = model, sim.dt * self._substeps, start_of(model)
        self._mimics = [
            (*model.constraint_members[k].tolist(), model.constraint_coefficients[k])
            for k, kind in enumerate(model.constraint_types)
            if kind == "joint"
        ]
        mimics = {mimic for mimic, _, _ in self._mimics}
        self._joints = [
            joint
            for joint, kind in enumerate(model.joint_types)
            if kind in SINGLE_AXIS_JOINTS and joint not in mimics
        ]
        self.sliders = [self._slider(joint) for joint in self._joints]
        self._per_length = control_per_length(model)
        self._start_lengths = self._lengths(np.array([slider.start for slider in self.sliders]))

    def begin(self, world: int, slider_values: Floats) -> list[Frame]:
        q, v, act, _ = self._start
        # Until a slider moves, even a keyframe that breaks a mimic joint's rule is shown as it is.
        is_moved = slider_values.tolist() != [slider.start for slider in self.sliders]
        q = self._posed(q, slider_values) if is_moved else q
        return [self._frame(self._sim.state(q=q, v=v, act=act))]

    def advance(self, frame: Frame, slider_values: Floats) -> Frame:
        """Step once, with the servos' first targets shifted as far as the sliders have moved."""
        start, state, own = self._start, frame.memory, self.model.act_actuator
        shifts = self._per_length * (self._lengths(slider_values) - self._start_lengths)
        # An integrator's target is its act, and its control the rate that takes it there.
        gaps = (start.act - state.act[0])[: len(own)] + start.ctrl[own] * state.time + shifts[own]
        is_steered = (self._per_length != 0)[own] & (
            np.array(self.model.act_kinds, str) == "integrator"
        )
        shifts[own[is_steered]] = gaps[is_steered] / self.period
        ctrl = start.ctrl + shifts
        return self._frame(*step_with_forces(self._sim, state, ctrl[None], self._substeps))

    def adjust(self, frame: Frame, slider_values: Floats, moved: int) -> Frame:
        """Pose the joint whose slider moved. The others stay where the physics has left them."""
        q = frame.memory.q[0]
        positions = q[self.model.joint_q_start[self._joints]]
        positions[moved] = slider_values[moved]
        return self._frame(frame.memory.replace(q=self._posed(q, positions), v=0))

    def _slider(self, joint: int) -> Slider:
        model, dof = self.model, self.model.joint_v_start[joint]
        start = self._start.q[model.joint_q_start[joint]]
        reach = _UNLIMITED_REACH[model.joint_types[joint]]
        lower, upper = np.nan_to_num(
            [model.joint_lower[dof], model.joint_upper[dof]],
            neginf=start - reach,
            posinf=start + reach,
        )
        ends = float(min(lower, start)), float(max(upper, start))  # a file may start beyond them
        return Slider(model.joint_names[joint], *ends, float(start))

    def _lengths(self, slider_values: Floats) -> Floats:
        return lengths(self.model, self._posed(self._start.q, slider_values))

    def _posed(self, q: NDArray[Any], positions: Floats) -> Floats:
        posed, starts = q.astype(float), self.model.joint_q_start
        posed[starts[self._joints]] = positions
        for _ in self._mimics:  # a mimic joint may mimic another, in any order
            before = posed.copy()
            for mimic, leader, coefficients in self._mimics:
                position = posed[starts[leader]] if leader >= 0 else 0.0
                posed[starts[mimic]] = np.polyval(coefficients[::-1], position)
            if np.array_equal(before, posed):
                break
        return posed

    def _frame(self, state: State, forces: NDArray[Any] | None = None) -> Frame:
        flag = flag_text(int(state.status[0]))
        for failure in state.failures:
            flag = f"{failure.status.name}: {failure}"
        return frames_of(
            self._sim, state.time, state.q, forces, act=state.act, flag=flag, memory=state
        )[0]
