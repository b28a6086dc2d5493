"""`Scene`: a model in viser's scene tree. Its nodes have numbers, never names from a file."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import viser

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.chosen import as_chosen
from surefoot.model.default_pose import body_poses, body_trees, weights_and_reaches
from surefoot.model.model import Model
from surefoot.model.types import LOOSE_JOINTS, SURFACES
from surefoot.view import deformables, meshes, terrain
from surefoot.view.frames import Frame
from surefoot.view.meshes import Colour, Piece
from surefoot.view.mounted import Cameras, Lights

SHAPES = {"visual": meshes.visual_pieces, "collision": meshes.collision_pieces}

_FORCE_COLOUR, _POINT_COLOUR, _LINE_COLOUR = (230, 30, 40), (255, 215, 0), (90, 95, 90)
_LONGEST_ARROW = 3.0  # in multiples of the robot's weight
_CAMERA_DIRECTION = np.array([0.55, -0.75, 0.37])  # from the robot to the camera
_FIELD_OF_VIEW = 0.8  # rad
_PLANE_WIDTH, _GRID_STRIDE = 400.0, 100.0  # m


class Scene:
    def __init__(self, server: viser.ViserServer, model: Model, first: Frame, shapes: str) -> None:
        model = as_chosen(model)
        self._api, self._model, self._rest = server.scene, model, body_poses(model)
        self.shapes, self.shows_contacts = shapes, True
        # Bodies that are fixed to one another share a node, so a frame takes fewer messages.
        self._weld_root = np.zeros(model.nbody, int)
        for moving in (model.joint_body, model.mocap_bodies):
            self._weld_root[moving] = moving
        for body in range(1, model.nbody):
            if not self._weld_root[body]:
                self._weld_root[body] = self._weld_root[model.body_parent[body]]
        self._mobile = _mobile_bodies(model)
        self.follows = len(self._mobile) == 1

        self._root = self._api.add_frame("/world", show_axes=False)
        self._layers: dict[str, viser.FrameHandle] = {}
        self._nodes: dict[str, dict[int, viser.FrameHandle]] = defaultdict(dict)
        self._grids: list[tuple[viser.GridHandle, Pose]] = []  # of the static planes
        self._add_layer("ground", meshes.terrain_pieces(model))
        self._add_grids()
        pieces = SHAPES[shapes](model)
        self._add_layer(shapes, pieces)

        self._deforming: list[deformables.Meshes | deformables.Soil] = [
            deformables.Meshes(self._api, model, first)
        ]
        if model.nsoil:
            self._deforming.append(deformables.Soil(self._api, model))

        centre, self._radius = self._bounds(pieces, first)
        self._home = self._focus(first) if len(self._mobile) else centre
        camera = server.initial_camera
        camera.look_at, camera.position = centre, centre + 3.6 * self._radius * _CAMERA_DIRECTION
        camera.fov, camera.near = _FIELD_OF_VIEW, self._radius / 50
        camera.far = max(_PLANE_WIDTH, 100 * self._radius)
        self._add_contacts()
        self._lights, self.cameras = (
            Lights(self._api, model),
            Cameras(server, model, 3.6 * self._radius),
        )

    def draw(self, frame: Frame) -> None:
        if self.shapes not in self._layers:
            self._add_layer(self.shapes, SHAPES[self.shapes](self._model))
        for name, layer in self._layers.items():
            layer.visible = name in ("ground", self.shapes)
            if layer.visible:
                for body, node in self._nodes[name].items():
                    node.position, node.wxyz = frame.poses[body, :3], frame.poses[body, 3:]
        for each in self._deforming:
            each.draw(frame)
        if self.follows and len(self._mobile):
            # Move the world and not the camera, so that the user can orbit, in a saved page too.
            travel = self._focus(frame) - self._home
            travel[2] -= np.clip(travel[2], -self._radius, self._radius)  # ignore bobbing
            self._root.position = -travel
            self._move_grids(self._focus(frame))
        self._draw_contacts(frame)
        if self._model.nlight or self._model.ncamera:
            poses = [Pose(row[:3], row[3:]) for row in frame.poses]
            self._lights.draw(poses)
            self.cameras.draw(poses, self._root.position)

    def _focus(self, frame: Frame) -> Floats:
        return np.asarray(frame.poses[self._mobile, :3].mean(axis=0))

    def _move_grids(self, place: Floats) -> None:
        """A plane has no edge. Its grid moves by whole cells, which cannot be seen."""
        for grid, pose in self._grids:
            shift = _GRID_STRIDE * np.rint(pose.inverse.apply(place) / _GRID_STRIDE)
            grid.position = pose.apply(shift * [1, 1, 0])

    def _node(self, layer: str, body: int) -> tuple[str, Pose]:
        """The node that carries a body, and the body's pose in it."""
        root = int(self._weld_root[body])
        if root not in (nodes := self._nodes[layer]):
            nodes[root] = self._api.add_frame(f"/world/{layer}/{root}", show_axes=False)
        return nodes[root].name, self._rest[root].inverse @ self._rest[body]

    def _add_layer(self, layer: str, pieces: Iterable[Piece]) -> None:
        self._layers[layer] = self._api.add_frame(f"/world/{layer}", show_axes=False)
        alike: dict[tuple[str, Colour, bool], list[Piece]] = defaultdict(list)
        for piece in pieces:
            if len(piece.triangles) and piece.colour[3] > 0:
                node, pose = self._node(layer, piece.body)
                placed = piece._replace(vertices=meshes.transformed(piece.vertices, pose))
                alike[node, piece.colour, piece.is_smooth].append(placed)
        for number, ((node, colour, is_smooth), group) in enumerate(alike.items()):
            starts = np.cumsum([0, *(len(piece.vertices) for piece in group)])
            self._api.add_mesh_simple(
                f"{node}/{number}",
                np.concatenate([piece.vertices for piece in group]),
                np.concatenate([x.triangles + at for x, at in zip(group, starts, strict=False)]),
                color=_bytes(colour),
                opacity=colour[3] if colour[3] < 1 else None,
                flat_shading=not is_smooth,
                side="double",
                cast_shadow=layer != "ground",
            )

    def _add_grids(self) -> None:
        model = self._model
        for shape in (k for k, kind in enumerate(model.shape_types) if kind in SURFACES):
            if model.nsoil and not model.shape_visible[shape]:
                continue
            node, body = self._node("ground", model.shape_body[shape])
            pose = body @ Pose(model.shape_offset[shape], model.shape_orientation[shape])
            if model.shape_types[shape] == "heightfield":
                self._api.add_line_segments(
                    f"{node}/lines {shape}",
                    meshes.transformed(terrain.grid_lines(model, shape), pose),
                    _LINE_COLOUR,
                    thickness=1.0,
                    thickness_units="screen",
                )
                continue
            grid = self._api.add_grid(
                f"{node}/lines {shape}",
                _PLANE_WIDTH,
                _PLANE_WIDTH,
                cell_size=0.25,
                fade_distance=25.0,
                shadow_opacity=0.25,
                position=pose.position,
                wxyz=pose.rotation,
            )
            if not self._weld_root[model.shape_body[shape]]:
                self._grids.append((grid, pose))

    def _bounds(self, pieces: list[Piece], frame: Frame) -> tuple[Floats, float]:
        """The centre and radius of what moves, or of everything if nothing does."""
        trees = body_trees(self._model)
        shown = [piece for piece in pieces if trees[piece.body]] or pieces
        poses = [Pose(row[:3], row[3:]) for row in frame.poses]
        points = [meshes.transformed(piece.vertices, poses[piece.body]) for piece in shown]
        if self._model.nvertex:
            points.append(deformables.vertex_positions(self._model, frame))
        cloud = np.concatenate(points or [frame.poses[:, :3]])
        low, high = cloud.min(axis=0), cloud.max(axis=0)
        return (low + high) / 2, float(np.linalg.norm(high - low) / 2) or 1.0

    def _add_contacts(self) -> None:
        """Add the markers. A force equal to a robot's weight is drawn as long as it is wide."""
        trees = body_trees(self._model)
        self._weights, reaches = weights_and_reaches(self._model)
        self._is_moving = trees > 0
        own = self._model.triangle_vertices, self._model.tetrahedron_vertices
        self._is_moving[self._model.vertex_body[np.union1d(*own)]] = False  # too many for arrows
        self._arrow_length = size = min(2 * reaches[trees > 0].max(initial=1e-3), 2 * self._radius)
        self._arrows = self._api.add_arrows(
            "/world/forces",
            np.zeros((1, 2, 3), np.float32),
            _FORCE_COLOUR,
            shaft_radius=size / 150,
            head_radius=size / 55,
            head_length=size / 25,
            visible=False,
        )
        self._points = self._api.add_point_cloud(
            "/world/contacts",
            np.zeros((1, 3), np.float32),
            _POINT_COLOUR,
            point_size=size / 60,
            point_shape="circle",
            precision="float32",
            visible=False,
        )

    def _draw_contacts(self, frame: Frame) -> None:
        moving = self._is_moving[frame.contact_bodies]
        self._arrows.visible = self.shows_contacts and bool(moving.any())
        if self._arrows.visible:
            loads = (frame.forces / self._weights[frame.contact_bodies, None])[moving]
            loads /= np.maximum(np.linalg.norm(loads, axis=1, keepdims=True) / _LONGEST_ARROW, 1)
            tails = frame.force_points[moving]
            arrows = np.stack([tails, tails + self._arrow_length * loads], axis=1)
            self._arrows.points = arrows.astype(np.float32)
        self._points.visible = self.shows_contacts and len(frame.contact_points) > 0
        if self._points.visible:
            self._points.points = frame.contact_points.astype(np.float32)


def _mobile_bodies(model: Model) -> Integers:
    """The bodies to follow: free ones, and roots that slide over the ground without limits."""
    kinds, first = np.array(model.joint_types, str), model.joint_v_start
    is_root = body_trees(model)[model.joint_body] == model.joint_body
    is_endless = np.isinf(model.joint_lower[first]) & np.isinf(model.joint_upper[first])
    has_ground = any(kind in SURFACES for kind in model.shape_types)
    slides = (kinds == "prismatic") & is_root & is_endless & has_ground
    return np.unique(model.joint_body[np.isin(kinds, LOOSE_JOINTS) | slides])


def _bytes(colour: Colour) -> tuple[int, int, int]:
    red, green, blue = (round(255 * part) for part in colour[:3])
    return red, green, blue
