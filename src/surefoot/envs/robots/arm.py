"""Work out from an arm's model where its gripper is, how that opens, and a pose to start from."""

import dataclasses
import itertools

import numpy as np

from surefoot.checks import Floats
from surefoot.envs.robots.contact import bounding_box, lowest_points
from surefoot.envs.robots.needs import require
from surefoot.envs.robots.tree import branches, shapes_below
from surefoot.errors import ModelError
from surefoot.geometry.pose import Pose, from_matrix, normalised
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.simulation.simulator import Simulator

_MAX_GRIPPER_ACTUATORS = 4
_SETTLING_STEPS = 200  # of 5 ms, in which a gripper opens or closes


class Arm:
    """A chain of six joints or more, and then fingers. It stands on the ground z = 0.

    Attributes:
        model: With the gripper open, pointing down above `centre`.
        hand: The last body that moves all the fingers.
        grip: In the hand's frame: between the open fingers, with z from the hand to their tips and
            y along the way that they close.
        opened, closed: All the controls. Those of the arm hold the default pose.
        opening: The gap between the open fingers, in m.
        centre: The x and y of the middle of its workspace, in m.
        reach: The length of the chain, in m.
    """

    def __init__(self, model: Model, joints: int) -> None:
        """The model's first `joints` joints are the robot's, and any others are the scene's."""
        trunk, fingers = branches(model, joints)
        dofs = np.array(model.joint_v_start)[trunk].tolist()
        servos = [
            k
            for k in range(model.nu)
            if model.actuator_dof[k] in dofs and model.actuator_types[k] == "position"
        ]
        self.gripper = [k for k in range(model.nu) if model.actuator_dof[k] not in dofs]
        is_scalar = set(model.joint_types[:joints]) <= {"revolute", "prismatic"}
        is_direct = (model.actuator_gear[servos] == 1).all()
        can_grip = 1 <= len(self.gripper) <= _MAX_GRIPPER_ACTUATORS
        needs = {
            "only joints that turn or slide, and so no loose object": is_scalar,
            "a single arm, of six joints or more": len(trunk) >= 6,
            "a gripper with two fingers or more at its end": len(fingers) >= 2,
            "one servo without gears on each joint of the arm": (
                is_direct and sorted(model.actuator_dof[servos]) == dofs
            ),
            f"1 to {_MAX_GRIPPER_ACTUATORS} actuators for the gripper": can_grip,
        }
        require(needs, f"to pick things up, {model.name!r}")
        self.servos, self.dofs = servos, model.actuator_dof[servos]
        self.hand = model.body_names[hand := int(model.joint_body[trunk[-1]])]
        if model.keyframe_names:
            model = dataclasses.replace(model, default_q=model.keyframe_q[0])
        model, self.opened, self.closed, self.grip, self.opening = self._gripper(
            model, hand, trunk[-1], fingers
        )

        pivots = np.array([body_poses(model)[body].position for body in model.joint_body[trunk]])
        self.reach = float(np.linalg.norm(np.diff(pivots, axis=0), axis=1).sum())
        self.centre = pivots[0, :2] + [0.55 * self.reach, 0.0]
        self.model = self._pointing_down(model, [model.joint_names[k] for k in trunk])

    def _gripper(
        self, model: Model, hand: int, wrist: int, fingers: list[list[int]]
    ) -> tuple[Model, Floats, Floats, Pose, float]:
        """Try each end of each of the gripper's controls, and keep the widest and the narrowest.

        It returns the model with its gripper open, `opened`, `closed`, `grip` and `opening`.
        """
        ranges = []
        for k in self.gripper:
            dof, limits = model.actuator_dof[k], model.actuator_ctrl_limits[k]
            if not np.isfinite(limits).all() and dof >= 0:
                limits = np.array([model.joint_lower[dof], model.joint_upper[dof]])
            if not np.isfinite(limits).all():
                raise ModelError(f"the gripper's actuator {model.actuator_names[k]!r} needs limits")
            ranges.append(limits)
        ctrl = np.zeros((2 ** len(ranges), model.nu))
        ctrl[:, self.servos] = model.default_q[self.dofs]
        ctrl[:, self.gripper] = [*itertools.product(*ranges)]
        sim = Simulator(model.replace(gravity=0.0), dt=0.005, dtype="float64")
        ends = sim.step(sim.state(len(ctrl)), ctrl, _SETTLING_STEPS).q
        tips = [shapes for chain in fingers if (shapes := shapes_below(model, chain[-1]))]
        if len(tips) < 2:
            raise ModelError(f"two fingers of {model.name!r} need collision shapes")
        posed, moved = [], [k for chain in fingers for k in chain]
        for end in ends:
            q = model.default_q.copy()
            q[moved] = end[moved]
            posed.append(dataclasses.replace(model, default_q=q))

        frame = body_poses(model)[hand]
        places = np.array(
            [[bounding_box(each, shapes).mean(axis=0) for shapes in tips] for each in posed]
        )
        along = frame.matrix @ model.joint_axis[wrist]
        along *= np.sign((places[0].mean(axis=0) - frame.position) @ along) or 1
        # The two fingers that reach farthest do the gripping. Others may be links that drive them.
        pair = np.argsort(-places[0] @ along, kind="stable")[:2]
        spans = places[:, pair[0]] - places[:, pair[1]]
        widths = np.linalg.norm(spans, axis=1)
        wide, narrow = int(widths.argmax()), int(widths.argmin())
        across = normalised(spans[wide] - along * (spans[wide] @ along))
        first, second = tips[pair[0]], tips[pair[1]]
        near = lowest_points(posed[wide], across)[first].min()
        far = -lowest_points(posed[wide], -across)[second].min()
        if (opening := float(near - far)) < 0.005 or widths[narrow] > widths[wide] - opening / 2:
            raise ModelError(f"the controls of {model.name!r} do not open and close its gripper")
        tip = -lowest_points(posed[narrow], -along)[first + second].min()
        point = places[wide, pair].mean(axis=0)
        point += along * (tip - 0.2 * opening - point @ along)
        axes = from_matrix(np.c_[np.cross(across, along), across, along])
        return posed[wide], ctrl[wide], ctrl[narrow], frame.inverse @ Pose(point, axes), opening

    def _pointing_down(self, model: Model, joints: list[str]) -> Model:
        """The model with its gripper pointing down above `centre`, and closing along y.

        Two poses do that, half a turn apart. The one farther from the joints' limits is taken.
        """
        sim, position = Simulator(model, dtype="float64"), np.r_[self.centre, 0.2 * self.reach]
        hands = [
            Pose(position, np.array(down)) @ self.grip.inverse
            for down in ([0.0, 1, 0, 0], [0.0, 0, 1, 0])
        ]
        targets = {self.hand: np.array([np.r_[each.position, each.rotation] for each in hands])}
        found = sim.inverse_kinematics(sim.state(), targets, joints=joints)
        errors = found.outputs.position_error + found.outputs.rotation_error
        angles, dofs = found.q[:, self.dofs], self.dofs
        room = np.minimum(angles - model.joint_lower[dofs], model.joint_upper[dofs] - angles)
        travel = abs(angles - model.default_q[dofs]).max(axis=1)
        score = np.minimum(room.min(axis=1), 1) - 0.1 * travel
        if errors.min() > 1e-3:
            raise ModelError(
                f"{model.name!r} cannot point its gripper down at {position.round(2).tolist()}; "
                "its base must stand on the ground z = 0, facing along x"
            )
        best = np.where(errors[:, 0] > 1e-3, -np.inf, score).argmax()
        return dataclasses.replace(model, default_q=found.q[best])
