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
    def __init__(
        self, gui: viser.GuiApi, player: Player, source: LiveSource, requests: Requests
    ) -> None:
        self._gui, self._player, self._source, self._requests = gui, player, source, requests
        self._shown: list[tuple[viser.GuiSliderHandle[float], Slider, Callable[[], float]]] = []
        if isinstance(source, LiveRobot):
            self._add_robot(source)
        elif source.sliders:
            with gui.add_folder("Command"):
                for number in range(len(source.sliders)):
                    self._add_input(number)

    def refresh(self) -> None:
        for handle, slider, read in self._shown:
            value = np.clip(round(read() / slider.step) * slider.step, slider.lower, slider.upper)
            show_value(handle, round(float(value), 12))

    def _add_robot(self, robot: LiveRobot) -> None:
        """Under each actuator comes the actual position of the joint that it drives."""
        joints, model = dict(robot.joint_sliders), robot.model
        with self._gui.add_folder("Actuators", visible=bool(model.nu)):
            for number, dof in enumerate(model.actuator_dof):
                self._add_input(number)
                if dof >= 0 and (slider := joints.pop(joint := int(model.dof_joint[dof]), None)):
                    self._add_joint(joint, slider._replace(label=f"↳ {slider.label}"))
        with self._gui.add_folder("Joints", visible=bool(joints)):
            for joint, slider in joints.items():
                self._add_joint(joint, slider)

    def _add_input(self, number: int) -> None:
        write = partial(self._player.move_slider, number)
        self._add(self._source.sliders[number], lambda: self._source.slider_values[number], write)

    def _add_joint(self, joint: int, slider: Slider) -> None:
        start, write = self._source.model.joint_q_start[joint], self._player.pose_joint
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
