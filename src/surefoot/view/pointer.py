"""`Pointer`: clicks and drags on the bodies, and the handles of the mocap bodies."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats, Integers
from surefoot.model.default_pose import body_trees
from surefoot.view.deformables import vertex_positions
from surefoot.view.meshes import transformed
from surefoot.view.player import Player
from surefoot.view.requests import Requests
from surefoot.view.scene import Scene
from surefoot.view.source import LiveSource

_BOX_COLOUR = (255, 140, 0)
_HANDLE_SIZE = 100  # pixels
_CORNERS = np.array([*itertools.product((False, True), repeat=3)])
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])


class Pointer:
    def __init__(
        self, server: viser.ViserServer, player: Player, scene: Scene, requests: Requests
    ) -> None:
        self._server, self._player, self._scene, self._requests = server, player, scene, requests
        self._model = model = player.source.model
        self._live = player.source if isinstance(player.source, LiveSource) else None
        self._moves = body_trees(model) > 0
        self.selected: int | None = None
        self._box: viser.LineSegmentsHandle | None = None
        self._dragger: int | None = None  # the page that holds a body
        scene.on_solid_mesh = self._bind_body
        for used, mesh in scene.deformables.meshes:
            self._bind_drags(mesh, partial(self._nearest_vertex, used))
        count = len(self._live.mocap) if self._live else 0
        self._handles = [self._add_handle(number) for number in range(count)]

    def refresh(self) -> None:
        if self._live is None:
            return
        if self._dragger not in self._server.get_clients():  # a closed page cannot let go
            self._player.release()
        self._scene.is_held = self._live.drag is not None

    def place_handles(self) -> None:
        for handle, pose in zip(self._handles, self._live.mocap if self._live else (), strict=True):
            handle.position, handle.wxyz = pose[:3], pose[3:]

    def _bind_body(self, body: int, mesh: Any) -> None:
        if body and body not in self._model.mocap_bodies:  # whose mesh would shield its handle
            mesh.on_click(self._requests.of_event(lambda _: self._toggle(body)))
        if self._moves[body]:
            self._bind_drags(mesh, lambda _: body)

    def _bind_drags(self, mesh: Any, body_at: Callable[[Floats], int]) -> None:
        for modifier in (None, "cmd/ctrl") if self._live else ():
            mesh.on_drag("left", modifier=modifier)(
                self._requests.of_event(partial(self._drag, body_at))
            )

    def _drag(self, body_at: Callable[[Floats], int], event: Any) -> None:
        shift = self._scene.root.position  # the world is drawn moved by this
        if event.phase == "start":
            point = np.array(event.start_position) - shift
            if not self._moves[body := body_at(point)]:
                return
            self._select(body)
            self._dragger = event.client_id
            eye = event.client.camera.position - shift if event.modifier else None
            self._player.grab(body, point, eye)
        if event.client_id == self._dragger:
            self._player.pull(np.array(event.end_position) - shift)
            if event.phase == "end":
                self._player.release()

    def _nearest_vertex(self, used: Integers, point: Floats) -> int:
        offsets = vertex_positions(self._model, self._player.frame)[used] - point
        return int(self._model.vertex_body[used[np.linalg.norm(offsets, axis=1).argmin()]])

    def _toggle(self, body: int) -> None:
        self._select(None if body == self.selected else body)

    def _select(self, body: int | None) -> None:
        """Draw a box round the body, and all that is fixed to it."""
        if self._box:
            self._box.remove()
        self.selected, self._box, bodies = body, None, self._scene.bodies
        own = [piece for piece in self._scene.shown_pieces() if bodies.roots[piece.body] == body]
        if body and own:
            cloud = np.concatenate([transformed(x.vertices, bodies.node(x.body)[1]) for x in own])
            self._box = self._server.scene.add_line_segments(
                f"{bodies.node(body)[0]}/selection",
                np.where(_CORNERS, cloud.max(axis=0), cloud.min(axis=0))[_EDGES],
                _BOX_COLOUR,
                thickness=1.5,
                thickness_units="screen",
            )

    def _add_handle(self, number: int) -> viser.TransformControlsHandle:
        handle = self._server.scene.add_transform_controls(
            f"/world/handles/{number}", _HANDLE_SIZE, fixed=True, depth_test=False
        )

        def move(_: object) -> None:
            self._player.move_mocap(number, np.r_[handle.position, handle.wxyz])

        handle.on_update(self._requests.of_event(move))
        return handle
