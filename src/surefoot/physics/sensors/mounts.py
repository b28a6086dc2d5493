"""Where the sensors of a type are, and where their readings go."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from surefoot.checks import Integers
from surefoot.compiler import Array, Index, Real, argument, loop, table
from surefoot.model.model import Model
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.vectors import ZERO, Pose, Vec3
from surefoot.physics.world import World

Readings: TypeAlias = Iterator[tuple[Index, Real]]
"""Visits numbers, each with its place among all the readings."""


@dataclass(slots=True)
class Mount:
    """A sensor's row of the tables."""

    target: Index
    reference: Index  # a site, or one past the last for the world
    start: Index  # among the readings
    size: Index
    sensor: Index
    count: Index  # of its contacts or its taxels

    def reads(self, values: Iterable[Real]) -> Readings:
        return ((self.start + k, value) for k, value in enumerate(values))


def mount_rows(model: Model) -> Integers:
    """A `Mount` for each sensor."""
    sizes = model.sensor_sizes
    references = np.where(model.sensor_reference < 0, model.nsite, model.sensor_reference)
    starts, numbers = np.cumsum(sizes) - sizes, np.arange(model.nsensor)
    return np.asarray(
        np.c_[model.sensor_target, references, starts, sizes, numbers, model.sensor_count]
    )


def chosen_fields(values: Array[Any], start: Index, size: Index) -> Readings:
    """The numbers that a sensor's `data` picks from records with all the fields."""
    for k in loop(0, size):
        yield start + k, values.flat[table("reading_column", Index)[start + k]]


def mounts(kind: str) -> Iterator[Mount]:
    for number in loop(0, argument(f"{kind}_sensors")):
        yield table(f"{kind}_mounts", Mount)[number]


@dataclass(slots=True)
class Frame:
    """A site or a body, in the world."""

    pose: Pose
    arm: Vec3  # from its rigid body's origin
    motion: Motion

    @staticmethod
    def of(world: World, site: Index, kinematics: Kinematics | None = None) -> "Frame":
        """By default at the world's own state."""
        body, kinematics = table("site_body", Index)[site], kinematics or world.kinematics
        rigid = world.rigid_bodies.of_body[body]
        arm = kinematics.arm(body, world.parameters["site_offset"][site])
        turn = world.parameters["site_orientation"][site].normalised()
        pose = Pose(kinematics.position[rigid] + arm, kinematics.body_pose(body).rotation * turn)
        return Frame(pose, arm, kinematics.velocity[rigid].at(arm))

    @staticmethod
    def of_body(world: World, body: Index) -> "Frame":
        kinematics = world.kinematics
        return Frame(
            kinematics.body_pose(body), kinematics.arm(body, ZERO), kinematics.body_velocity(body)
        )

    def own(self, vector: Vec3) -> Vec3:
        """Turn a vector from world axes into this frame's."""
        return self.pose.rotation.matrix.transposed @ vector
