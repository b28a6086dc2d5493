"""Work out from a humanoid's model where its limbs are, how it stands, and its mirror image."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from surefoot.checks import Floats, Integers
from surefoot.envs.randomness import Random, random_factor
from surefoot.envs.robots.contact import bounding_box, lowest_points, softened
from surefoot.envs.robots.default_humanoid import default_humanoid
from surefoot.envs.robots.mirror import JointMirror
from surefoot.envs.robots.needs import checked_pose, require
from surefoot.envs.robots.tree import joint_axes, joint_pivots, joints_below_base
from surefoot.errors import ArgumentError, ModelError
from surefoot.files import PathLike
from surefoot.formats.loading import load
from surefoot.model.default_pose import STANDARD_GRAVITY, body_poses
from surefoot.model.model import Model
from surefoot.model.report import advice_to_inspect
from surefoot.physics.layout import Layout
from surefoot.simulation.simulator import Simulator

CROUCH = 0.25  # rad at the hip and the ankle, and twice that at the knee


def load_humanoid(robot: PathLike | Model | None, **options: Any) -> Model:
    """A file keeps its own servos, or else gets `_with_gains`. `options` are those of `load`."""
    if robot is None:
        return default_humanoid()
    if not isinstance(robot, Model):
        options |= {"floating": True, "ground": True, "self_collision": True}
        path, robot = robot, load(robot, **options)
        if not _has_servos(robot):
            robot = _with_gains(load(path, control="position", **options))
    needs = {
        "a floating base: load it with floating=True": robot.joint_types[:1] == ("free",),
        "a plane as its first shape: load it with ground=True": robot.shape_types[:1] == ("plane",),
        "only revolute joints besides its base": set(robot.joint_types[1:]) == {"revolute"},
        'a servo on each joint: load it with control="position"': _has_servos(robot),
    }
    require(needs, f"as a humanoid, {robot.name!r}")
    return robot


def _has_servos(model: Model) -> bool:
    is_direct = set(model.actuator_types) == {"position"} and (model.actuator_gear == 1).all()
    return bool(is_direct) and sorted(model.actuator_dof) == list(range(6, model.nv))


def _with_gains(model: Model) -> Model:
    """A servo gives way by 2.5 rad under the robot's weight, on a lever of the base's height."""
    mass, height = model.body_mass.sum(), model.default_q[2] - _soles(model).min(initial=0)
    kp = np.minimum(0.4 * mass * STANDARD_GRAVITY * height, 4 * model.actuator_effort)
    armature = model.joint_armature.copy()
    armature[6:] = np.maximum(armature[6:], 0.0004 * mass * height**2)
    kd = 0.12 * math.sqrt(abs(height) / STANDARD_GRAVITY) * kp
    return model.replace(actuator_kp=kp, actuator_kd=kd, joint_armature=armature)


def _soles(model: Model) -> Floats:
    """The height of the lowest point of each of the robot's shapes."""
    return lowest_points(model)[model.shape_body > 0]


class Leg(NamedTuple):
    foot: str
    knee: str
    joints: list[int]  # from the hip down, counted without the base
    pitch: Floats  # of every joint: −1, 2 and −1 at this hip, knee and ankle, about the base's y
    sole: Floats  # (4, 3): the corners of the sole, in the foot's frame


