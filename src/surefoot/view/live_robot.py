"""A robot in live physics, with a slider for each actuator and each joint."""

import dataclasses
import math

import numpy as np

from surefoot.checks import Floats
from surefoot.model.analysis import actuators
from surefoot.model.model import Model
from surefoot.model.types import SINGLE_AXIS_JOINTS
from surefoot.simulation.simulator import Simulator
from surefoot.view.frames import Frame, live_frame
from surefoot.view.source import LiveSource, Slider

_FRAME_TIME = 0.02  # s
_UNLIMITED_REACH = {"revolute": math.pi, "prismatic": 1.0}  # rad and m, from the start


class LiveRobot(LiveSource):
    """Its `slider_values` are the controls. `holds_motors` closes a position loop round motors."""

    starts_paused = True

    def __init__(self, model: Model, dt: float | None = None, holds_motors: bool = True) -> None:
        self.own_model, self.holds_motors, self.keyframe = model, holds_motors, 0
        self.model = actuators.with_servos(model) if holds_motors else model
        self._sim = Simulator(self.model, dt)
        self._substeps = max(1, round(_FRAME_TIME / self._sim.dt))
        self.period = self._sim.dt * self._substeps
        self._mimics = [
            (*model.constraint_members[k].tolist(), model.constraint_coefficients[k])
            for k, kind in enumerate(model.constraint_types)
            if kind == "joint"
        ]
        mimics = {mimic for mimic, _, _ in self._mimics}
        self.joint_sliders = {
            joint: self._joint_slider(joint)
            for joint, kind in enumerate(model.joint_types)
            if kind in SINGLE_AXIS_JOINTS and joint not in mimics
        }
        self.sliders = self._actuator_sliders()

    def holding_motors(self, holds_motors: bool) -> "LiveRobot":
        other = LiveRobot(self.own_model, self._sim.dt, holds_motors)
        other.reopen, other.keyframe = self.reopen, self.keyframe
        return other

    def begin(self, world: int) -> list[Frame]:
        start, model = self._start(self.keyframe), self.own_model
        mocap = model.keyframe_mocap[self.keyframe] if model.keyframe_names else model.default_mocap
        self.slider_values, self.mocap = start.ctrl.astype(float), mocap.astype(float)
        state = self._sim.state(q=start.q, v=start.v, act=start.act, mocap=mocap)
        return [live_frame(self._sim, state, start.ctrl)]

    def advance(self, frame: Frame) -> Frame:
        ctrl, pushes = self.slider_values, np.zeros((self.model.nbody, 6))
        if self.drag:
            pushes = self.drag.forces(frame.poses, frame.time)
        mocap = self.mocap if self.model.nmocap else None
        state = self._sim.step(frame.memory, ctrl, self._substeps, forces=pushes, mocap=mocap)
        return live_frame(self._sim, state, ctrl, pushes)

    def with_mocap(self, frame: Frame) -> Frame:
        return live_frame(self._sim, frame.memory.replace(mocap=self.mocap), self.slider_values)

    def posed(self, frame: Frame, joint: int, position: float) -> Frame:
        """Move one joint, at rest, and the servos' targets as far, so that they hold it there."""
        model, starts, q = self.model, self.model.joint_q_start, frame.q.astype(float)
        dof = model.joint_v_start[joint]
        q[starts[joint]] = np.clip(position, model.joint_lower[dof], model.joint_upper[dof])
        for _ in self._mimics:  # a mimic joint may mimic another, in any order
            before = q.copy()
            for mimic, leader, coefficients in self._mimics:
                led = q[starts[leader]] if leader >= 0 else 0.0
                q[starts[mimic]] = np.polyval(coefficients[::-1], led)
            if np.array_equal(before, q):
                break
        travel = actuators.lengths(model, q) - actuators.lengths(model, frame.q.astype(float))
        shifts = actuators.control_per_length(model) * travel
        # An integrator's target is its act, and its control only a rate.
        self.slider_values = self.slider_values + shifts * ~actuators.integrates(model)
        act, own = frame.memory.act[0].astype(float), model.act_actuator
        act[: len(own)] += shifts[own] * actuators.setpoints(model)
        return live_frame(self._sim, frame.memory.replace(q=q, v=0, act=act), self.slider_values)

    def _start(self, keyframe: int) -> actuators.Start:
        if not keyframe:
            return actuators.start_of(self.model)
        names = (f"keyframe_{name}" for name in ("names", "mocap", *actuators.Start._fields))
        rows = {name: getattr(self.own_model, name)[keyframe : keyframe + 1] for name in names}
        model = dataclasses.replace(self.own_model, **rows)
        return actuators.start_of(actuators.with_servos(model) if self.holds_motors else model)

    def _joint_slider(self, joint: int) -> Slider:
        model, dof = self.own_model, self.model.joint_v_start[joint]
        starts = np.r_[model.keyframe_q, [model.default_q]][:, model.joint_q_start[joint]]
        reach = _UNLIMITED_REACH[model.joint_types[joint]]
        lower, upper = np.nan_to_num(
            [model.joint_lower[dof], model.joint_upper[dof]],
            neginf=starts[0] - reach,
            posinf=starts[0] + reach,
        )
        # A file may start beyond its limits.
        return Slider.spanning(
            model.joint_names[joint], min(lower, starts[0]), max(upper, starts[0])
        )

    def _actuator_sliders(self) -> list[Slider]:
        """Without a range of its own, a servo has that of its joints, and a motor its strength."""
        model, start = self.model, self._start(0)
        travels: Floats = np.tile([-1.0, 1.0], (model.nv, 1))  # of each dof, from the start
        for joint, slider in self.joint_sliders.items():
            first = start.q[model.joint_q_start[joint]]
            travels[model.joint_v_start[joint]] = slider.lower - first, slider.upper - first
        per_length = actuators.control_per_length(model) * ~actuators.integrates(model)
        moves = (per_length[:, None] * actuators.transmissions(model))[..., None] * travels
        held = per_length * actuators.lengths(model, start.q)
        targets = held[:, None] + np.sort(moves, axis=2).sum(axis=1)
        strengths = np.nan_to_num(actuators.greatest_forces(model), posinf=1.0)
        strengths[np.array(model.actuator_types, str) != "torque"] = 1.0
        usual = np.where(per_length[:, None] != 0, targets, np.outer(strengths, [-1, 1]))
        ends = np.where(np.isfinite(model.actuator_ctrl_limits), model.actuator_ctrl_limits, usual)
        return [
            Slider.spanning(name, min(*own, first), max(*own, first))
            for name, own, first in zip(model.actuator_names, ends, start.ctrl, strict=True)
        ]
