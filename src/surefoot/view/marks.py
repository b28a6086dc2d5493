"""The overlays that change from frame to frame. `size` is that of the whole scene, in m."""

from collections.abc import Callable
from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_trees, frames, weights_and_reaches
from surefoot.model.model import Model
from surefoot.model.types import LOOSE_JOINTS
from surefoot.view import tendon_paths
from surefoot.view.bodies import Bodies
from surefoot.view.frames import Frame
from surefoot.view.meshes import Piece, transformed

_FORCE_COLOUR, _POINT_COLOUR = (230, 30, 40), (255, 215, 0)
_JOINT_COLOUR, _TENDON_COLOUR = (0, 150, 220), (150, 30, 200)
_AIM_COLOUR = (0.0, 0.75, 0.85, 0.35)
_LONGEST_ARROW = 3.0  # in multiples of the robot's weight


class Contacts:
    """A force equal to a robot's weight is drawn as long as the robot is wide.

    A page moves a node at once, but changes its points a frame later. So that the marks do not
    trail a body, its own node carries them.
    """

    def __init__(self, api: viser.SceneApi, model: Model, bodies: Bodies, size: float) -> None:
        self._api, self._bodies = api, bodies
        self._weights, reaches = weights_and_reaches(model)
        self._has_arrows = body_trees(model) > 0
        self._length = min(2 * reaches[self._has_arrows].max(initial=1e-3), 2 * size)
        own = model.triangle_vertices, model.tetrahedron_vertices
        self._has_arrows[model.vertex_body[np.union1d(*own)]] = False  # there would be too many
        self._carriers = bodies.roots * self._has_arrows
        self._marks: dict[int, tuple[viser.PointCloudHandle, viser.ArrowsHandle]] = {}

    def draw(self, frame: Frame, is_shown: bool) -> None:
        bodies, points, forces = frame.touches
        loads = forces / self._weights[bodies, None] * self._has_arrows[bodies, None]
        loads /= np.maximum(np.linalg.norm(loads, axis=1, keepdims=True) / _LONGEST_ARROW, 1)
        arrows = np.stack([points, points + self._length * loads], axis=1)
        carriers = self._carriers[bodies]
        touching = set(carriers.tolist()) if is_shown else set()
        for body in touching - self._marks.keys():
            self._marks[body] = self._add(body)
        for body, (dots, shafts) in self._marks.items():
            dots.visible = body in touching
            shafts.visible = dots.visible and bool(loads[carriers == body].any())
            if dots.visible:
                own = transformed(arrows[carriers == body], frame.pose(body).inverse)
                dots.points = own[:, 0].astype(np.float32)
                if shafts.visible:
                    shafts.points = own[loads[carriers == body].any(axis=1)].astype(np.float32)

    def _add(self, body: int) -> tuple[viser.PointCloudHandle, viser.ArrowsHandle]:
        node = self._bodies.node(body)[0]
        dots = self._api.add_point_cloud(
            f"{node}/contacts",
            np.zeros((1, 3), np.float32),
            _POINT_COLOUR,
            point_size=self._length / 60,
            point_shape="circle",
            precision="float32",
        )
        return dots, _arrows(self._api, f"{node}/forces", np.zeros(3), _FORCE_COLOUR, self._length)


class JointAxes:
    """An arrow for each hinge and slide, and a ball for each ball joint."""

    def __init__(self, api: viser.SceneApi, model: Model, size: float) -> None:
        self._model, self._marks = model, dict[int, Any]()
        for k, kind in enumerate(model.joint_types):
            name = f"/world/joints/{k}"
            if kind == "ball":
                self._marks[k] = api.add_icosphere(name, size / 25, color=_JOINT_COLOUR)
            elif kind not in LOOSE_JOINTS:
                tip = size / 4 * model.joint_axis[k]
                self._marks[k] = _arrows(api, name, tip, _JOINT_COLOUR, 1.5 * size)

    def draw(self, frame: Frame, is_shown: bool) -> None:
        for mark in self._marks.values():
            mark.visible = is_shown
        if is_shown:
            # `frames` ignores the mocap poses, so place each joint relative to its own body.
            poses, joint_frames = frames(self._model, frame.q.astype(float))
            for joint, mark in self._marks.items():
                body = self._model.joint_body[joint]
                pose = frame.pose(body) @ poses[body].inverse @ joint_frames[joint]
                mark.position, mark.wxyz = pose.position, pose.rotation


class Tendons:
    def __init__(self, api: viser.SceneApi, model: Model, size: float) -> None:
        self._model = model
        self._lines = api.add_line_segments(
            "/world/tendons",
            np.zeros((1, 2, 3)),
            _TENDON_COLOUR,
            thickness=2.5,
            thickness_units="screen",
        )

    def draw(self, frame: Frame, is_shown: bool) -> None:
        self._lines.visible = is_shown and bool(self._model.nspan or self._model.nspring)
        if self._lines.visible:
            found = tendon_paths.segments(self._model, frame.all_poses(), frame.q.astype(float))
            self._lines.points = found.astype(np.float32)


class Aims:
    """What a task aims at: a ball or axes at a goal, and ghosts of the bodies in a reference."""

    def __init__(
        self, api: viser.SceneApi, model: Model, pieces: Callable[[], list[Piece]]
    ) -> None:
        self._pieces, self._ghosts = pieces, Bodies(api, model, "/world/ghosts")
        self._ball = api.add_icosphere(
            "/world/aim", 1.0, color=_AIM_COLOUR[:3], opacity=_AIM_COLOUR[3], cast_shadow=False
        )
        self._axes = api.add_frame("/world/aim axes", axes_length=1.0, axes_radius=0.04)

    def draw(self, frame: Frame, is_shown: bool) -> None:
        aim, ghosts = frame.aim if is_shown else None, self._ghosts
        self._ball.visible = bool(aim and aim.position is not None and aim.rotation is None)
        self._axes.visible = bool(aim and aim.position is not None and aim.rotation is not None)
        if aim and aim.position is not None:
            mark = self._ball if aim.rotation is None else self._axes
            mark.position, mark.scale = aim.position, aim.radius
            mark.wxyz = Pose().rotation if aim.rotation is None else aim.rotation
        poses = frame.aim_poses if aim and frame.aim_poses is not None else frame.poses
        is_apart = np.abs(poses - frame.poses).max(axis=1) > 1e-5
        if is_apart.any() and not ghosts.nodes:
            moving = (x for x in self._pieces() if ghosts.roots[x.body])
            ghosts.add("ghost", (piece.tinted(_AIM_COLOUR) for piece in moving), shadows=False)
        for body, node in ghosts.nodes.items():
            node.visible = bool(is_apart[body])
        ghosts.place(poses)


def _arrows(
    api: viser.SceneApi, name: str, tip: Floats, colour: tuple[int, int, int], size: float
) -> viser.ArrowsHandle:
    return api.add_arrows(
        name,
        np.array([[0 * tip, tip]], np.float32),
        colour,
        shaft_radius=size / 150,
        head_radius=size / 55,
        head_length=size / 25,
    )


MOVING_OVERLAYS: dict[str, type[JointAxes | Tendons]] = {
    "Joint axes": JointAxes,
    "Tendons": Tendons,
}