class Humanoid:
    """A humanoid's limbs and standing pose. Its base has x forward and z up; left comes first."""

    def __init__(self, robot: Model, pose: ArrayLike | None = None) -> None:
        keyed = robot.keyframe_q[0, 7:] if robot.keyframe_names else None
        given = keyed if pose is None else checked_pose(robot, pose, range(1, 1 + robot.nu))
        self.model = _standing(robot, robot.default_q[7:] if given is None else given)
        feet = _feet(self.model)
        if given is None:
            bend = sum(_leg(self.model, foot).pitch for foot in feet)
            self.model = _standing(robot, self.pose + CROUCH * bend)
        self.legs = [_leg(self.model, foot) for foot in feet]
        self.hands = _hands(self.model, [k for leg in self.legs for k in leg.joints])
        self.mirror = JointMirror.of(self.model)

    @property
    def pose(self) -> Floats:
        return self.model.default_q[7:]

    @property
    def height(self) -> float:
        """The base's height when the robot stands, in m."""
        return float(self.model.default_q[2])

    @property
    def leg_length(self) -> float:
        """The height of the hips, in m."""
        hip = self.model.joint_body[1 + self.legs[0].joints[0]]
        return float(body_poses(self.model)[hip].position[2])

    @property
    def weight(self) -> float:
        return STANDARD_GRAVITY * float(self.model.body_mass.sum())

    @property
    def limbs(self) -> list[str]:
        """The bodies of the hands, the knees and the feet."""
        return [*self.hands, *(leg.knee for leg in self.legs), *(leg.foot for leg in self.legs)]

    @property
    def footprint(self) -> Floats:
        """(8, 3): the corners of both soles when it stands at the origin."""
        poses, index = body_poses(self.model), self.model.body_names.index
        return np.array([poses[index(leg.foot)].apply(x) for leg in self.legs for x in leg.sole])

    @property
    def stance_width(self) -> float:
        """From the middle of one sole to the other's, in m."""
        return float(self.footprint[:4, 1].mean() - self.footprint[4:, 1].mean())

    @property
    def shoulder_pitch(self) -> Floats:
        """(2, joints): ±1 for each arm's first joint about the base's y, where + swings back."""
        model, rows = self.model, np.zeros((2, self.model.nu))
        about_y = joint_axes(model)[1:, 1]
        arms = [joints_below_base(model, model.body_names.index(hand)) for hand in self.hands]
        for row, arm, other in zip(rows, arms, arms[::-1], strict=False):
            for k in (k for k in arm if k not in other):
                if abs(about_y[k]) > 0.7:
                    row[k] = np.sign(about_y[k])
                    break
        return rows

    def limb_positions(self, q: Floats) -> tuple[Floats, Floats]:
        """For rows of q: the limbs' positions, (rows, limbs, 3), and the soles' least height."""
        sim, index = Simulator(self.model, dtype="float64"), self.model.body_names.index
        now = sim.measure(sim.state(q=q), outputs=["body_position", "body_rotation"])
        corners = []
        for leg in self.legs:
            foot = index(leg.foot)
            rotation = Rotation.from_quat(np.roll(now.body_rotation[:, foot], -1, axis=1))
            corners += [now.body_position[:, foot] + rotation.apply(x) for x in leg.sole]
        return now.body_position[:, [*map(index, self.limbs)]], np.min(corners, axis=0)[:, 2]

    def controls(self, targets: Any) -> Any:
        """Reorder the joints' targets into the order of the actuators."""
        return targets[self.model.actuator_dof - 6]

    def on_soft_ground(self, depth: float, dissipation: float) -> Model:
        """The model with soft contact: its weight would press one point `depth` m deep."""
        return softened(self.model, self.weight / depth, dissipation)

    def randomised(self, random: Random, scale: float) -> dict[str, Any]:
        """One episode's friction, payload and gains. `scale` multiplies the changes."""
        model, trunk = self.model, int(self.model.body_mass.argmax())
        factor = functools.partial(random_factor, random, scale)
        mass, com = model.body_mass.astype(object), model.body_com.astype(object)
        mass[trunk] *= factor(0.2)
        com[trunk] += scale * self.leg_length * random.uniform(-0.02, 0.02, 3)
        grip = factor(0.3) / math.exp(0.2 * scale)
        return {
            "body_mass": mass,
            "body_com": com,
            "shape_friction": model.shape_friction * grip,
            **({"pair_friction": model.pair_friction * grip} if len(model.pair_friction) else {}),
            "actuator_kp": model.actuator_kp * factor(0.1),
            "actuator_kd": model.actuator_kd * factor(0.2),
        }

    def describe(self) -> dict[str, str]:
        model, notes = self.model, advice_to_inspect(self.model.report)
        return {
            "robot": f"{model.name}, {model.body_mass.sum():.3g} kg, {model.nu} joints{notes}",
            "limbs": ", ".join(self.limbs),
        }

    def constants(self) -> dict[str, Any]:
        """All in the order of the joints."""
        model, order = self.model, np.argsort(self.model.actuator_dof)
        gains = {"kp": model.actuator_kp[order].tolist(), "kd": model.actuator_kd[order].tolist()}
        gains["armature"] = model.joint_armature[6:].tolist()
        standing = {"pose": self.pose.tolist(), "height": self.height}
        return {"joints": list(model.joint_names[1:]), **standing, **gains}


