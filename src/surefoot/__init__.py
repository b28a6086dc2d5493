"""Surefoot: a differentiable robot simulator."""

from surefoot import ops
from surefoot.errors import (
    ArgumentError,
    FileError,
    ModelError,
    SurefootError,
    SurefootWarning,
    TraceError,
    WorldError,
)
from surefoot.formats.loading import Builder, load
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.model.report import ReportEntry
from surefoot.simulation.gradient_check import GradientReport, check_gradients
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import Path, State
from surefoot.simulation.status import Status
from surefoot.simulation.tape import Gradients, Tape

__version__ = "0.1.0"

__all__ = [
    "PARAMETERS",
    "ArgumentError",
    "Builder",
    "FileError",
    "GradientReport",
    "Gradients",
    "Model",
    "ModelError",
    "Path",
    "ReportEntry",
    "Simulator",
    "State",
    "Status",
    "SurefootError",
    "SurefootWarning",
    "Tape",
    "TraceError",
    "WorldError",
    "check_gradients",
    "load",
    "ops",
]
