"""`Scene`: a model in viser's scene tree. Nodes are numbered, since a name may hold a `/`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats, Integers
from surefoot.model.analysis.chosen import as_chosen
from surefoot.model.default_pose import body_trees
from surefoot.model.model import Model
from surefoot.model.types import LOOSE_JOINTS, SURFACES
from surefoot.view import deformables, marks, meshes
from surefoot.view.bodies import Bodies
from surefoot.view.frames import Frame
from surefoot.view.ground import PLANE_WIDTH, Ground
from surefoot.view.marks import MOVING_OVERLAYS
from surefoot.view.meshes import Piece
from surefoot.view.mounted import FREE, Cameras, Lights
from surefoot.view.overlays import COLLISION_COLOUR, FIXED_OVERLAYS

CONTACTS, AIM, TRANSPARENT = "Contacts", "Task's aim", "Transparent"
OVERLAYS = CONTACTS, AIM, TRANSPARENT, *FIXED_OVERLAYS, *MOVING_OVERLAYS

_OPACITY = 0.3  # of what is transparent
_CATCHING_UP = 0.15  # of the way back to a robot after a drag, in each drawing
_CAMERA_DIRECTION = np.array([0.55, -0.75, 0.37])  # from the robot to the camera
_CAMERA_DISTANCE = 3.6  # in radii of the scene
_FIELD_OF_VIEW = 0.8  # rad


@dataclass
class Display:
    """What the user has chosen to see, which outlasts a reload."""

    shapes: str
    overlays: set[str] = field(default_factory=lambda: {CONTACTS, AIM, "Tendons"})
    follows: bool | None = None  # None leaves it to the model
    camera: str = FREE


class Scene:
    def __init__(
        self, server: viser.ViserServer, model: Model, first: Frame, display: Display
    ) -> None:
        self._api, self._model, self.display = server.scene, as_chosen(model), display
        api, model = self._api, self._model
        self._mobile = _mobile_bodies(model)
        if display.follows is None:
            display.follows = len(self._mobile) == 1
        self.is_held = False  # by a drag. Following then rests, or it would move the drag's target.
        self._lag: Floats = np.zeros(3)  # of the view behind the robot, since a drag
        # Called with each new mesh of the bodies' shapes, which the pointer may grab.
        self.on_solid_mesh: Callable[[int, Any], None] = lambda body, mesh: None

        self.root = api.add_frame("/world", show_axes=False)
        self.bodies = Bodies(api, model, "/world/bodies")
        # The meshes of each kind of shapes or overlay, by its name and whether it is transparent.
        self._layers: dict[tuple[str, bool], list[tuple[int, Any]]] = {}
        self._ground = Ground(api, model, self.bodies)
        self._pieces = cache(self._make_pieces)
        self.deformables = deformables.Meshes(api, model, first)
        self._soil = deformables.Soil(api, model) if model.nsoil else None

        centre, self.size = self._bounds(self.shown_pieces(), first)
        self._home = self._focus(first) if len(self._mobile) else centre
        camera, distance = server.initial_camera, _CAMERA_DISTANCE * self.size
        camera.look_at, camera.position = centre, centre + distance * _CAMERA_DIRECTION
        camera.fov, camera.near = _FIELD_OF_VIEW, self.size / 50
        camera.far = max(PLANE_WIDTH, 100 * self.size)
        self._marks: dict[str, Any] = {CONTACTS: marks.Contacts(api, model, self.bodies, self.size)}
        if first.episode:
            self._marks[AIM] = marks.Aims(api, model, self.shown_pieces)
        self._lights = Lights(api, model)
        self._cameras = Cameras(server, model, distance, display.camera)
        if display.camera not in model.camera_names:
            display.camera = FREE

    def shown_pieces(self) -> list[Piece]:
        return self._pieces(self.display.shapes)

    def draw(self, frame: Frame) -> None:
        overlays = self.display.overlays
        self._draw_layers()
        for name in overlays & MOVING_OVERLAYS.keys() - self._marks.keys():
            self._marks[name] = MOVING_OVERLAYS[name](self._api, self._model, self.size)
        for name, each in self._marks.items():
            each.draw(frame, name in overlays)
        self.bodies.place(frame.poses)
        self.deformables.draw(frame, _OPACITY if TRANSPARENT in overlays else None)
        if self._soil:
            self._soil.draw(frame)
        if self.display.follows and len(self._mobile):
            wanted = self._shift(frame)
            if self.is_held:
                self._lag = self.root.position - wanted
            else:
                self._lag = self._lag * (1 - _CATCHING_UP)
            self.root.position = wanted + self._lag
            self._ground.centre_on(self._focus(frame))
        self._lights.draw(frame)
        self._cameras.draw(self.display.camera, frame, self.root.position)

    def centre_on(self, frame: Frame) -> None:
        """Bring the robot into view, whether or not it is followed."""
        if len(self._mobile):
            self.root.position, self._lag = self._shift(frame), np.zeros(3)
            self._ground.centre_on(self._focus(frame))

    def _shift(self, frame: Frame) -> Floats:
        """Move the world and not the camera, so that the user can orbit, in a saved page too."""
        travel = self._focus(frame) - self._home
        travel[2] -= np.clip(travel[2], -self.size, self.size)  # ignore bobbing
        return -travel

    def _focus(self, frame: Frame) -> Floats:
        return np.asarray(frame.poses[self._mobile, :3].mean(axis=0))

    def _make_pieces(self, layer: str) -> list[Piece]:
        if layer in FIXED_OVERLAYS:
            return FIXED_OVERLAYS[layer](self._model, self.size)
        pieces = meshes.SHAPES[layer](self._model)
        if layer == "collision":
            return [piece.tinted((*COLLISION_COLOUR, 1)) for piece in pieces]
        return pieces

    def _draw_layers(self) -> None:
        """A layer's meshes are made when it is first shown."""
        overlays = self.display.overlays
        solid = self.display.shapes, TRANSPARENT in overlays
        wanted = {solid, *((name, False) for name in overlays & FIXED_OVERLAYS.keys())}
        for key in wanted - self._layers.keys():
            pieces = self._pieces(key[0])
            if key[1]:
                pieces = [x.tinted((*x.colour[:3], _OPACITY * x.colour[3])) for x in pieces]
            shadows = key == (self.display.shapes, False)
            self._layers[key] = self.bodies.add(f"layer {len(self._layers)}", pieces, shadows)
            for body, mesh in self._layers[key] if key == solid else ():
                self.on_solid_mesh(body, mesh)
        for key, layer in self._layers.items():
            for _, mesh in layer:
                mesh.visible = key in wanted

    def _bounds(self, pieces: list[Piece], frame: Frame) -> tuple[Floats, float]:
        """The centre and radius of what moves, or of everything if nothing does."""
        trees = body_trees(self._model)
        shown = [piece for piece in pieces if trees[piece.body]] or pieces
        points = [meshes.transformed(piece.vertices, frame.pose(piece.body)) for piece in shown]
        if self._model.nvertex:
            points.append(deformables.vertex_positions(self._model, frame))
        cloud = np.concatenate(points or [frame.poses[:, :3]])
        low, high = cloud.min(axis=0), cloud.max(axis=0)
        return (low + high) / 2, float(np.linalg.norm(high - low) / 2) or 1.0


def _mobile_bodies(model: Model) -> Integers:
    """The bodies to follow: free ones, and roots that slide over the ground without limits."""
    kinds, first = np.array(model.joint_types, str), model.joint_v_start
    is_root = body_trees(model)[model.joint_body] == model.joint_body
    is_endless = np.isinf(model.joint_lower[first]) & np.isinf(model.joint_upper[first])
    has_ground = any(kind in SURFACES for kind in model.shape_types)
    slides = (kinds == "prismatic") & is_root & is_endless & has_ground
    return np.unique(model.joint_body[np.isin(kinds, LOOSE_JOINTS) | slides])
