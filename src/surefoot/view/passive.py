"""`PassiveViewer`: shows the states of the user's own loop, and hands back the page's drags."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.simulation.arrays import to_numpy
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import FIELDS, State, lacks_axis, with_axis
from surefoot.view.frames import Frame, live_frame
from surefoot.view.player import MAX_LIVE_FRAMES, Player
from surefoot.view.source import LiveSource
from surefoot.view.viewer import Viewer

_POLLING_TIME = 0.01  # s
_LONGEST_LAG = 0.1  # s that a loop may make up for by running faster than the clock


class _Synced(NamedTuple):
    state: State  # of one world
    ctrl: Floats
    pushes: Floats
    readings: Mapping[str, Floats]


class _Loop(LiveSource):
    """The user's loop as a source, whose frame is that of the `latest` call of `sync`."""

    period = 0.02
    can_restart = False

    def __init__(self, sim: Simulator, state: State) -> None:
        self.model = sim.model
        # The loop's own may be on a GPU, or have a controller or a cost that drawing cannot use.
        self.drawing = Simulator(sim.model, sim.dt, sim.dtype, threads=1, **sim.engine.smoothing)
        self.worlds = self.checked(state).worlds
        self.latest: _Synced
        self.mocap = sim.model.default_mocap.astype(float)

    def checked(self, state: object) -> State:
        state = checks.instance("state", state, State)
        if state.q.shape[-1] != self.model.nq:
            raise ArgumentError(f"the state is not one of the model {self.model.name!r}")
        return with_axis(state) if lacks_axis(state) else state

    def no_forces(self) -> Floats:
        return np.zeros((self.worlds, self.model.nbody, 6), self.drawing.dtype)

    def copy_of(self, state: State, world: int) -> State:
        """In NumPy, and apart from arrays that the loop may change."""
        rows = {name: getattr(state, name)[world : world + 1] for name in FIELDS}
        own: dict[str, Any] = {name: to_numpy(name, x).copy() for name, x in rows.items()}
        return State(**own, default_q=state.default_q, held_layout=state.held_layout)

    def begin(self, world: int) -> list[Frame]:
        return [self.advance(None)]

    def advance(self, frame: Frame | None) -> Frame:
        state, ctrl, pushes, readings = self.latest
        return replace(live_frame(self.drawing, state, ctrl, pushes), readings=readings)


class _Follower(Player):
    """Time passes only as the loop says."""

    source: _Loop
    steps_allowed = 0  # in a pause

    def pass_time(self, seconds: float) -> None:
        before = self.frame.time
        self.catch_up()
        self._count(max(self.frame.time - before, 0), seconds)

    def catch_up(self) -> bool:
        """Show the loop's latest state, and say whether it is a new one."""
        if self.frames[-1].memory is self.source.latest.state:
            return False
        frame = self.source.advance(None)
        if frame.time < self.frames[-1].time:  # the loop has reset its world
            self.frames, self.beginnings = [], self.beginnings + 1
            self.release()
        self.frames = [*self.frames[1 - MAX_LIVE_FRAMES :], frame]
        self.index = len(self.frames) - 1
        return True

    def _go_on(self, source: LiveSource) -> None:
        self.steps_allowed += 1


class PassiveViewer(Viewer):
    """A viewer of your own loop, which `launch_passive` makes. It has all that a `Viewer` has.

    Args:
        sim: The simulator that the loop steps.
        state: The worlds to show first.
        real_time: Whether `sync` keeps the loop from running faster than the page's speed.
        world: The index of the world to begin with.
        shapes: Which to begin with: "visual" or "collision".
        host: The address to listen on.
        port: None takes 8080, or any free port if that is taken.

    Attributes:
        forces: (worlds, nbody, 6), in N and N·m: the user's drag, for the next `step`.
    """

    def __init__(
        self,
        sim: Simulator,
        state: State,
        real_time: bool,
        world: int,
        shapes: str,
        host: str,
        port: int | None,
    ) -> None:
        self._loop = loop = _Loop(sim, state)
        self._real_time, self._due = real_time, time.monotonic()
        world = checks.whole("world", world, 0, loop.worlds - 1)
        self.forces, first = loop.no_forces(), loop.copy_of(loop.checked(state), world)
        loop.latest = _Synced(first, np.zeros(sim.model.nu), self.forces[world], {})
        loop.mocap = first.mocap[0].astype(float)
        self._follower = _Follower(loop, world)
        super().__init__(self._follower, shapes, host, port)

    @property
    def mocap(self) -> Floats:
        """(nmocap, 7): the poses of the mocap bodies' handles, for the next `step`."""
        return self._loop.mocap.copy()

    def sync(self, state: State, ctrl: Any = None, plots: Mapping[str, Any] | None = None) -> None:
        """Show a state, and update `forces`. It waits while the page is paused.

        Args:
            state: The loop's worlds, as many as it began with. The page chooses the one on show.
            ctrl: (worlds, nu) or (nu,): the latest control, on which the contacts' forces and some
                sensors depend. The default is zero.
            plots: Numbers or vectors by name, which the page offers to plot.
        """
        loop, world, nu = self._loop, self._follower.world, self._loop.model.nu
        if (state := loop.checked(state)).worlds != loop.worlds:
            raise ArgumentError(f"the viewer began with {loop.worlds} worlds, not {state.worlds}")
        ctrl = np.zeros(nu) if ctrl is None else to_numpy("ctrl", ctrl)
        if ctrl.shape not in ((nu,), (loop.worlds, nu)):
            raise ArgumentError(
                f"ctrl must have shape {(loop.worlds, nu)} or {(nu,)}, not {ctrl.shape}"
            )
        if not isinstance(plots, Mapping | None):
            raise ArgumentError(f"plots must be a dict by name, not {type(plots).__name__}")
        readings = {
            str(n): to_numpy(f"plots[{n!r}]", x).flatten() for n, x in (plots or {}).items()
        }
        own, before = loop.copy_of(state, world), loop.latest.state
        ctrl = np.array(ctrl if ctrl.ndim == 1 else ctrl[world])
        loop.latest = _Synced(own, ctrl, self.forces[world], readings)
        self._wait(float(own.time[0] - before.time[0]))
        self.forces = loop.no_forces()  # a new array, since the loop may add its own to it
        if drag := loop.drag:
            poses = loop.drawing.body_poses(own)[0].astype(float)
            self.forces[world] = drag.forces(poses, float(own.time[0]))

    def _wait(self, simulated: float) -> None:
        player = self._follower
        if self._real_time and simulated > 0:
            self._due = max(self._due, time.monotonic() - _LONGEST_LAG) + simulated / player.speed
            self._closed.wait(max(self._due - time.monotonic(), 0))
        while not (player.is_playing or player.steps_allowed or self._closed.wait(_POLLING_TIME)):
            pass
        player.steps_allowed = max(player.steps_allowed - 1, 0)

    def _advance(self, seconds: float) -> bool:
        """A pause may have let the loop take a step."""
        return super()._advance(seconds) or (self._is_watched and self._follower.catch_up())
