"""`Sliders`: those of a policy's command, or of a robot's actuators and joints."""

from collections.abc import Callable
from functools import partial

import numpy as np
import viser

from surefoot.view.live_robot import LiveRobot
from surefoot.view.player import Player
from surefoot.view.requests import Requests, show_value
from surefoot.view.source import LiveSource, Slider


class Sliders:
    def __init__(self, gui: viser.GuiApi, player: Player, requests: Requests) -> None:
        self._gui, self._player, self._requests = gui, player, requests
        self._shown: list[tuple[viser.GuiSliderHandle[float], Slider, Callable[[], float]]] = []

    def refresh(self) -> None:
        for handle, slider, read in self._shown:
            value = np.clip(round(read() / slider.step) * slider.step, slider.lower, slider.upper)
            show_value(handle, round(float(value), 12))

    def add_command(self, policy: LiveSource) -> None:
        with self._gui.add_folder("Command", visible=bool(policy.sliders)):
            for number in range(len(policy.sliders)):
                self._add_input(policy, number)

    def add_robot(self, robot: LiveRobot) -> None:
        """Under each actuator comes the actual position of the joint that it drives."""
        joints, model = dict(robot.joint_sliders), robot.model
        with self._gui.add_folder("Actuators", visible=bool(model.nu)):
            for number, dof in enumerate(model.actuator_dof):
                self._add_input(robot, number)
                if dof >= 0 and (slider := joints.pop(joint := int(model.dof_joint[dof]), None)):
                    self._add_joint(joint, slider._replace(label=f"↳ {slider.label}"))
        with self._gui.add_folder("Joints", visible=bool(joints)):
            for joint, slider in joints.items():
                self._add_joint(joint, slider)

    def _add_input(self, source: LiveSource, number: int) -> None:
        write = partial(self._player.move_slider, number)
        self._add(source.sliders[number], lambda: source.slider_values[number], write)

    def _add_joint(self, joint: int, slider: Slider) -> None:
        start, write = self._player.source.model.joint_q_start[joint], self._player.pose_joint
        self._add(slider, lambda: float(self._player.frame.q[start]), partial(write, joint))

    def _add(
        self, slider: Slider, read: Callable[[], float], write: Callable[[float], None]
    ) -> None:
        label, lower, upper, step = slider
        handle = self._gui.add_slider(
            label, lower, upper, step, lower, marks=(), disabled=lower == upper
        )
        handle.on_update(self._requests.of_value(write))
        self._shown.append((handle, slider, read))
