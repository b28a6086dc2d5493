"""`Bodies`: a node for each moving body, and the meshes that it carries."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.view.meshes import Colour, Piece, transformed


class Bodies:
    """Bodies that are fixed to one another share a node, so a frame takes fewer messages."""

    def __init__(self, api: viser.SceneApi, model: Model, path: str) -> None:
        self._api, self._path, self._rest = api, path, body_poses(model)
        self.nodes: dict[int, viser.FrameHandle] = {}
        self.roots = np.zeros(model.nbody, int)  # for each body, the one whose node carries it
        for moving in (model.joint_body, model.mocap_bodies):
            self.roots[moving] = moving
        for body in range(1, model.nbody):
            self.roots[body] = self.roots[body] or self.roots[model.body_parent[body]]

    def node(self, body: int) -> tuple[str, Pose]:
        """The name of the node that carries a body, and the body's pose in it."""
        root = int(self.roots[body])
        if root not in self.nodes:
            self.nodes[root] = self._api.add_frame(f"{self._path}/{root}", show_axes=False)
        return self.nodes[root].name, self._rest[root].inverse @ self._rest[body]

    def add(self, layer: str, pieces: Iterable[Piece], shadows: bool) -> list[tuple[int, Any]]:
        """One mesh for each node and colour, with the number of the node's body."""
        alike: dict[tuple[int, Colour, bool], list[Piece]] = defaultdict(list)
        for piece in pieces:
            if len(piece.triangles) and piece.colour[3] > 0:
                placed = piece._replace(
                    vertices=transformed(piece.vertices, self.node(piece.body)[1])
                )
                alike[int(self.roots[piece.body]), piece.colour, piece.is_smooth].append(placed)
        added: list[tuple[int, Any]] = []
        for (root, colour, is_smooth), group in alike.items():
            starts = np.cumsum([0, *(len(piece.vertices) for piece in group)])
            mesh = self._api.add_mesh_simple(
                f"{self.nodes[root].name}/{layer} {len(added)}",
                np.concatenate([piece.vertices for piece in group]),
                np.concatenate([x.triangles + at for x, at in zip(group, starts, strict=False)]),
                color=_bytes(colour),
                opacity=colour[3] if colour[3] < 1 else None,
                flat_shading=not is_smooth,
                side="double",
                cast_shadow=shadows,
            )
            added.append((root, mesh))
        return added

    def place(self, poses: Floats) -> None:
        for body, node in self.nodes.items():
            node.position, node.wxyz = poses[body, :3], poses[body, 3:]


def _bytes(colour: Colour) -> tuple[int, int, int]:
    red, green, blue = (round(255 * part) for part in colour[:3])
    return red, green, blue
