"""Surefoot: a differentiable robot simulator."""

from surefoot import ops, terrain
from surefoot.diagnosis.doctor import Finding, examine
from surefoot.diagnosis.gradient_check import check_gradients
from surefoot.diagnosis.gradient_report import GradientReport
from surefoot.diagnosis.video import save_video
from surefoot.errors import (
    ArgumentError,
    DeviceError,
    DeviceMemoryError,
    FileError,
    ModelError,
    SurefootError,
    SurefootWarning,
    TraceError,
    WorldError,
)
from surefoot.formats.loading import Builder, load, loads
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.model.report import ReportEntry
from surefoot.model.soil import Soil
from surefoot.model.terrain import Terrain
from surefoot.physics.held import LATCH
from surefoot.runtime.status import Status
from surefoot.simulation.failures.failure import Failure
from surefoot.simulation.queries.contacts import Contacts
from surefoot.simulation.queries.pictures import Camera
from surefoot.simulation.queries.rays import Hits
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import Path, State
from surefoot.simulation.tape import Gradients, Tape

__version__ = "0.1.0"

__all__ = [
    "LATCH",
    "PARAMETERS",
    "ArgumentError",
    "Builder",
    "Camera",
    "Contacts",
    "DeviceError",
    "DeviceMemoryError",
    "Failure",
    "FileError",
    "Finding",
    "GradientReport",
    "Gradients",
    "Hits",
    "Model",
    "ModelError",
    "Path",
    "ReportEntry",
    "Simulator",
    "Soil",
    "State",
    "Status",
    "SurefootError",
    "SurefootWarning",
    "Tape",
    "Terrain",
    "TraceError",
    "WorldError",
    "check_gradients",
    "examine",
    "load",
    "loads",
    "ops",
    "save_video",
    "terrain",
]
