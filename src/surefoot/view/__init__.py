"""Watch a simulation in the browser. `docs/viewer.md` is the manual."""

from typing import Any

import numpy as np

from surefoot import checks
from surefoot.errors import ArgumentError, needs_extra
from surefoot.model.model import Model
from surefoot.simulation.arrays import to_numpy
from surefoot.simulation.selection import indexed
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import Path, State, lacks_axis

with needs_extra("The viewer", "view"):
    from surefoot.view.live_robot import LiveRobot
    from surefoot.view.meshes import SHAPES
    from surefoot.view.page import Page, record_page
    from surefoot.view.passive import PassiveViewer
    from surefoot.view.player import Player
    from surefoot.view.recordings import Recording
    from surefoot.view.server import LOOPBACK
    from surefoot.view.source import Source
    from surefoot.view.viewer import Viewer

__all__ = ["Page", "PassiveViewer", "Viewer", "export", "launch_passive", "show"]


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
    """Serve a viewer to the browser, in the background.

    Args:
        model: The model to draw.
        path: A rollout's `Path`, or `q` of shape (T, worlds, nq) or (T, nq). Without it the
            viewer has sliders and live physics: the model starts in its first keyframe, and each
            motor is driven as a position servo.
        period: The time between the path's states, in s.
        world: The index of the world to begin with; by default the first that is flagged, or 0.
        shapes: Which to begin with: "visual" or "collision".
        host: The address to listen on. Whoever can reach it can watch and use the controls.
        port: By default 8080, or any free port if that is taken.

    Returns:
        The viewer, which serves at its `url` until it is closed.
    """
    checks.one_of("shapes", shapes, SHAPES)
    return Viewer(Player(_source(model, path, period), world), shapes, host, port)


def launch_passive(
    sim: Simulator,
    state: State,
    *,
    real_time: bool = True,
    world: int = 0,
    shapes: str = "visual",
    host: str = LOOPBACK,
    port: int | None = None,
) -> PassiveViewer:
    """Serve a viewer that shows the states of your own loop, which calls its `sync`.

    Args:
        sim: The simulator that the loop steps.
        state: The worlds to show first.
        real_time: Whether `sync` waits, so that the loop runs no faster than the page's speed.
        world: The index of the world to begin with.
        shapes: Which to begin with: "visual" or "collision".
        host: The address to listen on. Whoever can reach it can watch and use the controls.
        port: By default 8080, or any free port if that is taken.

    Returns:
        The viewer, which serves at its `url` until it is closed.
    """
    checks.one_of("shapes", shapes, SHAPES)
    checks.instance("sim", sim, Simulator)
    return PassiveViewer(sim, state, checks.flag("real_time", real_time), world, shapes, host, port)


def export(
    model: Model,
    path: Any,
    *,
    period: float = 0.02,
    world: int | None = None,
    shapes: str = "visual",
) -> Page:
    """Make a page that plays one world of a path, with no server and no network.

    Args:
        model: The model to draw.
        path: A rollout's `Path`, or `q` of shape (T, worlds, nq) or (T, nq).
        period: The time between its states, in s.
        world: The index of the world to play; by default the first that is flagged, or 0.
        shapes: Which to draw: "visual" or "collision".

    Returns:
        The page, to `save` or to show in a notebook. A path of over 3,000 states is thinned evenly.
    """
    checks.one_of("shapes", shapes, SHAPES)
    if path is None:
        raise ArgumentError("a page needs a path of states, not None")
    return record_page(Player(_source(model, path, period), world), shapes)


def _source(model: Model, path: Any, period: float) -> Source:
    if not isinstance(model, Model):
        raise ArgumentError(f"model must come from load or build, not {type(model).__name__}")
    if path is None:
        return LiveRobot(model)
    if isinstance(path, State):
        raise ArgumentError("path must come from rollout, or be positions; this is one State")
    status, known = None, {}
    if isinstance(path, Path):
        if "q" not in path.series:
            raise ArgumentError('the path holds no states, since it was made with keep="final"')
        series = indexed(path.series, np.s_[:, None]) if lacks_axis(path.final) else path.series
        known = {n: to_numpy(n, series[n]) for n in ("contact_force", "held", "act") if n in series}
        if "contact_force" in known and known["contact_force"].shape[2] != model.nbody:
            raise ArgumentError(f"the path has other bodies than the model {model.name!r}")
        if not model.nmocap:
            known.pop("held", None)
        if not model.nsoil:
            known.pop("act", None)
        path, status = series["q"], to_numpy("status", path.final.status).reshape(-1)
    q = to_numpy("path", path)
    q = q[:, None] if q.ndim == 2 else q
    times = checks.positive("period", period) * np.arange(1, len(np.atleast_1d(q)) + 1)
    return Recording(model, times, q, status, known)
