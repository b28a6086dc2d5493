"""Drive a rover to waypoints over uneven ground, round rocks that only its depth camera shows."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot import checks, ops
from surefoot.envs.ground import ground_height
from surefoot.envs.randomness import Random
from surefoot.envs.task import Aim, Mean, Physics, Start, Task
from surefoot.envs.tasks.course import NAMED_SOILS
from surefoot.envs.tasks.vectors import gravity_direction, in_base_axes, yaw_rotation
from surefoot.envs.view import TaskWorld
from surefoot.formats.loading import Builder
from surefoot.model import terrain
from surefoot.model.model import Model
from surefoot.simulation.queries.pictures import Camera

# The rover, in m. Its x is forward and its z up, from halfway between the rockers' pivots.
WHEEL_RADIUS, HALF_WHEELBASE, HALF_TRACK, AXLE_DROP = 0.11, 0.2, 0.25, 0.1
CRANK, ROD = 0.12, 0.2  # how far the differential bar is above the pivots, and behind them
RIDE_HEIGHT = WHEEL_RADIUS + AXLE_DROP
REACH = 0.4  # the radius of a circle round the rover
TOP_SPEED, TURN_SPEED = 1.0, 0.7  # m/s at the wheels' rims, for a full action of each kind

# The camera. Its rows run from the horizon down to the ground just ahead of the wheels.
ROWS, COLUMNS, FOV, PITCH = 6, 16, 0.8, 0.35  # the last two in rad
MAST, FAR = 0.25, 3.0  # m

# The field, in m. Starts and waypoints are in clearings, which lie on a square grid.
SPACING, OUTERMOST, CLEARING_RADIUS, BORDER = 4.0, 8.0, 0.8, 11.0
ROCK_RADII, LEAST_GAP = (0.3, 0.5), 0.85
SOIL_CELL = 0.04
ARRIVAL = 0.5  # a waypoint is reached within this distance


@dataclass
class RoverWaypoints(Task):
    """An action is a forward speed and a turn to the left."""

    field: int = 0  # the seed of the ground and the rocks
    waypoints: int = 4  # in an episode
    blind: bool = False  # the camera always shows level, empty ground
    episode_steps: int = 200
    terrain: str | None = None  # "soil", "soft_soil" or "hard_soil", which are level

    observes_by_name: ClassVar = True
    camera: ClassVar = Camera(elevation=0.7, distance=6.0)
    termination_metric: ClassVar = "tipped_rate"
    # No gradient tells on which side to pass a rock, or that one is about to come into view.
    trainer: ClassVar = "ppo"
    training: ClassVar = {
        "ppo": {"samples": 3_000_000, "worlds": 256, "discount": 0.96, "trace_decay": 0.9}
    }

    def __post_init__(self) -> None:
        checks.whole("field", self.field, 0)
        checks.whole("waypoints", self.waypoints, 1)
        if self.terrain is not None:
            checks.one_of("terrain", self.terrain, NAMED_SOILS)
        checks.flag("blind", self.blind)

    def physics(self) -> Physics:
        return Physics(_model(self.field, self.terrain, ball_wheels=False), dt=0.01, substeps=20)

    def soft_physics(self) -> Physics:
        """A ball meets the ground at fewer points than a cylinder, and the steps are longer."""
        if self.terrain:  # how far a wheel sinks depends on its shape
            return self.physics()._replace(dt=0.025, substeps=8, creep_speed=0.05)
        model = _model(self.field, None, ball_wheels=True)
        return Physics(model, dt=0.05, substeps=4, creep_speed=0.05)

    @property
    def action_size(self) -> int:
        return 2

    def reset(self, random: Random) -> Start:
        anywhere = random.uniform(0, 2 * OUTERMOST + SPACING, 2)
        place, heading = anywhere - anywhere % SPACING - OUTERMOST, random.uniform(0, 2 * math.pi)
        q = self.physics().model.default_q.astype(object)
        q[:3] = *place, ground_height(*place) + RIDE_HEIGHT + 0.08  # clear of any slope there
        q[3:7] = yaw_rotation(heading)
        waypoint = _next_clearing(place, random)
        memory = {"waypoint": waypoint, "distance": ops.norm(waypoint - place), "reached": 0.0}
        return Start(q, memory=memory)

    def act(self, world: TaskWorld, action: Any) -> Any:
        forward, turn = TOP_SPEED * action[0], TURN_SPEED * action[1]
        return np.repeat([forward - turn, forward + turn], 2) / WHEEL_RADIUS

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "progress": (world.memory["distance"] - _distance(world)) / (TOP_SPEED * world.period),
            "arrival": ops.where(_arrives(world), 2.0, 0.0),
            "rocks": -2 * ops.clip(1 - self._clearance(world) / 0.15, 0.0, 1.0),
            # The camera looks ahead, so reversing is driving blind.
            "reversing": ops.minimum(world.action[0], 0.0),
            "jerk": -0.05 * ((world.action - world.previous_action) ** 2).sum(),
            "tipped": ops.where(self.terminated(world), -10.0, 0.0),
        }

    def terminated(self, world: TaskWorld) -> Any:
        """The rover has tipped over by 60°."""
        return gravity_direction(world)[2] > -0.5

    def truncated(self, world: TaskWorld) -> Any:
        """The rover has reached the last waypoint, or is about to drive off the field."""
        is_leaving = ops.maximum(abs(world.q[0]), abs(world.q[1])) > BORDER
        return (_reached(world) >= self.waypoints) | is_leaving

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        """An episode's share of waypoints reached counts once, at its end."""
        ends = self.terminated(world) | self.truncated(world) | (world.steps >= self.episode_steps)
        return {
            "waypoints_reached": Mean(_reached(world) / self.waypoints, ops.where(ends, 1, 0)),
            "near_rock_fraction": ops.where(self._clearance(world) < 0, 1, 0),
        }

    def update(self, world: TaskWorld) -> None:
        memory, arrives = world.memory, _arrives(world)
        memory["reached"] = _reached(world)
        following = _next_clearing(memory["waypoint"], world.random)
        memory["waypoint"] = ops.where(arrives, following, memory["waypoint"])
        memory["distance"] = _distance(world)

    def aim(self, q: Any, memory: Mapping[str, Any], steps: int) -> Aim | None:
        return Aim([*memory["waypoint"], q[2]], ARRIVAL)

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """Nothing says where on the field the rover is, or which way is north."""
        ahead = in_base_axes(world, np.array([*(world.memory["waypoint"] - world.q[:2]), 0.0]))
        return {
            "depth": _empty_view() if self.blind else world.sensor("depth"),
            "waypoint_direction": ahead[:2] / ops.maximum(_distance(world), ARRIVAL),
            "waypoint_distance": _distance(world),
            "velocity": world.sensor("velocity"),
            "angular_velocity": world.sensor("gyro"),
            "gravity_direction": gravity_direction(world),
            "rocker_angle": world.sensor("rocker"),
            "last_action": world.action,
        }

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        """Where the nearest rocks are, even those beside and behind the rover."""
        offsets = _rocks(self.field)[:, :2] - world.q[:2]
        nearby = ops.exp(-2 * (offsets**2).sum(axis=1)) @ offsets
        return {
            "clearance": ops.minimum(self._clearance(world), 1.0),
            "rock_direction": in_base_axes(world, np.array([*nearby, 0.0]))[:2],
        }

    def for_evaluation(self) -> "RoverWaypoints":
        """On ground and among rocks that training never saw."""
        return dataclasses.replace(self, field=self.field + 1)

    def describe(self) -> dict[str, str]:
        return {
            "field": f"number {self.field}, with {len(_rocks(self.field))} rocks",
            "camera": "blanked" if self.blind else f"{COLUMNS} × {ROWS} depths, up to {FAR:g} m",
            "action": f"rims move at {TOP_SPEED:g} × forward ∓ {TURN_SPEED:g} × turn, in m/s",
        }

    def _clearance(self, world: TaskWorld) -> Any:
        """From the circle round the rover to the nearest rock, in m, as seen from above."""
        gaps = (ops.norm(rock[:2] - world.q[:2]) - rock[2] for rock in _rocks(self.field))
        return functools.reduce(ops.minimum, gaps) - REACH


