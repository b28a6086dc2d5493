"""Read a URDF link: its mass, and its collision shapes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from surefoot.errors import FileError
from surefoot.formats import meshes
from surefoot.formats.decomposition import concavity_threshold, describe_pieces, read_pieces
from surefoot.formats.options import Options
from surefoot.formats.xml_tree import Element
from surefoot.model.builder import SceneBuilder
from surefoot.model.checks import Floats
from surefoot.model.material import DEFAULT_FRICTION
from surefoot.model.parts import WORLD
from surefoot.model.pose import ORIGIN, Pose, multiply, turn_about
from surefoot.model.solids import nearest_physical_inertia


def read_origin(element: Element) -> Pose:
    if (origin := element.optional("origin")) is None:
        return Pose()
    # Roll, pitch and yaw turn about the fixed x, y and z axes, in that order.
    roll, pitch, yaw = map(turn_about, np.eye(3), origin.numbers("rpy", 3, ORIGIN))
    return Pose(origin.numbers("xyz", 3, ORIGIN), multiply(yaw, multiply(pitch, roll)))


class LinkReader:
    def __init__(self, builder: SceneBuilder, options: Options) -> None:
        self._builder = builder
        self._options = options
        self._pieces: dict[Path, list[Floats]] = {}
        self._missing_visuals: set[str] = set()

    def add(self, link: Element, parent: str, pose: Pose) -> None:
        name = link.text("name")
        if name != WORLD:
            mass, com, inertia = self._read_inertial(link)
            with link.blamed():
                self._builder.add_body(
                    name,
                    parent,
                    position=pose.position,
                    rotation=pose.rotation,
                    mass=mass,
                    com=com,
                    inertia=inertia,
                )
        for collision in link.all("collision"):
            self._add_collision(name, collision)
        for visual in link.all("visual"):
            self._check_visual(name, visual)

    def _read_inertial(self, link: Element) -> tuple[float, Floats, Floats]:
        subject = f"link {link.text('name')!r}"
        if (inertial := link.optional("inertial")) is None:
            self._builder.parts.note("assumed", subject, "no <inertial>, so it has no mass")
            return 0.0, np.zeros(3), np.zeros((3, 3))
        frame, mass = read_origin(inertial), inertial.one("mass").number("value")
        if (moments := inertial.optional("inertia")) is None:
            self._builder.parts.note("assumed", subject, "no <inertia>, so it is a point mass")
            return mass, frame.position, np.zeros((3, 3))
        xx, yy, zz = (moments.number(name) for name in ("ixx", "iyy", "izz"))
        xy, xz, yz = (moments.number(name, 0.0) for name in ("ixy", "ixz", "iyz"))
        inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        if (physical := nearest_physical_inertia(inertia)) is not None:
            before, after = (
                ", ".join(f"{moment:.4g}" for moment in np.linalg.eigvalsh(each))
                for each in (inertia, physical)
            )
            message = f"no body has an inertia with principal moments {before}; they became {after}"
            self._builder.parts.note("repaired", subject, message)
            inertia = physical
        return mass, frame.position, frame.matrix @ inertia @ frame.matrix.T

    def _add_collision(self, body: str, collision: Element) -> None:
        collision.text("name", "")
        geometry = collision.one("geometry")
        if len(geometry.children) != 1:
            raise geometry.error(f"needs one shape, but has {len(geometry.children)}")
        shape = geometry.one(geometry.children[0].tag)
        kind, size = shape.tag, np.zeros(0)
        pieces: Sequence[Floats | None] = [None]
        if kind == "sphere":
            size = shape.numbers("radius", 1)
        elif kind in ("cylinder", "capsule"):
            size = np.array([shape.number("radius"), shape.number("length") / 2])
        elif kind == "box":
            size = shape.numbers("size", 3) / 2
        elif kind == "mesh":
            kind, pieces = "hull", self._read_mesh(body, shape)
        else:
            raise shape.error("a shape must be a sphere, capsule, cylinder, box or mesh")
        pose, friction = read_origin(collision), self._options.friction
        with shape.blamed():
            for vertices in pieces:
                self._builder.add_shape(
                    body,
                    kind,
                    size,
                    vertices=vertices,
                    position=pose.position,
                    rotation=pose.rotation,
                    friction=DEFAULT_FRICTION if friction is None else friction,
                )

    def _places(self, mesh: Element) -> list[Path]:
        folder = mesh.path.resolve().parent
        return meshes.places_to_look(mesh.text("filename"), folder, self._options.package_folders)

    def _read_mesh(self, body: str, mesh: Element) -> list[Floats]:
        reference, scale = mesh.text("filename"), mesh.numbers("scale", 3, (1, 1, 1))
        places = self._places(mesh)
        if (path := meshes.first_file(places)) is None:
            if self._options.missing_meshes == "skip":
                message = f"the collision mesh {reference!r} was not found, so it has no such shape"
                self._builder.parts.note("ignored", f"link {body!r}", message)
                return []
            raise mesh.error(
                f"cannot find the collision mesh {reference!r}. Give its package's folder in "
                'package_paths, or go without it with missing_meshes="skip". Tried:\n  '
                + "\n  ".join(map(str, places))
            )
        if path not in self._pieces:
            try:
                self._pieces[path] = read_pieces(path, concavity_threshold(self._options.decompose))
            except FileError as error:
                raise mesh.error(str(error)) from error
            self._builder.parts.note("assumed", f"mesh {path}", describe_pieces(self._pieces[path]))
        return [piece * scale for piece in self._pieces[path]]

    def _check_visual(self, body: str, visual: Element) -> None:
        for geometry in visual.all("geometry"):
            for mesh in geometry.all("mesh"):
                reference = mesh.attributes.get("filename")
                if not reference or reference in self._missing_visuals:
                    continue
                if meshes.first_file(self._places(mesh)) is None:
                    self._missing_visuals.add(reference)
                    message = f"the visual mesh {reference!r} was not found"
                    self._builder.parts.note("ignored", f"link {body!r}", message)
        visual.skip()
