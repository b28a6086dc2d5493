"""Read the colliders: their shapes, their approximations and their materials."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.errors import FileError
from surefoot.formats.meshes.decomposition import concavity_threshold, convex_pieces, is_concave
from surefoot.formats.usd.geometry import GEOMETRIES, Geometries, Solid
from surefoot.formats.usd.links import Link, Links
from surefoot.formats.usd.materials import Materials
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading, within_limit
from surefoot.formats.usd.visuals import colour_of
from surefoot.geometry.meshes import Mesh
from surefoot.geometry.pose import Pose
from surefoot.geometry.shapes import MAX_TRIANGLES
from surefoot.geometry.solids import hull_corners
from surefoot.model.builder.material import Material

MAX_COLLIDERS = 10_000
MAX_CORNERS = 2_000_000  # of all hulls
_OWN_TRIANGLES = ("none", "meshSimplification", "sdf")
_CONCAVE = (*_OWN_TRIANGLES, "convexDecomposition", "sphereFill")
_APPROXIMATIONS = (*_CONCAVE, "convexHull", "boundingSphere", "boundingCube")
_GROUPS = ("", "Xform", "Scope")


class Piece(NamedTuple):
    """The arguments of one of our shapes."""

    kind: str
    pose: Pose
    size: Floats = np.zeros(0)
    vertices: Floats | None = None
    triangles: Integers | None = None


@dataclass(frozen=True, eq=False)
class Collider:
    prim: Prim
    holder: Prim  # which has its CollisionAPI: itself, or a group above it
    link: Link
    pieces: list[Piece]
    material: Material
    density: float  # kg/m³, of its material; 0 if that gives none
    names: list[str]  # of its shapes


def read_colliders(reading: Reading, links: Links, geometries: Geometries) -> list[Collider]:
    holders = {}
    for prim in reading.prims.values():
        if "PhysicsCollisionAPI" in prim.schemas and prim.type not in (*GEOMETRIES, *_GROUPS):
            reading.unsupported(prim, f"a collider of type {prim.type}")
        elif prim.type in GEOMETRIES and (holder := _holder(prim, links)):
            holders[prim] = holder
    names = reading.names("shape", within_limit(holders, MAX_COLLIDERS, "colliders"))
    meshes, materials, found = _Meshes(reading), Materials(reading), []
    for prim, holder in holders.items():
        link = links.owner(prim)
        solid, is_static = geometries.read(prim, link.pose), link is links.world
        approximation = holder.choice("physics:approximation", _APPROXIMATIONS, "none")
        if not solid.is_exact:
            reading.repair(prim, f"a {solid.kind} cannot take its scale", "it keeps its widest")
        if solid.mesh:
            kind = approximation if prim.type == "Mesh" else "convexHull"
            pieces = meshes.pieces(prim, solid, kind, is_static)
        else:
            pieces = [Piece(solid.kind, solid.pose, solid.size)]
        material, density = materials.of(prim, holder)
        colour = colour_of(prim)
        material["colour"] = None if colour is None else colour[:3]
        own = [names[prim], *(reading.new_name("shape", names[prim]) for _ in pieces[1:])]
        found.append(Collider(prim, holder, link, pieces, material, density, own))
    return found


def _holder(prim: Prim, links: Links) -> Prim | None:
    """The prim whose CollisionAPI makes this one a collider, if any, and if it is enabled.

    Isaac's importers put the API on a group of meshes, so that it can be instanced.
    """
    for each in prim.lineage():
        if "PhysicsCollisionAPI" in each.schemas and (each is prim or each.type in _GROUPS):
            return each if each.flag("physics:collisionEnabled", True) else None
        if each in links.bodies:
            break
    return None


def add_shapes(reading: Reading, collider: Collider, body: str) -> None:
    for name, piece in zip(collider.names, collider.pieces, strict=True):
        with collider.prim.in_errors():
            reading.builder.add_shape(
                body,
                piece.kind,
                piece.size,
                name=name,
                vertices=piece.vertices,
                triangles=piece.triangles,
                position=piece.pose.position,
                rotation=piece.pose.rotation,
                **collider.material,
            )


class _Meshes:
    """Makes the pieces of mesh colliders. A mesh's hull is found once for all its instances."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._corners, self._triangles = reading, 0, 0
        self._known: dict[int, tuple[Mesh, Floats, bool]] = {}

    def pieces(self, prim: Prim, solid: Solid, approximation: str, is_static: bool) -> list[Piece]:
        assert solid.mesh
        mesh, options = solid.mesh, self._reading.options
        if id(mesh) not in self._known:
            self._known[id(mesh)] = mesh, hull_corners(mesh.vertices), is_concave(mesh)
        _, corners, has_hollows = self._known[id(mesh)]
        if approximation.startswith("bounding"):
            return [_bounds(solid.pose, corners @ solid.matrix.T, approximation)]
        hulls, threshold = [corners], concavity_threshold(options.decompose)
        has_hollows &= approximation in _CONCAVE
        if has_hollows and threshold is not None:
            with prim.in_errors(FileError):
                hulls = convex_pieces(mesh, threshold, prim.path)
            self._reading.note("assumed", prim, f"collides as {len(hulls)} convex pieces")
        elif has_hollows and is_static and not options.convex:
            return [self._own_triangles(prim, solid, mesh)]
        elif has_hollows and approximation != "none" and not options.convex:
            fault = f"its approximation {approximation!r} needs decompose=True"
            self._reading.repair(prim, fault, "it collides as its convex hull")
        elif has_hollows:
            self._reading.note("assumed", prim, "collides as its convex hull")
        self._corners += sum(map(len, hulls))
        if self._corners > MAX_CORNERS:
            raise prim.error(f"is past the limit of {MAX_CORNERS:,} corners of hulls")
        return [Piece("hull", solid.pose, vertices=each @ solid.matrix.T) for each in hulls]

    def _own_triangles(self, prim: Prim, solid: Solid, mesh: Mesh) -> Piece:
        self._triangles += len(mesh.triangles)
        if self._triangles > MAX_TRIANGLES:
            raise prim.error(
                f"is past the limit of {MAX_TRIANGLES:,} triangles in static meshes; simplify "
                "them, or take their hulls with convex=True"
            )
        triangles = mesh.triangles[:, :: -1 if np.linalg.det(solid.matrix) < 0 else 1]
        return Piece("mesh", solid.pose, np.zeros(0), mesh.vertices @ solid.matrix.T, triangles)


def _bounds(pose: Pose, points: Floats, approximation: str) -> Piece:
    """A bounding box or sphere about the middle of the points' box, along the mesh's axes."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    if approximation == "boundingCube":
        return Piece("box", pose @ Pose(middle), np.ptp(points, axis=0) / 2)
    return Piece("sphere", pose @ Pose(middle), np.linalg.norm(points - middle, axis=1).max()[None])
