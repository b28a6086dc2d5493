"""`Plots`: the recent past of the joints, sensors and reward terms that the user chooses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats
from surefoot.view.deformables import particle_bodies
from surefoot.view.frames import Frame
from surefoot.view.player import Player
from surefoot.view.requests import Requests, show_value
from surefoot.view.source import Source

_NOTHING = "(choose)"
_FRAMES = 250  # on show: 5 s at 50 a second
_COLOURS = "#d6336c", "#2f9e44", "#1971c2", "#f08c00", "#7048e8", "#0c8599", "#495057", "#a9700a"

_Signal = Callable[[Frame], Floats]


def signals(source: Source, frame: Frame) -> dict[str, _Signal]:
    """What can be plotted, by label."""
    model, found = source.model, dict[str, _Signal]()
    for label, values in frame.readings.items():
        found[label] = partial(_reading, label, np.full(len(values), np.nan))
    for name in model.sensor_names if source.knows_motion else ():
        found[f"sensor: {name}"] = partial(_sensor, name)
    arrays = [("position", "q", model.joint_q_start)]
    if source.knows_motion:
        arrays.append(("velocity", "v", model.joint_v_start))
    joints = np.flatnonzero(~np.isin(model.joint_body, particle_bodies(model)))
    for kind, array, starts in arrays:
        ends = [*starts[1:], None]
        for k in joints:
            entries = slice(starts[k], ends[k])
            found[f"{kind}: {model.joint_names[k]}"] = partial(_part, array, entries)
    return found


class Plots:
    def __init__(self, gui: viser.GuiApi, player: Player, requests: Requests) -> None:
        self._gui, self._player, self._requests = gui, player, requests
        self._signals = signals(player.source, player.frame)
        self._labels = list(player.frame.readings)
        self._plots: dict[str, tuple[_Signal, viser.GuiUplotHandle, viser.GuiButtonHandle]] = {}
        self._folder = gui.add_folder("Plots")
        with self._folder:
            self._choice = gui.add_dropdown("Add", [_NOTHING, *self._signals])
        self._choice.on_update(requests.of_value(self.add))

    @property
    def chosen(self) -> list[str]:
        return list(self._plots)

    def add(self, label: str) -> None:
        show_value(self._choice, _NOTHING)
        if label in self._plots or label not in self._signals:
            return
        data = self._data(signal := self._signals[label], None)
        lines: list[Any] = [
            {"label": str(k), "stroke": colour, "width": 1.5}
            for k, colour in enumerate(_COLOURS[: len(data) - 1])
        ]
        with self._folder:
            plot = self._gui.add_uplot(
                data,
                ({"label": "t (s)"}, *lines),
                title=label,
                scales={"x": {"time": False}},
                legend={"show": len(lines) > 1},
                height=150,
            )
            button = self._gui.add_button("Remove", color="gray")
        button.on_click(self._requests.of_value(lambda _: self._remove(label)))
        self._plots[label] = signal, plot, button

    def refresh(self) -> None:
        if list(self._player.frame.readings) != self._labels:  # a user's loop has named others
            self._signals |= signals(self._player.source, self._player.frame)
            self._labels = list(self._player.frame.readings)
            self._choice.options = _NOTHING, *self._signals
        for signal, plot, _ in self._plots.values():
            plot.data = self._data(signal, len(plot.series) - 1)

    def _remove(self, label: str) -> None:
        for handle in self._plots.pop(label)[1:] if label in self._plots else ():
            handle.remove()

    def _data(self, signal: _Signal, lines: int | None) -> tuple[Floats, ...]:
        end = self._player.index + 1
        frames = self._player.frames[max(end - _FRAMES, 0) : end]
        values = np.array([signal(frame)[: lines or len(_COLOURS)] for frame in frames], float)
        # uPlot draws nothing if a line begins with NaN, as a reading does before its first `sync`.
        is_known = np.isfinite(values).any(axis=1)
        return np.array([frame.time for frame in frames])[is_known], *values[is_known].T.copy()


def _reading(label: str, missing: Floats, frame: Frame) -> Floats:
    found = frame.readings.get(label, missing)
    return found if len(found) == len(missing) else missing


def _sensor(name: str, frame: Frame) -> Floats:
    return frame.sensors()[name]


def _part(array: str, entries: slice, frame: Frame) -> Floats:
    return np.asarray(getattr(frame, array)[entries])