def _standing(robot: Model, angles: Floats) -> Model:
    """The robot in this pose: level, at the origin, and with its lowest point on the ground."""
    angles = np.clip(angles, robot.joint_lower[6:], robot.joint_upper[6:])
    level = dataclasses.replace(robot, default_q=np.r_[0, 0, 0, 1, 0, 0, 0, angles])
    if not (soles := _soles(level)).size:
        raise ModelError(f"{robot.name!r} has no collision shape to stand on")
    return dataclasses.replace(level, default_q=np.r_[0, 0, -soles.min(), 1, 0, 0, 0, angles])


def _feet(model: Model) -> list[int]:
    """On each side, the moving body that has the lowest shape."""
    poses, heights, feet = body_poses(model), lowest_points(model), []
    sides = np.array([poses[body].position[1] for body in model.shape_body])
    for sign in (1, -1):
        own = np.flatnonzero((sign * sides > 1e-6) & (model.shape_body > 0))
        lowest = own[heights[own].argmin()] if own.size else None
        joints = [] if lowest is None else joints_below_base(model, int(model.shape_body[lowest]))
        if len(joints) < 3 or heights[lowest] > 0.05 * model.default_q[2] + 0.01:
            raise ArgumentError(
                f"{model.name!r} does not stand on two legs of three joints or more. Its base must "
                "have x forward and z up, and its feet collision shapes; pose= gives another pose"
            )
        feet.append(int(model.joint_body[1 + joints[-1]]))
    return feet


def _leg(model: Model, foot: int) -> Leg:
    """The knee is the pitch joint that is nearest to halfway between the hip and the ankle."""
    poses = body_poses(model)
    shared = {k for other in _feet(model) if other != foot for k in joints_below_base(model, other)}
    joints = [k for k in joints_below_base(model, foot) if k not in shared]
    about_y, heights = joint_axes(model)[1:][joints, 1], joint_pivots(model)[1:][joints, 2]
    pitching, pitch = np.flatnonzero(abs(about_y) > 0.7), np.zeros(model.nv - 6)
    if len(pitching) < 3:
        raise ModelError(
            f"the leg of {model.body_names[foot]!r} needs a hip, a knee and an ankle that turn "
            "about the base's y"
        )
    hip, *middle, ankle = pitching
    knee = min(middle, key=lambda k: abs(heights[k] - (heights[hip] + heights[ankle]) / 2))
    for k, share in ((hip, -1), (knee, 2), (ankle, -1)):
        pitch[joints[k]] = share * np.sign(about_y[k])

    rigid: Integers = Layout(model).body_rigid
    own = rigid[model.shape_body] == rigid[foot]
    (back, right, bottom), (front, left, _) = bounding_box(model, np.flatnonzero(own))
    corners = [(x, y, bottom) for x in (back, front) for y in (right, left)]
    sole = np.array([poses[foot].inverse.apply(np.array(corner)) for corner in corners])
    names = model.body_names
    return Leg(names[foot], names[model.joint_body[1 + joints[knee]]], joints, pitch, sole)


def _hands(model: Model, of_legs: list[int]) -> list[str]:
    """On each side, the end of the longest other chain of joints, short of any fingers."""
    poses, hands = body_poses(model), []
    chains = [joints_below_base(model, int(body)) for body in model.joint_body[1:]]
    sides = [poses[body].position[1] for body in model.joint_body[1:]]
    least = 0.05 * model.default_q[2]  # from the plane y = 0
    for sign in (1, -1):
        own = [x for x in chains if x[-1] not in of_legs and sign * sides[x[-1]] > least]
        if own:
            ends = [x for x in own if not any(y[: len(x)] == x and y != x for y in own)]
            common = set.intersection(*map(set, ends))
            last = max(common or ends[0], key=lambda k: len(chains[k]))
            hands.append(model.body_names[model.joint_body[1 + last]])
    return hands
