"""`Model`: immutable, validated tables."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.errors import ModelError
from surefoot.model import checks
from surefoot.model.checks import Floats, Integers
from surefoot.model.parameters import PARAMETERS, parameter
from surefoot.model.report import ReportEntry


class Coordinates(NamedTuple):
    q: int
    v: int


JOINT_COORDINATES = {
    "revolute": Coordinates(1, 1),
    "prismatic": Coordinates(1, 1),
    "ball": Coordinates(4, 3),
    "free": Coordinates(7, 6),
}
ACTUATOR_TYPES = ("torque", "position", "velocity")
LARGEST_PARAMETER = 1e15  # its square, and a product of three in a step, still fit float32


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What is simulated. A model never changes: `replace` makes another.

    Body 0 is the world, and a parent comes before its children. A body without a joint is fixed
    to its parent. `docs/models.md` gives the meaning and unit of each table.
    """

    name: str
    gravity: Floats
    default_q: Floats

    body_names: tuple[str, ...]
    body_parent: Integers
    body_offset: Floats
    body_orientation: Floats
    body_mass: Floats
    body_com: Floats
    body_inertia: Floats

    # One entry for each joint.
    joint_names: tuple[str, ...]
    joint_types: tuple[str, ...]
    joint_body: Integers
    joint_axis: Floats
    # One entry for each of nv.
    joint_damping: Floats
    joint_armature: Floats
    joint_friction: Floats
    joint_stiffness: Floats
    joint_rest: Floats
    joint_lower: Floats
    joint_upper: Floats
    joint_limit_stiffness: Floats

    actuator_names: tuple[str, ...]
    actuator_types: tuple[str, ...]
    actuator_dof: Integers
    actuator_kp: Floats
    actuator_kd: Floats
    actuator_effort: Floats
    actuator_velocity_limit: Floats

    shape_types: tuple[str, ...]
    shape_body: Integers
    shape_offset: Floats
    shape_orientation: Floats
    shape_size: Floats
    shape_friction: Floats
    shape_stiffness: Floats
    shape_dissipation: Floats
    # The vertices of shape s, in units of its size, are rows shape_vertex_start[s:s + 2] of these.
    shape_vertex_start: Integers
    hull_vertices: Floats

    report: tuple[ReportEntry, ...] = ()

    def __post_init__(self) -> None:
        for name, table in self._tables().items():
            if isinstance(table, np.ndarray):
                # An array over bytes cannot be made writable again.
                frozen = np.frombuffer(table.tobytes(), table.dtype).reshape(table.shape)
                object.__setattr__(self, name, frozen)
        self._validate()

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (*self._tables().values(), self.report)

    @property
    def nq(self) -> int:
        return len(self.default_q)

    @property
    def nv(self) -> int:
        return len(self.joint_damping)

    @property
    def nu(self) -> int:
        return len(self.actuator_names)

    @property
    def nbody(self) -> int:
        return len(self.body_names)

    @property
    def nshape(self) -> int:
        return len(self.shape_types)

    @property
    def joint_q_start(self) -> Integers:
        return _starts([JOINT_COORDINATES[kind].q for kind in self.joint_types])

    @property
    def joint_v_start(self) -> Integers:
        return _starts([JOINT_COORDINATES[kind].v for kind in self.joint_types])

    @property
    def dof_joint(self) -> Integers:
        """The joint that each entry of v belongs to."""
        sizes = np.array([JOINT_COORDINATES[kind].v for kind in self.joint_types], np.int64)
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def quaternion_starts(self) -> Integers:
        """Where each quaternion begins in q."""
        joints = zip(self.joint_types, self.joint_q_start, strict=True)
        ends = [at + JOINT_COORDINATES[kind].q for kind, at in joints if kind in ("ball", "free")]
        return np.array(ends, np.int64) - 4

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hash of the tables. Models with one digest give the same bits."""
        digest = hashlib.sha256()
        for name, table in self._tables().items():
            is_array = isinstance(table, np.ndarray)
            digest.update(json.dumps([name, table.shape if is_array else table]).encode())
            digest.update(table.tobytes() if is_array else b"")
        return digest.hexdigest()

    def replace(self, **changes: ArrayLike) -> Model:
        """A model with other parameters or another `default_q`. Scalars broadcast."""
        tables: dict[str, Any] = {}
        for name, value in changes.items():
            if name != "default_q":
                parameter(name)
            tables[name] = checks.shaped(name, value, getattr(self, name).shape)
        return dataclasses.replace(self, **tables)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{n}={getattr(self, n)}" for n in ("nq", "nv", "nu", "nbody", "nshape"))
        return f"Model({self.name!r}, {sizes})"

    def describe_row(self, name: str, row: int) -> str:
        """Whose value an entry of a parameter is, for messages."""
        match PARAMETERS[name].rows:
            case "nbody":
                return f"{name} of body {self.body_names[row]!r}"
            case "nv":
                return f"{name} of joint {self.joint_names[self.dof_joint[row]]!r}"
            case "nu":
                return f"{name} of actuator {self.actuator_names[row]!r}"
            case "nshape":
                return f"{name} of shape {row} on body {self.body_names[self.shape_body[row]]!r}"
        return f"{name}[{row}]"

    def _tables(self) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name != "report"}

    def _validate(self) -> None:
        def refuse(name: str, wrong: NDArray[np.bool], rule: str) -> None:
            if wrong.any():
                row = int(np.argwhere(wrong)[0, 0])
                value = getattr(self, name)[row].tolist()
                raise ModelError(f"{self.describe_row(name, row)} {rule}, but is {value}")

        for name, spec in PARAMETERS.items():
            values = getattr(self, name)
            beyond = spec.too_large(values, LARGEST_PARAMETER)
            refuse(name, beyond, f"must be finite and within ±{LARGEST_PARAMETER:g}")
            if not spec.signed:
                refuse(name, values < 0, "must not be negative")
        for name in ("shape_stiffness", "actuator_velocity_limit"):
            refuse(name, getattr(self, name) == 0, "must be positive")
        for name in ("body_orientation", "shape_orientation"):
            refuse(name, np.linalg.norm(getattr(self, name), axis=1) < 1e-6, "must not be zero")
        refuse("joint_lower", self.joint_lower > self.joint_upper, "must not exceed joint_upper")

        inertia = self.body_inertia
        rounding = 1e-9 * np.abs(inertia).max(axis=(1, 2), keepdims=True)
        refuse("body_inertia", np.abs(inertia - inertia.mT) > rounding, "must be symmetric")
        negative = np.linalg.eigvalsh(inertia) < -rounding[:, 0]
        refuse("body_inertia", negative, "must have no negative principal moment")

        quaternions = self.default_q[self.quaternion_starts[:, None] + np.arange(4)]
        if not np.isfinite(self.default_q).all() or (np.abs(quaternions).max(axis=1) < 1e-6).any():
            raise ModelError("default_q must be finite, and its quaternions must not be zero")


def _starts(sizes: list[int]) -> Integers:
    return np.cumsum([0, *sizes], dtype=np.int64)[:-1]
