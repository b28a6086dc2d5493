"""`Player`: which frame of a source is on show. It knows nothing of browsers."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError, SurefootWarning
from surefoot.view.drag import Drag
from surefoot.view.frames import Frame
from surefoot.view.live_robot import LiveRobot
from surefoot.view.source import LiveSource, Source

MAX_LIVE_FRAMES = 3000  # that can be scrubbed back to: a minute at 50 a second
_SECONDS = 5.0  # of a simulation that is recorded, by default
_RATE_TIME = 0.5  # s, over which the real-time factor is averaged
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
        self.beginnings = 0  # how often it has started afresh
        self._recent = np.zeros(2)  # s simulated and s of real time, in moving sums
        world = next(iter(source.flagged_worlds), 0) if world is None else world
        self._begin(checks.whole("world", world, 0, source.worlds - 1))

    @property
    def frame(self) -> Frame:
        return self.frames[self.index]

    @property
    def real_time_factor(self) -> float:
        """Simulated time over real time, averaged over about half a second."""
        return float(self._recent[0] / self._recent[1]) if self._recent[1] else 0.0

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

    def step(self, frames: int) -> None:
        """Pause, and go one frame on or back. Past its last frame, a simulation makes another."""
        if frames > 0 and self.index == len(self.frames) - 1:
            self.is_playing = False
            if isinstance(self.source, LiveSource):
                self._go_on(self.source)
        else:
            self.scrub(self.index + frames)

    def choose_keyframe(self, name: str) -> None:
        if isinstance(self.source, LiveRobot) and name in self.source.own_model.keyframe_names:
            self.source.keyframe = self.source.own_model.keyframe_names.index(name)
            self.restart()

    def move_slider(self, number: int, value: float) -> None:
        if math.isfinite(value) and isinstance(self.source, LiveSource):
            slider = self.source.sliders[number]
            self.source.slider_values[number] = np.clip(value, slider.lower, slider.upper)

    def pose_joint(self, joint: int, position: float) -> None:
        """Pause, and put the joint there."""
        if math.isfinite(position) and isinstance(self.source, LiveRobot) and not self.frame.flag:
            slider, self.is_playing = self.source.joint_sliders[joint], False
            position = float(np.clip(position, slider.lower, slider.upper))
            self.frames[self.index :] = [self.source.posed(self.frame, joint, position)]

    def move_mocap(self, number: int, pose: Floats) -> None:
        if isinstance(self.source, LiveSource) and _is_usable(pose) and pose[3:].any():
            self.source.mocap[number] = np.r_[pose[:3], pose[3:] / np.linalg.norm(pose[3:])]
            if not self.is_playing and not self.frame.flag:
                self.frames[self.index] = self.source.with_mocap(self.frame)

    def grab(self, body: int, point: Floats, eye: Floats | None = None) -> None:
        """Begin a `Drag`, and play, since a force moves nothing in a pause."""
        if isinstance(self.source, LiveSource) and _is_usable(point) and not self.frame.flag:
            self.source.drag = Drag(self.source.model, self.frame, body, point, eye)
            self.is_playing = True

    def pull(self, target: Floats) -> None:
        if isinstance(self.source, LiveSource) and self.source.drag and _is_usable(target):
            self.source.drag.target = target

    def release(self) -> None:
        if isinstance(self.source, LiveSource):
            self.source.drag = None

    def pass_time(self, seconds: float) -> None:
        """A recording loops. A simulation goes on from the frame on show, until it is flagged."""
        if not self.is_playing:
            return
        due, self._elapsed = divmod(self._elapsed + seconds * self.speed / self.source.period, 1)
        if isinstance(self.source, LiveSource):
            for _ in range(int(due := min(due, _MAX_STEPS))):
                self._go_on(self.source)
        else:
            self.index = (self.index + int(due)) % len(self.frames)
        self._count(due * self.source.period, seconds)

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

    def _count(self, simulated: float, passed: float) -> None:
        self._recent = self._recent * math.exp(-passed / _RATE_TIME) + [simulated, passed]

    def _go_on(self, source: LiveSource) -> None:
        self._append(source)
        del self.frames[:-MAX_LIVE_FRAMES]
        self.index = len(self.frames) - 1

    def _append(self, source: LiveSource) -> None:
        if not self.frame.flag:
            with _without_flag_warnings():
                self.frames[self.index + 1 :] = [source.advance(self.frame)]
            self.index += 1
        self.is_playing &= not self.frame.flag

    def _begin(self, world: int) -> None:
        self.release()
        with _without_flag_warnings():
            self.frames = self.source.begin(world)
        self.beginnings += 1
        self.world, self.index, self._elapsed = world, 0, 0.0


def _is_usable(numbers: Floats) -> bool:
    return bool((np.abs(numbers) < 1e6).all())


@contextmanager
def _without_flag_warnings() -> Iterator[None]:
    """Silence the warnings of flagged worlds, since the page shows their flags."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ of \d+ worlds flagged", SurefootWarning)
        yield
