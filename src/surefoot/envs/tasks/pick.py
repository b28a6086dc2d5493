"""Lift a box from the ground to a target, with any arm that has a gripper."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefoot import checks, ops
from surefoot.envs.randomness import Random
from surefoot.envs.robots.arm import Arm
from surefoot.envs.robots.contact import softened
from surefoot.envs.robots.default_arm import default_arm
from surefoot.envs.robots.scenes import fixed_robot, hard_material, require_objects
from surefoot.envs.tables import training_progress
from surefoot.envs.task import Mean, Physics, Start, Task
from surefoot.envs.tasks.vectors import body_point, near, square, with_noise
from surefoot.envs.view import TaskWorld
from surefoot.files import PathLike
from surefoot.model.model import Model
from surefoot.simulation.queries.pictures import Camera

PERIOD = 0.1  # s
HALF_SIDES = (0.19, 0.32)  # the least and the greatest of a box, over the gripper's opening
SPREAD = 0.13  # of the boxes and targets along x and y, over the arm's reach
TARGET_HEIGHTS = (0.12, 0.35)  # likewise
STEP, TURN = 0.05, 0.3  # how far ahead a full action aims: over the arm's reach, and in rad
DENSITY = 400.0  # kg/m³, of a box of the middle size. All weigh as much as that one.
STIFFNESS = 5000.0  # N/m, of the soft contact
DOWN = np.array([0.0, 0.0, -1.0])


@dataclass
class ArmPick(Task):
    """An action moves the gripper along x, y and z, turns it about z, and opens it.

    q holds the robot's joints, then the box's position and rotation, and then the target.
    """

    robot: PathLike | Model | None = None  # None is an arm of six joints
    tolerance: float = 0.03  # m: an episode succeeds if the box ends this near the target
    noise: float = 1.0  # scales the noise on the box's pose, and 0 turns it off
    stiffening: bool = False  # of the soft contact, as a curriculum. The trainers set it.
    episode_steps: int = 40
    missing_meshes: str = "error"  # as for `load`
    unsupported: str = "error"

    camera: ClassVar = Camera(elevation=0.35, azimuth=-0.5, target=(0.4, 0.0, 0.25), distance=1.4)
    training: ClassVar = {
        "ppo": {
            "samples": 2_000_000,
            "worlds": 256,
            "horizon": 20,
            "discount": 0.95,
            "trace_decay": 0.9,
        },
        "shac": {"samples": 600_000, "worlds": 64, "horizon": 8, "discount": 0.95},
    }

    def __post_init__(self) -> None:
        checks.positive("tolerance", self.tolerance)
        checks.non_negative("noise", self.noise)
        checks.flag("stiffening", self.stiffening)
        if not isinstance(self.robot, Model):
            self.robot = _scene(
                self.robot, missing_meshes=self.missing_meshes, unsupported=self.unsupported
            )
        require_objects(self.robot, "pick", {"box": "free", "target": "translational"})
        self.arm = Arm(self.robot, len(self.robot.joint_names) - 2)
        self._box_shape = self.robot.shape_names.index("box")

    def physics(self) -> Physics:
        return Physics(self.arm.model, dt=0.005, substeps=20)

    def soft_physics(self) -> Physics:
        """Contact is soft, and also slippery so that the policy learns a grasp with some margin."""
        model = softened(self.arm.model, stiffness=STIFFNESS, dissipation=5.0)
        model = model.replace(shape_friction=0.45 * model.shape_friction)
        return Physics(model, dt=PERIOD / 5, substeps=5, creep_speed=0.003)

    def randomise(self, random: Random) -> dict[str, Any]:
        sizes = self.arm.model.shape_size.astype(object)
        sizes[self._box_shape] = self.arm.opening * random.uniform(*HALF_SIDES, 3)
        if not self.stiffening:
            return {"shape_size": sizes}
        # Two shapes act in series, so a contact goes from half to nine times `STIFFNESS`.
        stiffness = STIFFNESS * ops.exp(3 * training_progress())
        return {"shape_size": sizes, "shape_stiffness": stiffness}

    def reset(self, random: Random) -> Start:
        """The box starts as high as the tallest would lie, and so falls a little."""
        arm, q = self.arm, self.arm.model.default_q.astype(object)
        box, target = arm.centre + arm.reach * random.uniform(-SPREAD, SPREAD, (2, 2))
        half_turn = random.uniform(0, math.pi)
        q[arm.dofs] += random.uniform(-0.05, 0.05, len(arm.dofs))
        q[-10:-7] = *box, HALF_SIDES[1] * arm.opening
        q[-7:-3] = ops.cos(half_turn), 0.0, 0.0, ops.sin(half_turn)
        q[-3:] = *target, arm.reach * random.uniform(*TARGET_HEIGHTS)
        return Start(q)

    def act(self, world: TaskWorld, action: Any) -> Any:
        """One step of damped least squares, which also keeps the gripper pointing down."""
        arm, angles = self.arm, world.q[self.arm.dofs]
        offset = self._grip(world) - world.body_position(arm.hand)
        turn = 0.5 * np.cross(self._grip_axis(world, 2), DOWN) - TURN * action[3] * DOWN
        motion = np.r_[STEP * arm.reach * action[:3] - np.cross(turn, offset), turn]
        jacobian = ops.stop_gradient(world.measure(f"body_jacobian:{arm.hand}")[:, arm.dofs])
        homeward = 0.1 * (arm.model.default_q[arm.dofs] - angles)  # for an arm with joints to spare
        system = jacobian @ jacobian.T + 1e-3 * np.eye(6)
        ctrl = (arm.closed + (arm.opened - arm.closed) * (1 + action[4]) / 2).astype(object)
        ctrl[arm.servos] = (
            angles + homeward + jacobian.T @ ops.solve(system, motion - jacobian @ homeward)
        )
        return ctrl

    @property
    def action_size(self) -> int:
        return 5

    def reward(self, world: TaskWorld) -> dict[str, Any]:
        opening, reach = self.arm.opening, self.arm.reach
        away, miss = self._box(world) - self._grip(world), world.q[-3:] - self._box(world)
        # It is 1 with the box between the fingers, and falls to 0 outside them.
        enclosure = 1 / (1 + (square(away) / (0.25 * opening) ** 2) ** 2)
        rise = self._box(world)[2] - world.params["shape_size"][self._box_shape, 2]
        return {
            "approach": near(away, 0.6 * opening) + near(away[:2], 0.18 * opening),
            "alignment": 0.6 * self._box_turn(world)[0],
            "grasp": 0.25 * (1 - 2 * enclosure) * world.action[4] + 0.5 * enclosure,
            "lift": enclosure * ops.tanh(rise / (0.5 * opening)),
            "carry": enclosure
            * (2 * near(miss, 0.1 * reach) + 2 * near(miss, 0.5 * self.tolerance)),
            "effort": -0.15 * square(world.action[:4])
            - 0.15 * square(world.action - world.previous_action),
        }

    def metrics(self, world: TaskWorld) -> dict[str, Any]:
        """Only the last step counts, so a box that flies through the target is no success."""
        distance = ops.norm(world.q[-3:] - self._box(world))
        ends = ops.where(world.steps >= self.episode_steps, 1, 0)
        return {
            "success_rate": Mean(ops.where(distance < self.tolerance, 1, 0), ends),
            "final_distance": Mean(distance, ends),
        }

    def observe(self, world: TaskWorld) -> dict[str, Any]:
        """The joint encoders, and the box's pose as a camera would give it. Its size is unknown."""
        grip, box = self._grip(world), with_noise(world, self._box(world), 0.002 * self.noise)
        fingers = [k for k in range(len(world.q) - 10) if k not in self.arm.dofs]
        return {
            "grip": grip,
            "grip_heading": self._grip_axis(world, 1)[:2],
            "fingers": world.q[fingers],
            "grip_to_box": box - grip,
            # The same again, with more detail near zero
            "grip_to_box_near": ops.tanh((box - grip) / (0.4 * self.arm.opening)),
            "box_to_target": world.q[-3:] - box,
            "box_turn": with_noise(world, self._box_turn(world), 0.05 * self.noise),
            "last_action": world.action,
        }

    def privileged(self, world: TaskWorld) -> dict[str, Any]:
        return {
            "box_size": world.params["shape_size"][self._box_shape],
            "box_velocity": world.v[-9:-6],
        }

    def for_training(self) -> "ArmPick":
        return dataclasses.replace(self, stiffening=True)

    def describe(self) -> dict[str, str]:
        arm, (least, most) = self.arm, 200 * self.arm.opening * np.array(HALF_SIDES)
        return {
            "robot": f"{arm.model.name}, whose {arm.hand} opens by {100 * arm.opening:.1f} cm",
            "boxes": f"sides of {least:.1f} to {most:.1f} cm, near x = {arm.centre[0]:.2f} m",
            "action": f"the gripper aims {STEP * arm.reach:.3f} m and {TURN} rad × action ahead",
        }

    def constants(self) -> dict[str, Any]:
        arm = self.arm
        return {
            "joints": [arm.model.joint_names[k] for k in arm.dofs],
            "pose": arm.model.default_q[arm.dofs].tolist(),
            "hand": arm.hand,
            "grip": [*arm.grip.position.tolist(), *arm.grip.rotation.tolist()],
            "step": STEP * arm.reach,
            "turn": TURN,
            "opening": arm.opening,
            "opened": arm.opened[arm.gripper].tolist(),
            "closed": arm.closed[arm.gripper].tolist(),
        }

    def _box(self, world: TaskWorld) -> Any:
        return world.q[-10:-7]

    def _grip(self, world: TaskWorld) -> Any:
        """The world position of the point between the fingers."""
        return body_point(world, self.arm.hand, self.arm.grip.position)

    def _grip_axis(self, world: TaskWorld, axis: int) -> Any:
        return ops.rotate(world.body_rotation(self.arm.hand), self.arm.grip.matrix[:, axis])

    def _box_turn(self, world: TaskWorld) -> Any:
        """The cosine and sine of 4 × the box's yaw from the fingers: quarter turns are alike."""
        across, side = self._grip_axis(world, 1), ops.rotate(world.q[-7:-3], np.array([1.0, 0, 0]))
        cos, sin = across[:2] @ side[:2], across[0] * side[1] - across[1] * side[0]
        for _ in range(2):
            cos, sin = cos * cos - sin * sin, 2 * cos * sin
        return np.array([cos, sin])


def _scene(robot: PathLike | None, **options: Any) -> Model:
    builder = fixed_robot(robot, default_arm, **options)
    builder.add_ground()
    arm = Arm(alone := builder.build(), len(alone.joint_names))
    half = arm.opening * float(np.mean(HALF_SIDES))
    # Until an episode places them, they are out of the arm's way.
    builder.add_body("box", position=(0, -2 * arm.reach, half), mass=DENSITY * (2 * half) ** 3)
    builder.add_joint("box", "free")
    material = hard_material(alone, friction=1.0)
    builder.add_shape("box", "box", (half,) * 3, name="box", colour=(0.15, 0.3, 0.85), **material)
    # As a body that nothing moves, the target is part of the state, and so shows in videos.
    builder.add_body(
        "target", position=(0, -2 * arm.reach, arm.reach), mass=0.01, gravity_compensation=1.0
    )
    builder.add_joint("target", "translational")
    builder.add_shape("target", "sphere", 0.7 * half, colour=(0.2, 0.7, 0.3), group=0, mask=0)
    return builder.build()
