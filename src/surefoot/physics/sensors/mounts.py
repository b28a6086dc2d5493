"""Where the sensors of a type are, and where their readings go."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from surefoot.compiler import Index, Real, argument, loop, table
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Motion
from surefoot.physics.vectors import ZERO, Pose, Vec3
from surefoot.physics.world import World

Readings: TypeAlias = Iterator[tuple[Index, Real]]
"""Visits numbers, each with its place among all the readings."""


@dataclass(slots=True)
class Mount:
    target: Index
    reference: Index  # a site, or one past the last for the world
    start: Index
    size: Index

    def reads(self, values: Iterable[Real]) -> Readings:
        return ((self.start + k, value) for k, value in enumerate(values))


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
        """A vector in world axes, in the site's."""
        return self.pose.rotation.matrix.transposed @ vector