def _next_clearing(clearing: Any, random: Random) -> Any:
    """One of its eight neighbours. A move that would leave the grid is mirrored."""
    angle = random.uniform(0, 2 * math.pi)
    way, least = np.array([ops.cos(angle), ops.sin(angle)]), math.sin(math.pi / 8)
    moves = [SPACING * (ops.where(x > least, 1, 0) - ops.where(x < -least, 1, 0)) for x in way]
    pairs = zip(clearing, moves, strict=True)
    return np.array([ops.where(abs(x + move) > OUTERMOST, x - move, x + move) for x, move in pairs])


def _distance(world: TaskWorld) -> Any:
    return ops.norm(world.memory["waypoint"] - world.q[:2])


def _arrives(world: TaskWorld) -> Any:
    return _distance(world) < ARRIVAL


def _reached(world: TaskWorld) -> Any:
    """The waypoints reached so far, including one in this step that `update` has yet to count."""
    return world.memory["reached"] + ops.where(_arrives(world), 1, 0)


def _empty_view() -> Any:
    """Level ground without rocks. Zeros would instead show a wall, and stop any policy."""
    downward = math.tan(FOV / 2) * ((2 * np.arange(ROWS) + 1) / ROWS - 1)
    fall = math.sin(PITCH) + downward * math.cos(PITCH)  # of each row's rays, for 1 m of depth
    depths = 1 / np.maximum(fall / (RIDE_HEIGHT + MAST), 1 / FAR)
    return np.tile(depths[:, None], COLUMNS)


