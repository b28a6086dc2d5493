"""What the viewer can show: a recording, or a simulation that runs as it is watched."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from surefoot.checks import Floats
from surefoot.model.model import Model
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
    start: float


class Source(ABC):
    model: Model
    period: float  # s between frames
    worlds: int = 1
    flagged_worlds: Sequence[int] = ()
    sliders: Sequence[Slider] = ()
    starts_paused: bool = False

    @abstractmethod
    def begin(self, world: int, slider_values: Floats) -> list[Frame]:
        """All frames of a recording, or the first of a simulation."""


class LiveSource(Source):
    sliders_title: str

    @abstractmethod
    def advance(self, frame: Frame, slider_values: Floats) -> Frame:
        """The frame after this one."""

    def adjust(self, frame: Frame, slider_values: Floats, moved: int) -> Frame:
        """The frame once slider number `moved` has moved in a pause. By default it is unchanged."""
        return frame
