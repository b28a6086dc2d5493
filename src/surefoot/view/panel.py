"""`Panel`: the controls beside the scene."""

from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

import viser

from surefoot.view.mounted import FREE
from surefoot.view.notice import notice
from surefoot.view.player import Player
from surefoot.view.scene import SHAPES, Scene
from surefoot.view.source import LiveSource

_SPEEDS = {"0.02×": 0.02, "0.1×": 0.1, "0.25×": 0.25, "0.5×": 0.5, "1×": 1.0, "2×": 2.0}
_LISTED_WORLDS = 12


class Panel:
    """Controls only put `requests` in a queue, so that one thread alone touches the player."""

    def __init__(self, gui: viser.GuiApi, player: Player, scene: Scene) -> None:
        self.requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._player, self._scene, source = player, scene, player.source
        gui.set_panel_label(source.model.name)
        gui.main_panel.dock_right()
        self._status = gui.add_html("")
        self._play = gui.add_button("Play")
        self._play.on_click(self._queued(lambda _: player.toggle()))
        gui.add_button("Restart").on_click(self._queued(lambda _: player.restart()))
        self._timeline = gui.add_slider("Frame", 0, 1, 1, 0, marks=())
        self._timeline.on_update(self._queued(player.scrub))
        gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1×").on_update(
            self._queued(self._choose_speed)
        )
        last = source.worlds - 1
        self._world = gui.add_number("World", player.world, min=0, max=last, visible=last > 0)
        self._world.on_update(self._queued(player.choose_world))
        if last and (flagged := source.flagged_worlds):
            listed = ", ".join(map(str, flagged[:_LISTED_WORLDS]))
            more = len(flagged) - _LISTED_WORLDS
            gui.add_html(notice(f"Flagged worlds: {listed}" + f" and {more} more" * (more > 0)))
        self._alarm = gui.add_html("")

        gui.add_dropdown("Shapes", list(SHAPES), initial_value=scene.shapes).on_update(
            self._queued(self._choose_shapes)
        )
        if names := source.model.camera_names:
            gui.add_dropdown("Camera", [FREE, *names]).on_update(self._queued(self._choose_camera))
        for label, option in (("Contacts", "shows_contacts"), ("Follow", "follows")):
            box = gui.add_checkbox(label, getattr(scene, option))
            box.on_update(self._queued(partial(setattr, scene, option)))
        if isinstance(source, LiveSource) and source.sliders:
            with gui.add_folder(source.sliders_title):
                for number, (label, *exact) in enumerate(source.sliders):
                    lower, upper, start = (round(each, 3) for each in exact)  # to fit their box
                    step = 0.01 if upper - lower > 0.5 else 0.001
                    slider = gui.add_slider(
                        label, lower, upper, step, start, marks=(), disabled=lower == upper
                    )
                    slider.on_update(self._queued(partial(player.move_slider, number)))

    def refresh(self, error: str) -> None:
        player = self._player
        world = f", world {player.world}" * (player.source.worlds > 1)
        self._status.content = notice(f"t = {player.frame.time:.3f} s{world}")
        self._alarm.content = "".join(notice(x, is_alarm=True) for x in (error, player.frame.flag))
        self._play.label = "Pause" if player.is_playing else "Play"
        self._timeline.max = max(1, len(player.frames) - 1)
        if self.requests.empty():  # or a control that is being dragged would jump back
            _set(self._timeline, player.index)
            _set(self._world, player.world)

    def _queued(self, action: Callable[[Any], None]) -> Callable[[Any], Any]:
        # viser runs coroutines in the order of their events, and plain functions in any.
        async def enqueue(event: Any) -> None:
            if event.client is not None:  # else `refresh` has set the value
                self.requests.put(partial(action, event.target.value))

        return enqueue

    def _choose_speed(self, label: str) -> None:
        self._player.speed = _SPEEDS.get(label, self._player.speed)

    def _choose_camera(self, name: str) -> None:
        if name in (FREE, *self._player.source.model.camera_names):
            self._scene.cameras.chosen = name

    def _choose_shapes(self, shapes: str) -> None:
        if shapes in SHAPES:
            self._scene.shapes = shapes


def _set(control: Any, value: int) -> None:
    """viser sends even a value that has not changed, which would undo what is being typed."""
    if control.value != value:
        control.value = value
