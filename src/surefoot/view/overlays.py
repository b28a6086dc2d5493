"""The overlays that are fixed to bodies, as pieces. `size` is that of the whole scene, in m."""

from collections.abc import Callable

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose, from_matrix
from surefoot.model.default_pose import body_trees
from surefoot.model.model import Model
from surefoot.view.deformables import particle_bodies
from surefoot.view.meshes import Colour, Piece, collision_pieces, primitive, transformed

COLLISION_COLOUR = (0.1, 0.8, 0.25)
_AXIS_COLOURS = (0.9, 0.1, 0.1, 1.0), (0.1, 0.75, 0.1, 1.0), (0.1, 0.2, 0.95, 1.0)
_COM_COLOUR = (0.1, 0.1, 0.1, 1)
_INERTIA_COLOUR = (0.9, 0.2, 0.2, 0.4)
_SITE_COLOUR = (1, 0.5, 0, 0.7)


def _axes(body: int, length: float) -> list[Piece]:
    """Red, green and blue rods along the body's x, y and z."""
    return [
        _piece(body, "box", length * (0.03 + 0.47 * axis), Pose(length / 2 * axis), colour)
        for axis, colour in zip(np.eye(3), _AXIS_COLOURS, strict=True)
    ]


def _frames(model: Model, size: float) -> list[Piece]:
    return [piece for body in [0, *_rigid_bodies(model)] for piece in _axes(body, size / 5)]


def _centres_of_mass(model: Model, size: float) -> list[Piece]:
    """A ball's volume is in proportion to the mass."""
    bodies = _massive_bodies(model)
    radii = size / 18 * np.cbrt(model.body_mass / model.body_mass[bodies].max(initial=1e-30))
    return [
        _piece(k, "sphere", np.full(3, radii[k]), Pose(model.body_com[k]), _COM_COLOUR)
        for k in bodies
    ]


def _inertias(model: Model, size: float) -> list[Piece]:
    """The boxes of even density that have the bodies' masses and inertias."""
    pieces = []
    for body in _massive_bodies(model):
        moments, turn = np.linalg.eigh(model.body_inertia[body])
        half = np.sqrt(1.5 * np.maximum(moments.sum() - 2 * moments, 0) / model.body_mass[body])
        pose = Pose(model.body_com[body], from_matrix(turn * np.sign(np.linalg.det(turn))))
        pieces.append(_piece(body, "box", half, pose, _INERTIA_COLOUR))
    return pieces


def _sites(model: Model, size: float) -> list[Piece]:
    """One that would be too small to see is a ball."""
    pieces = []
    for k, kind in enumerate(model.site_types):
        if (half := model.site_size[k]).max() < size / 100:
            kind, half = "sphere", np.full(3, size / 100)
        pose = Pose(model.site_offset[k], model.site_orientation[k])
        pieces.append(_piece(int(model.site_body[k]), kind, half, pose, _SITE_COLOUR))
    return pieces


def _collision_shapes(model: Model, size: float) -> list[Piece]:
    return [piece.tinted((*COLLISION_COLOUR, 0.45)) for piece in collision_pieces(model)]


def _rigid_bodies(model: Model) -> list[int]:
    """All but the world and the vertices of cloths and solids, which are too many."""
    return [int(body) for body in np.setdiff1d(np.arange(1, model.nbody), particle_bodies(model))]


def _massive_bodies(model: Model) -> list[int]:
    is_counted = (model.body_mass > 0) & (body_trees(model) > 0)
    return [body for body in _rigid_bodies(model) if is_counted[body]]


def _piece(body: int, kind: str, size: Floats, pose: Pose, colour: Colour) -> Piece:
    vertices, triangles = primitive(kind, size)
    return Piece(body, transformed(vertices, pose), triangles, colour, kind == "sphere")


FIXED_OVERLAYS: dict[str, Callable[[Model, float], list[Piece]]] = {
    "Collision shapes": _collision_shapes,
    "Frames": _frames,
    "Centres of mass": _centres_of_mass,
    "Inertias": _inertias,
    "Sites": _sites,
}
