"""`Frame`: one instant of one world, as it is drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.checks import Floats, Integers
from surefoot.physics.deformable.ruts import listed_ruts
from surefoot.runtime.status import Status, causes
from surefoot.simulation.simulator import Simulator
from surefoot.simulation.state import State

_CONTACT_MARGIN = 0.005  # m: a force is averaged over a control, after which shapes may be apart


@dataclass(frozen=True)
class Frame:
    time: float  # s
    poses: Floats  # (nbody, 7): each body's position and rotation
    contact_points: Floats  # (count, 3)
    contact_bodies: Integers  # the bodies that have a contact force
    force_points: Floats  # (count, 3): for each of them, the middle of its contacts
    forces: Floats  # (count, 3), in N
    ruts: tuple[Integers, Floats]  # the soil's cells that have one, and their depths
    flag: str = ""  # why the world was flagged, if it was
    memory: Any = None  # what a live source needs to go on from here


def flag_text(status: int) -> str:
    return f"Flagged. {Status(status).name}: {causes(status)}" if status else ""


def frames_of(
    sim: Simulator,
    times: NDArray[Any],
    q: NDArray[Any],
    forces: NDArray[Any] | None,
    held: NDArray[Any] | None = None,
    act: NDArray[Any] | None = None,
    **rest: Any,
) -> list[Frame]:
    """Frames from one world's `q`, (T, nq), and its `contact_force`, `held` and `act` if known.

    `rest` is their `flag` and `memory`.
    """
    model, state = sim.model, sim.state(q=q, act=act)  # each instant is a world of this batch
    state = state if held is None else state.replace(held=held)
    poses = sim.body_poses(state).astype(float)
    contacts = sim.contacts(state, margin=_CONTACT_MARGIN)
    starts = np.searchsorted(contacts.world, np.arange(len(q) + 1))
    frames = []
    for k, time in enumerate(times.tolist()):
        own = slice(starts[k], starts[k + 1])
        points, distance = contacts.position[own].astype(float), contacts.distance[own]
        bodies = model.contact_bodies[contacts.shapes[own]]
        force = np.zeros((model.nbody, 3)) if forces is None else forces[k].astype(float)
        pressed = np.intersect1d(bodies, np.flatnonzero(force.any(axis=1)))
        # Weight points by depth. The floor keeps the mean defined for a body that has lifted off.
        weights = (bodies == pressed[:, None, None]).any(axis=2) * np.maximum(-distance, 1e-9)
        middles = weights @ points / weights.sum(axis=1, keepdims=True)
        ruts = listed_ruts(model, state.act[k])
        frames.append(
            Frame(
                time,
                poses[k],
                points[distance <= 0],
                pressed,
                middles,
                force[pressed],
                ruts,
                **rest,
            )
        )
    return frames


def step_with_forces(
    sim: Simulator, state: State, ctrl: NDArray[Any], substeps: int
) -> tuple[State, NDArray[Any]]:
    """The state after one control, (worlds, nu), and the contact forces that it brought."""
    path = sim.rollout(state, ctrl[None], substeps, outputs=["contact_force"])
    return path.final, path.contact_force[0]
