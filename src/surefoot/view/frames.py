"""`Frame`: one instant of one world, as it is drawn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats, Integers
from surefoot.envs.task import Aim
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_trees
from surefoot.physics.deformable.ruts import listed_ruts
from surefoot.runtime.status import Status, causes
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import State

_MEAN_FORCE_MARGIN = 0.005  # m: shapes that pressed during a control may be apart at its end


class Touches(NamedTuple):
    """Points of contact, each on a body."""

    bodies: Integers
    points: Floats  # (count, 3), in the world
    forces: Floats  # (count, 3), in N, on those bodies. They are zero where they are not known.


@dataclass(frozen=True)
class Frame:
    time: float  # s
    q: Floats
    v: Floats
    poses: Floats  # (nbody, 7): each body's position and rotation
    touches: Touches
    ruts: tuple[Integers, Floats]  # the soil's cells that have one, and their depths
    sensors: Callable[[], Mapping[str, Floats]]  # read on demand, since a camera's are costly
    flag: str = ""  # why the world was flagged, if it was
    memory: Any = None  # what a live source needs to go on from here
    episode: int = 0  # counted from 1 in a task, and 0 without one
    note: str = ""  # the episode's age, or how it ended
    readings: Mapping[str, Floats] = field(default_factory=dict)  # more to plot, by label
    aim: Aim | None = None
    aim_poses: Floats | None = None  # (nbody, 7): the poses of `aim.q`

    def pose(self, body: int) -> Pose:
        return Pose(self.poses[body, :3], self.poses[body, 3:])

    def all_poses(self) -> list[Pose]:
        return [self.pose(body) for body in range(len(self.poses))]


def flag_text(status: int) -> str:
    return f"Flagged. {Status(status).name}: {causes(status)}" if status else ""


def frames_of(
    sim: Simulator,
    times: NDArray[Any],
    states: State,
    ctrl: NDArray[Any] | None = None,
    pushes: NDArray[Any] | None = None,
    mean_forces: NDArray[Any] | None = None,
    **rest: Any,
) -> list[Frame]:
    """A frame for each world of `states`, which are the instants of one world.

    Each contact's force depends on `ctrl`, (T, nu), and `pushes`, (nbody, 6). Without `ctrl`, a
    body has its row of `mean_forces`, the output `contact_force`. `rest` are fields of the frames.
    """
    model, poses = sim.model, sim.body_poses(states).astype(float)
    pushes = np.zeros((model.nbody, 6)) if pushes is None else pushes
    margin = 0.0 if mean_forces is None else _MEAN_FORCE_MARGIN
    contacts = sim.contacts(states, ctrl, margin=margin, forces=pushes)
    pairs = model.contact_bodies[contacts.shapes]
    starts = np.searchsorted(contacts.world, np.arange(len(times) + 1))
    is_second = body_trees(model)[pairs[:, 1]] > 0  # a contact is shown on a body that moves
    every = Touches(
        np.where(is_second, pairs[:, 1], pairs[:, 0]),
        contacts.position.astype(float),
        np.where(is_second, 1.0, -1.0)[:, None] * contacts.force * (ctrl is not None),
    )
    is_touching = (contacts.distance <= 0) | every.forces.any(axis=1)
    is_on_soil = contacts.shapes[:, 1] == model.nshape + model.nvertex

    def sensors(k: int) -> Mapping[str, Floats]:
        own = None if ctrl is None else ctrl[k]
        read = sim.measure(states[k : k + 1], own, outputs=["sensors"], forces=pushes).sensors
        return {name: np.ravel(read[name]) for name in model.sensor_names}

    frames = []
    for k, time in enumerate(times.tolist()):
        own = slice(starts[k], starts[k + 1])
        touches = Touches._make(each[own][is_touching[own]] for each in every)
        if model.nsoil:
            touches = _gathered(touches, is_on_soil[own][is_touching[own]])
        if mean_forces is not None:
            totals = _totals(pairs[own], every.points[own], contacts.distance[own], mean_forces[k])
            touches = Touches._make(map(np.concatenate, zip(touches, totals, strict=True)))
        ruts, read = listed_ruts(model, states.act[k]), cache(partial(sensors, k))
        frames.append(Frame(time, states.q[k], states.v[k], poses[k], touches, ruts, read, **rest))
    return frames


def live_frame(
    sim: Simulator, state: State, ctrl: NDArray[Any], pushes: NDArray[Any] | None = None
) -> Frame:
    """The frame of one world, whose memory is its state."""
    flag = flag_text(int(state.status[0]))
    for failure in state.failures:
        flag = f"{failure.status.name}: {failure}"
    # A flagged world is drawn without its controls and pushes, which may be invalid.
    given = (None, None) if flag else (ctrl[None].copy(), pushes)
    return frames_of(sim, state.time, state, *given, flag=flag, memory=state)[0]


def _gathered(touches: Touches, is_on_soil: NDArray[np.bool]) -> Touches:
    """Give all of the soil's force on a body to one point, since a cell's share is too small."""
    bodies, points, forces = touches.bodies, touches.points, touches.forces.copy()
    for body in np.unique(bodies[is_on_soil]):
        own = np.flatnonzero(is_on_soil & (bodies == body))
        if (loads := np.linalg.norm(forces[own], axis=1)).any():
            offsets = points[own] - np.average(points[own], axis=0, weights=loads)
            forces[own] = 0
            forces[own[np.linalg.norm(offsets, axis=1).argmin()]] = touches.forces[own].sum(axis=0)
    return Touches(bodies, points, forces)


def _totals(pairs: Integers, points: Floats, distances: Floats, forces: Floats) -> Touches:
    """Each body's force, at the middle of its contacts."""
    pressed = np.intersect1d(pairs, np.flatnonzero(forces.any(axis=1)))
    # Weight points by depth. The floor keeps the mean defined for a body that has lifted off.
    weights = (pairs == pressed[:, None, None]).any(axis=2) * np.maximum(-distances, 1e-9)
    return Touches(pressed, weights @ points / weights.sum(axis=1, keepdims=True), forces[pressed])
