"""`Panel`: the controls beside the scene."""

from collections.abc import Callable
from functools import partial
from typing import Any

import viser

from surefoot.model.analysis.actuators import motors
from surefoot.view.live_policy import LivePolicy
from surefoot.view.live_robot import LiveRobot
from surefoot.view.meshes import SHAPES
from surefoot.view.mounted import FREE
from surefoot.view.notice import notice
from surefoot.view.player import Player
from surefoot.view.plots import Plots
from surefoot.view.requests import Requests, show_value
from surefoot.view.scene import AIM, OVERLAYS, Display
from surefoot.view.sliders import Sliders
from surefoot.view.source import LiveSource, Source

_SPEEDS = {"0.02×": 0.02, "0.1×": 0.1, "0.25×": 0.25, "0.5×": 0.5, "1×": 1.0, "2×": 2.0}
_LISTED_WORLDS = 12
_HINT = "Drag a body to push it, or with Ctrl to twist it."


class Panel:
    def __init__(
        self,
        gui: viser.GuiApi,
        player: Player,
        display: Display,
        requests: Requests,
        show: Callable[[Source], None],
    ) -> None:
        """`show` puts another source in the place of the player's."""
        self._gui, self._player, self._display, self._requests = gui, player, display, requests
        self._show, source = show, player.source
        gui.set_panel_label(source.model.name)
        gui.main_panel.dock_right()
        self._add_buttons()  # above the notices, which would move them as they come and go
        self._compiling, self._status = gui.add_html(""), gui.add_html("")
        self._alarm = gui.add_html("")
        self._add_playback()
        self._add_keys()
        # A policy's few sliders are its main controls, and a robot's many would hide the rest.
        self._sliders = Sliders(gui, player, requests)
        if isinstance(source, LivePolicy):
            self._sliders.add_command(source)
        with gui.add_folder("View"):
            self._add_view()
        with gui.add_folder("Overlays", expand_by_default=False):
            for name in (each for each in OVERLAYS if each != AIM or player.frame.aim):
                self._checkbox(name, name in display.overlays, partial(self._overlay, name))
        self.plots = Plots(gui, player, requests)
        if isinstance(source, LiveRobot):
            self._sliders.add_robot(source)

    def say_compiling(self, is_compiling: bool) -> None:
        """Any thread may call it."""
        self._compiling.content = notice("compiling…" * is_compiling)

    def say_error(self, error: str) -> None:
        alarms = error, self._player.frame.flag
        self._alarm.content = "".join(notice(each, is_alarm=True) for each in alarms)

    def refresh(self, selected: int | None) -> None:
        player, source = self._player, self._player.source
        status = f"t = {player.frame.time:.3f} s" + f", world {player.world}" * (source.worlds > 1)
        status += f", {player.real_time_factor:.2f}× real time" * player.is_playing
        selection = _HINT * isinstance(source, LiveSource)
        if selected is not None:
            place = ", ".join(f"{x:z.2f}" for x in player.frame.poses[selected, :3])
            selection = f"Selected: {source.model.body_names[selected]} ({place})"
        self._status.content = "".join(map(notice, (status, player.frame.note, selection)))
        self._play.label = "Pause" if player.is_playing else "Play"
        self._timeline.max = max(1, len(player.frames) - 1)
        self.plots.refresh()
        if self._requests.empty():  # or a control that is being dragged would jump back
            show_value(self._timeline, player.index)
            show_value(self._world, player.world)
            self._sliders.refresh()

    def _add_buttons(self) -> None:
        player, source = self._player, self._player.source
        self._play = self._button("Play", player.toggle, "Space. The arrow keys step.")
        if source.can_restart:
            self._button("Restart", player.restart, "Backspace")
        if reopen := source.reopen:
            self._button("Reload", lambda: self._reload(reopen()), "Read the file again")

    def _add_playback(self) -> None:
        gui, player, source = self._gui, self._player, self._player.source
        self._timeline = gui.add_slider("Frame", 0, 1, 1, 0, marks=())
        self._timeline.on_update(self._requests.of_value(player.scrub))
        speed = next(label for label, value in _SPEEDS.items() if value == player.speed)
        self._dropdown("Speed", [*_SPEEDS], speed, lambda x: setattr(player, "speed", _SPEEDS[x]))
        last = source.worlds - 1
        self._world = gui.add_number("World", player.world, min=0, max=last, visible=last > 0)
        self._world.on_update(self._requests.of_value(player.choose_world))
        if last and (flagged := source.flagged_worlds):
            listed = ", ".join(map(str, flagged[:_LISTED_WORLDS]))
            more = len(flagged) - _LISTED_WORLDS
            gui.add_html(notice(f"Flagged worlds: {listed}" + f" and {more} more" * (more > 0)))
        if isinstance(source, LiveRobot):
            if names := source.own_model.keyframe_names:
                self._dropdown("Keyframe", [*names], names[source.keyframe], player.choose_keyframe)
            if motors(source.own_model).any():
                self._checkbox(
                    "Hold motors",
                    source.holds_motors,
                    lambda holds: self._show(source.holding_motors(holds)),
                    "A motor's slider is a servo's target. Without this it is the motor's control.",
                )

    def _add_keys(self) -> None:
        player = self._player
        keys: dict[Any, tuple[str, Callable[[], None]]] = {
            "space": ("Play or pause", player.toggle),
            "arrowright": ("Step forward", partial(player.step, 1)),
            "arrowleft": ("Step back", partial(player.step, -1)),
        }
        if player.source.can_restart:
            keys["backspace"] = "Restart", player.restart
        for key, (label, action) in keys.items():
            command = self._gui.add_command(label, hotkey=key)
            command.on_trigger(self._requests.of_press(action))

    def _add_view(self) -> None:
        display = self._display
        self._dropdown("Shapes", [*SHAPES], display.shapes, partial(setattr, display, "shapes"))
        if names := self._player.source.model.camera_names:
            self._dropdown(
                "Camera", [FREE, *names], display.camera, partial(setattr, display, "camera")
            )
        self._checkbox("Follow", bool(display.follows), partial(setattr, display, "follows"))

    def _reload(self, fresh: Source) -> None:
        """A robot keeps the choices that still apply."""
        old = self._player.source
        if isinstance(fresh, LiveRobot) and isinstance(old, LiveRobot):
            if fresh.holds_motors != old.holds_motors:
                fresh = fresh.holding_motors(old.holds_motors)
            names, chosen = fresh.own_model.keyframe_names, old.own_model.keyframe_names
            if chosen and chosen[old.keyframe] in names:
                fresh.keyframe = names.index(chosen[old.keyframe])
        self._show(fresh)

    def _overlay(self, name: str, is_shown: bool) -> None:
        overlays = self._display.overlays
        (overlays.add if is_shown else overlays.discard)(name)

    def _button(self, label: str, action: Callable[[], None], hint: str) -> viser.GuiButtonHandle:
        button = self._gui.add_button(label, hint=hint)
        button.on_click(self._requests.of_press(action))
        return button

    def _checkbox(
        self, label: str, value: bool, action: Callable[[bool], None], hint: str | None = None
    ) -> None:
        self._gui.add_checkbox(label, value, hint=hint).on_update(self._requests.of_value(action))

    def _dropdown(
        self, label: str, options: list[str], value: str, action: Callable[[str], None]
    ) -> None:
        def choose(option: str) -> None:
            if option in options:  # a page can send anything
                action(option)

        dropdown = self._gui.add_dropdown(label, options, initial_value=value)
        dropdown.on_update(self._requests.of_value(choose))
