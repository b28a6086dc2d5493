"""Watch a simulation in the browser. `docs/viewer.md` is the manual."""

from typing import Any

import numpy as np

from surefoot import checks
from surefoot.errors import ArgumentError, needs_extra
from surefoot.model.analysis.servos import with_servos
from surefoot.model.model import Model
from surefoot.simulation.arrays import to_numpy
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import Path, State
from surefoot.view.live_robot import LiveRobot
from surefoot.view.player import Player
from surefoot.view.recordings import Recording
from surefoot.view.source import Source

with needs_extra("The viewer", "view"):
    from surefoot.view.page import Page, record_page
    from surefoot.view.scene import SHAPES
    from surefoot.view.server import LOOPBACK
    from surefoot.view.viewer import Viewer

__all__ = ["Page", "Viewer", "export", "show"]


def show(
    model: Model,
    path: Any = None,
    *,
    period: float = 0.02,
    world: int | None = None,
    shapes: str = "visual",
    host: str = LOOPBACK,
    port: int | None = None,
) -> Viewer:
    """Serve a viewer in the background. Without a `path` it has sliders and live physics.

    That starts in the model's first keyframe, and a motor is driven as a position servo.

    Args:
        path: A rollout's `Path`, or `q` of shape (T, worlds, nq) or (T, nq).
        period: The time between its states, in s.
        world: The one to begin with; by default the first that is flagged, or 0.
        shapes: "visual" or "collision".
        port: By default 8080, or any other if that is taken.
    """
    checks.one_of("shapes", shapes, SHAPES)
    return Viewer(Player(_source(model, path, period), world), shapes, host, port)


def export(
    model: Model,
    path: Any,
    *,
    period: float = 0.02,
    world: int | None = None,
    shapes: str = "visual",
) -> Page:
    """A page that plays one world of a path offline. The arguments are those of `show`."""
    checks.one_of("shapes", shapes, SHAPES)
    if path is None:
        raise ArgumentError("a page needs a path of states, not None")
    return record_page(Player(_source(model, path, period), world), shapes)


def _source(model: Model, path: Any, period: float) -> Source:
    if not isinstance(model, Model):
        raise ArgumentError(f"model must come from load or build, not {type(model).__name__}")
    if path is None:
        return LiveRobot(Simulator(with_servos(model)))
    if isinstance(path, State):
        raise ArgumentError("path must come from rollout, or be positions; this is one State")
    status = forces = None
    if isinstance(path, Path):
        if "q" not in path.series:
            raise ArgumentError('the path holds no states, since it was made with keep="final"')
        if "contact_force" in path.series:
            forces = to_numpy("contact_force", path.contact_force)
            if forces.shape[2] != model.nbody:
                raise ArgumentError(f"the path has other bodies than the model {model.name!r}")
        path, status = path.q, to_numpy("status", path.final.status)
    q = to_numpy("path", path)
    q = q[:, None] if q.ndim == 2 else q
    times = checks.positive("period", period) * np.arange(1, len(np.atleast_1d(q)) + 1)
    return Recording(model, times, q, status, forces)