@functools.cache
def _model(field: int, soil: str | None, *, ball_wheels: bool) -> Model:
    builder = Builder("rover")
    bumps = 0.0 if soil else 0.1
    ground = terrain.rough(bumps, width=1.0, seed=field, size=2 * BORDER + 2, cell=0.5)
    if soil:
        size = (32 * SOIL_CELL,) * 2
        builder.add_soil(size, cell=SOIL_CELL, soil=NAMED_SOILS[soil], endless=True)
    else:
        builder.add_terrain(ground, colour=(0.76, 0.6, 0.42))
    for x, y, radius in _rocks(field):
        centre = (x, y, float(ground.height(x, y)) + 0.5 * radius)
        builder.add_shape("world", "sphere", radius, position=centre, colour=(0.4, 0.37, 0.36))
    _add_rover(builder, float(ground.height(0, 0)) + RIDE_HEIGHT + 0.08, ball_wheels=ball_wheels)
    return builder.build()


@functools.cache
def _rocks(field: int) -> Any:
    """Rows of x, y and radius: as many as fall outside the clearings and leave a way between."""
    generator, rocks = np.random.default_rng(field), np.empty((0, 3))
    for _ in range(3000):
        place = generator.uniform(-OUTERMOST - 1, OUTERMOST + 1, 2)
        radius = generator.uniform(*ROCK_RADII)
        from_clearing = np.linalg.norm(place - SPACING * np.round(place / SPACING)) - radius
        gaps = np.linalg.norm(rocks[:, :2] - place, axis=1) - rocks[:, 2] - radius
        if from_clearing > CLEARING_RADIUS and (gaps > LEAST_GAP).all():
            rocks = np.vstack([rocks, [*place, radius]])
    return rocks


def _add_rover(builder: Builder, height: float, *, ball_wheels: bool) -> None:
    """A rocker on each side carries two wheels, and a rod ties it to one end of a pivoted bar.

    So when one rocker tips forward the other tips back, and the chassis takes their mean pitch.
    """
    builder.add_body("chassis", position=(0, 0, height), mass=8.0)
    builder.add_joint("chassis", "free")
    builder.add_shape("chassis", "box", (0.25, 0.16, 0.06), position=(0, 0, 0.03))
    builder.add_body("bar", "chassis", position=(-ROD, 0, CRANK), mass=0.3)
    builder.add_joint("bar", "revolute", axis=(0, 0, 1))
    _add_strut(builder, "bar", (0, -HALF_TRACK, 0), (0, HALF_TRACK, 0))

    for side, y in (("left", HALF_TRACK), ("right", -HALF_TRACK)):
        rocker = builder.add_body(f"{side}_rocker", "chassis", position=(0, y, 0), mass=1.0)
        builder.add_joint(rocker, "revolute", axis=(0, 1, 0), limits=(-0.5, 0.5), damping=0.2)
        _add_strut(builder, rocker, (0, 0, 0), (0, 0, CRANK))
        for end, x in (("front", HALF_WHEELBASE), ("rear", -HALF_WHEELBASE)):
            _add_strut(builder, rocker, (0, 0, 0), (x, 0, -AXLE_DROP))
            wheel = builder.add_body(f"{side}_{end}", rocker, position=(x, 0, -AXLE_DROP), mass=1.0)
            builder.add_joint(wheel, "continuous", axis=(0, 1, 0), armature=0.01)
            builder.add_actuator(wheel, "velocity", kd=2.0, effort=4.0)
            form = ("sphere", WHEEL_RADIUS) if ball_wheels else ("cylinder", (WHEEL_RADIUS, 0.04))
            builder.add_shape(wheel, *form, rotation=(1, 1, 0, 0), friction=0.7, colour=(0.1,) * 3)

        # Joints make a tree, so the rod hangs on the bar, and a constraint closes the loop.
        rod = builder.add_body(f"{side}_rod", "bar", position=(0, y, 0), mass=0.2)
        builder.add_joint(rod, "revolute", name=f"{side}_rod_yaw", axis=(0, 0, 1))
        builder.add_joint(rod, "revolute", name=f"{side}_rod_pitch", axis=(0, 1, 0))
        _add_strut(builder, rod, (0, 0, 0), (ROD, 0, 0))
        builder.add_connect(rod, rocker, anchor=(ROD, 0, 0))

    # A camera looks along its site's −z, with y up.
    up, down = math.cos(math.pi / 4 - PITCH / 2), math.sin(math.pi / 4 - PITCH / 2)
    builder.add_site("eye", "chassis", position=(0, 0, MAST), rotation=(up, down, -down, -up))
    builder.add_camera("depth", "eye", width=COLUMNS, height=ROWS, fov=FOV, far=FAR)
    builder.add_site("imu", "chassis")
    builder.add_sensor("velocity", "velocimeter", "imu")
    builder.add_sensor("gyro", "gyro", "imu")
    builder.add_sensor("rocker", "joint_position", "left_rocker")


def _add_strut(builder: Builder, body: str, start: Any, end: Any) -> None:
    """A strut gives its body an inertia and shows in pictures, but touches nothing."""
    span = np.subtract(end, start)
    length = float(np.linalg.norm(span))
    pose: Any = {"position": start + span / 2, "rotation": (length + span[2], -span[1], span[0], 0)}
    builder.add_shape(body, "capsule", (0.012, length / 2), group=0, mask=0, **pose)
