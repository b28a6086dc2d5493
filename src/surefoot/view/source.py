"""What the viewer can show: a recording, or a simulation that runs as it is watched."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats
from surefoot.model.model import Model
from surefoot.view.drag import Drag
from surefoot.view.frames import Frame

# The parameters that change what is drawn.
DRAWN_PARAMETERS = (
    "body_offset",
    "body_orientation",
    "shape_geometry",
    "shape_offset",
    "shape_orientation",
    "shape_size",
)


class Slider(NamedTuple):
    label: str
    lower: float
    upper: float
    step: float

    @staticmethod
    def spanning(label: str, lower: float, upper: float) -> "Slider":
        """Its step is a power of ten and its ends are whole steps, so it stops at round numbers."""
        scale = 10.0 ** -math.floor(math.log10((upper - lower or 1) / 100))
        first, last = math.floor(lower * scale + 1e-6), math.ceil(upper * scale - 1e-6)
        return Slider(label, first / scale, last / scale, 1 / scale)


class Source(ABC):
    model: Model
    period: float  # s between frames
    worlds: int = 1
    flagged_worlds: Sequence[int] = ()
    starts_paused: bool = False
    can_restart: bool = True
    knows_motion: bool = True  # velocities and controls, and so the sensors' readings
    reopen: "Callable[[], Source] | None" = None  # reads its file again

    @abstractmethod
    def begin(self, world: int) -> list[Frame]:
        """All frames of a recording, or the first of a simulation."""


class LiveSource(Source):
    """The page's controls set its attributes, which `advance` obeys."""

    sliders: Sequence[Slider] = ()
    slider_values: Floats = np.zeros(0)
    mocap: Floats = np.zeros((0, 7))  # the poses of the mocap bodies' handles
    drag: Drag | None = None

    @abstractmethod
    def advance(self, frame: Frame) -> Frame:
        """The frame after this one."""

    def with_mocap(self, frame: Frame) -> Frame:
        """The frame once a handle has moved in a pause. By default it is unchanged."""
        return frame
