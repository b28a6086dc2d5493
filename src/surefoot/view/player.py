"""`Player`: which frame of a source is on show. It knows nothing of browsers."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from surefoot import checks
from surefoot.errors import ArgumentError, SurefootWarning
from surefoot.view.frames import Frame
from surefoot.view.source import LiveSource, Source

MAX_LIVE_FRAMES = 3000  # that can be scrubbed back to: a minute at 50 a second
_SECONDS = 5.0  # of a simulation that is recorded, by default
_MAX_STEPS = 5  # between two drawings, so that slow physics keeps the controls responsive


class Player:
    """Its methods take what a page sends: a number out of range is clipped, and NaN ignored."""

    world: int
    frames: list[Frame]
    index: int
    _elapsed: float  # the fraction of the current frame's period that has passed

    def __init__(self, source: Source, world: int | None = None) -> None:
        """By default it shows the first flagged world, or else world 0."""
        self.source, self.speed, self.is_playing = source, 1.0, not source.starts_paused
        self.slider_values = np.array([slider.start for slider in source.sliders], float)
        world = next(iter(source.flagged_worlds), 0) if world is None else world
        self._begin(checks.whole("world", world, 0, source.worlds - 1))

    @property
    def frame(self) -> Frame:
        return self.frames[self.index]

    def toggle(self) -> None:
        self.is_playing = not self.is_playing

    def restart(self) -> None:
        self._begin(self.world)

    def choose_world(self, world: float) -> None:
        """A recording stays at its time, so that worlds can be compared."""
        if math.isfinite(world):
            index = self.index
            self._begin(int(np.clip(world, 0, self.source.worlds - 1)))
            self.index = min(index, len(self.frames) - 1)

    def scrub(self, index: float) -> None:
        if math.isfinite(index):
            self.index, self.is_playing = int(np.clip(index, 0, len(self.frames) - 1)), False

    def move_slider(self, number: int, value: float) -> None:
        if not math.isfinite(value) or not isinstance(self.source, LiveSource):
            return
        slider = self.source.sliders[number]
        self.slider_values[number] = np.clip(value, slider.lower, slider.upper)
        if not self.is_playing and not self.frame.flag:
            with _without_flag_warnings():
                self.frames[self.index] = self.source.adjust(self.frame, self.slider_values, number)

    def pass_time(self, seconds: float) -> None:
        """A recording loops. A simulation goes on from the frame on show, until it is flagged."""
        if not self.is_playing:
            return
        due, self._elapsed = divmod(self._elapsed + seconds * self.speed / self.source.period, 1)
        if not isinstance(self.source, LiveSource):
            self.index = (self.index + int(due)) % len(self.frames)
            return
        for _ in range(min(int(due), _MAX_STEPS)):
            self._append(self.source)
            del self.frames[:-MAX_LIVE_FRAMES]
            self.index = len(self.frames) - 1

    def record(self, seconds: float | None = None) -> list[Frame]:
        """All frames of a recording, or the first `seconds` of a simulation."""
        if not isinstance(self.source, LiveSource):
            if seconds is not None:
                raise ArgumentError("--seconds has no meaning for a recording, which is kept whole")
            return self.frames
        seconds = _SECONDS if seconds is None else checks.positive("seconds", seconds)
        steps = max(1, round(seconds / self.source.period))
        while self.index < steps and not self.frame.flag:
            self._append(self.source)
        return self.frames

    def _append(self, source: LiveSource) -> None:
        if not self.frame.flag:
            with _without_flag_warnings():
                self.frames[self.index + 1 :] = [source.advance(self.frame, self.slider_values)]
            self.index += 1
        self.is_playing &= not self.frame.flag

    def _begin(self, world: int) -> None:
        with _without_flag_warnings():
            self.frames = self.source.begin(world, self.slider_values)
        self.world, self.index, self._elapsed = world, 0, 0.0


@contextmanager
def _without_flag_warnings() -> Iterator[None]:
    """Silence the warnings of flagged worlds, since the page shows their flags."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ of \d+ worlds flagged", SurefootWarning)
        yield
