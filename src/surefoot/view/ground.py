"""`Ground`: the planes, each a grid or its texture, and the height fields."""

from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose
from surefoot.model.model import Model
from surefoot.model.types import SURFACES
from surefoot.model.visuals import GROUND, Visual
from surefoot.view import meshes, terrain
from surefoot.view.bodies import Bodies, as_glb
from surefoot.view.texture_images import paint_of
from surefoot.view.texture_mapping import plane_tile, textured_plane

PLANE_WIDTH = 400.0  # m
_STRIDE = 100.0  # m by which a plane's picture moves to stay under the robot
_LINE_COLOUR = (90, 95, 90)
_SHADOW_OPACITY = 0.25


class Ground:
    def __init__(self, api: viser.SceneApi, model: Model, bodies: Bodies) -> None:
        self._api, self._model = api, model
        self.planes: list[tuple[Any, Pose, Floats]] = []  # the static ones, with their strides
        bodies.add("ground", meshes.terrain_pieces(model), shadows=False)
        for shape in (k for k, kind in enumerate(model.shape_types) if kind in SURFACES):
            if model.nsoil and not model.shape_visible[shape]:
                continue
            node, body = bodies.node(model.shape_body[shape])
            if model.shape_types[shape] == "heightfield":
                lines = meshes.transformed(
                    terrain.grid_lines(model, shape), body @ self._pose(shape)
                )
                api.add_line_segments(
                    f"{node}/lines {shape}",
                    lines,
                    _LINE_COLOUR,
                    thickness=1.0,
                    thickness_units="screen",
                )
                continue
            plane = self._add_plane(f"{node}/plane {shape}", shape, body)
            if not bodies.roots[model.shape_body[shape]]:
                self.planes.append(plane)

    def centre_on(self, place: Floats) -> None:
        """A plane has no edge. Its picture moves by whole cells or tiles, which cannot be seen."""
        for handle, pose, stride in self.planes:
            shift = stride * np.rint(pose.inverse.apply(place)[:2] / stride)
            handle.position = pose.apply(np.r_[shift, 0])

    def _pose(self, shape: int) -> Pose:
        return Pose(self._model.shape_offset[shape], self._model.shape_orientation[shape])

    def _add_plane(self, name: str, shape: int, body: Pose) -> tuple[Any, Pose, Floats]:
        """Its handle, pose and strides along x and y. `body` is its body's pose in the node."""
        handle: viser.GlbHandle | viser.GridHandle
        visual = self._visual_of(shape)
        if visual and (paint := paint_of(visual.assets)) and not paint.spec.is_cube:
            size, pose = np.array(visual.size), body @ meshes.pose_of(visual)
            piece = meshes.visual_piece(0, visual, textured_plane(size, paint, PLANE_WIDTH / 2))
            glb, tile = as_glb(piece, is_double_sided=False), plane_tile(size, paint)
            handle = self._api.add_glb(name, glb, cast_shadow=False, receive_shadow=_SHADOW_OPACITY)
            stride = tile * np.ceil(_STRIDE / tile)
        else:
            pose, stride = body @ self._pose(shape), np.full(2, _STRIDE)
            handle = self._api.add_grid(
                name,
                PLANE_WIDTH,
                PLANE_WIDTH,
                cell_size=0.25,
                fade_distance=25.0,
                shadow_opacity=_SHADOW_OPACITY,
            )
        handle.position, handle.wxyz = pose.position, pose.rotation
        return handle, pose, stride

    def _visual_of(self, shape: int) -> Visual | None:
        """The texture that lies in a plane. One whose plane was removed or moved lies in none."""
        body = self._model.body_names[self._model.shape_body[shape]]
        for visual in (x for x in self._model.visuals if x.type == GROUND and x.body == body):
            seen = self._pose(shape).inverse @ meshes.pose_of(visual)
            if np.allclose([seen.position[2], seen.matrix[2, 2]], [0, 1], atol=1e-6):
                return visual
        return None
