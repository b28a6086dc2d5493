"""Find a model's parts by name, with their places in the arrays."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np

from surefoot import checks
from surefoot.errors import MissingKeyError, unknown_name
from surefoot.model.sizes import SizedTables
from surefoot.model.types import JOINT_COORDINATES


class PartInfo(NamedTuple):
    """A site or a shape. `id` is its row in the tables and the outputs."""

    name: str
    id: int


class BodyInfo(NamedTuple):
    """`mocap` is its row among the mocap bodies' poses, or None if it is not one of them."""

    name: str
    id: int
    mocap: int | None


class ConstraintInfo(NamedTuple):
    """`id` is its row in the tables, and its entry of `active`."""

    name: str
    id: int
    type: str


class JointInfo(NamedTuple):
    """`q` and `v` slice the last axis of those arrays, and `v` also that of a joint's parameter."""

    name: str
    id: int
    type: str
    q: slice
    v: slice


class ActuatorInfo(NamedTuple):
    """`ctrl` and `act` slice the last axis of those arrays. `act` is empty if it has no state."""

    name: str
    id: int
    type: str
    ctrl: slice
    act: slice


class SensorInfo(NamedTuple):
    """`readings` slices all sensors' readings, flattened and joined like MuJoCo's `sensordata`."""

    name: str
    id: int
    type: str
    readings: slice
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class PartsByName(SizedTables):
    def body(self, name: str | int) -> BodyInfo:
        """Find a body by its `name` or its number.

        Returns:
            Its `name` and `id`, and `mocap`: its row among the mocap bodies' poses, or None.
        """
        part = self._find("body", name)
        row = int(self.body_mocap[: part.id].sum())
        return BodyInfo(*part, row if self.body_mocap[part.id] else None)

    def constraint(self, name: str | int) -> ConstraintInfo:
        """Find a constraint by its `name` or its number. The result has `name`, `id` and `type`."""
        part = self._find("constraint", name)
        return ConstraintInfo(*part, self.constraint_types[part.id])

    def site(self, name: str | int) -> PartInfo:
        """Find a site by its `name` or its number. The result has `name` and `id`."""
        return self._find("site", name)

    def shape(self, name: str | int) -> PartInfo:
        """Find a collision shape by its `name` or its number. The result has `name` and `id`."""
        return self._find("shape", name)

    def joint(self, name: str | int) -> JointInfo:
        """Find a joint by its `name` or its number.

        Returns:
            Its `name`, `id` and `type`, and its slices `q` and `v`.
        """
        part = self._find("joint", name)
        sizes = JOINT_COORDINATES[kind := self.joint_types[part.id]]
        q, v = self.joint_q_start[part.id], self.joint_v_start[part.id]
        return JointInfo(*part, kind, _span(q, sizes.q), _span(v, sizes.v))

    def actuator(self, name: str | int) -> ActuatorInfo:
        """Find an actuator by its `name` or its number.

        Returns:
            Its `name`, `id` and `type`, and its slices `ctrl` and `act`.
        """
        part = self._find("actuator", name)
        own = self.act_actuator[: len(self.act_actuator) - self.act_kinds.count("history")]
        first, stop = np.searchsorted(own, [part.id, part.id + 1])
        act = _span(first, stop - first)
        inputs = itertools.takewhile("input".__eq__, self.actuator_types[part.id + 1 :])
        ctrl = _span(part.id, 1 + len(list(inputs)))
        return ActuatorInfo(*part, self.actuator_types[part.id], ctrl, act)

    def sensor(self, name: str | int) -> SensorInfo:
        """Find a sensor by its `name` or its number.

        Returns:
            Its `name`, `id` and `type`, its slice `readings` of all sensors' numbers, and the
            `shape` of its reading.
        """
        part, sizes = self._find("sensor", name), self.sensor_sizes
        readings = _span(sizes[: part.id].sum(), sizes[part.id])
        return SensorInfo(*part, self.sensor_types[part.id], readings, self.sensor_shapes[part.id])

    if not TYPE_CHECKING:  # or else mypy would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            message = f"{type(self).__name__!r} object has no attribute {name!r}"
            if name in ("geom", "ngeom") or name.startswith("geom_"):
                own = name.replace("geom", "shape")
                message += f"; MuJoCo's geoms are shapes here, so use model.{own}"
            raise AttributeError(message, name=name, obj=self)

    def _find(self, what: str, key: str | int) -> PartInfo:
        names: tuple[str, ...] = getattr(self, f"{what}_names")
        if not isinstance(key, str) and names:
            number = checks.whole(f"the number of a {what}", key, 0, len(names) - 1)
            return PartInfo(names[number], number)
        if not key or key not in names:  # shapes without a name have the empty one
            message = unknown_name(what, key, filter(None, names))
            if what == "shape" and key and self.visuals:
                message += " (a geom that touches nothing is only a visual)"
            raise MissingKeyError(message)
        return PartInfo(str(key), names.index(key))


def _span(start: int, length: int) -> slice:
    return slice(int(start), int(start + length))
