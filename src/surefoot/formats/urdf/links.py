"""Read a URDF link: its mass, its collision shapes and its visuals."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.meshes.decomposition import concavity_threshold, describe_pieces, read_pieces
from surefoot.formats.urdf.mesh_files import MeshFiles
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.urdf.shapes import SHAPES, only_shape, primitive_size
from surefoot.formats.urdf.visuals import VisualReader
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import Pose
from surefoot.geometry.solids import nearest_physical_inertia
from surefoot.model.builder.material import DEFAULT_FRICTION
from surefoot.model.builder.parts import WORLD

MAX_COLLISIONS = 5000
_LEAST_MASS = 1e-30  # kg; near the end of float32's range


class LinkReader:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._builder, self._options = reading, reading.builder, reading.options
        self._pieces: dict[Path, list[Floats]] = {}
        self._files = MeshFiles(reading)
        self._visuals = VisualReader(reading, self._files)
        collisions = [each for link in reading.robot.all("link") for each in link.all("collision")]
        for extra in collisions[MAX_COLLISIONS:]:
            raise extra.error(f"is beyond the limit of {MAX_COLLISIONS:,} collision shapes")

    def add(self, link: Element, parent: str, pose: Pose) -> None:
        name = link.text("name")
        if name != WORLD:
            mass, com, inertia = self._read_inertial(link)
            with link.in_errors():
                self._builder.add_body(
                    name,
                    parent,
                    position=pose.position,
                    rotation=pose.rotation,
                    mass=mass,
                    com=com,
                    inertia=inertia,
                )
        colour = self._visuals.add(link)
        for collision in link.all("collision"):
            self._add_collision(name, collision, colour)

    def _read_inertial(self, link: Element) -> tuple[float, Floats, Floats]:
        reading, subject = self._reading, f"link {link.text('name')!r}"
        if (inertial := link.optional("inertial")) is None or not inertial.children:
            reading.note("assumed", subject, "no <inertial>, so it has no mass")
            return 0.0, np.zeros(3), np.zeros((3, 3))
        frame, mass = reading.origin(inertial), reading.number(inertial.one("mass"), "value")
        if mass < 0:
            raise inertial.one("mass").error(f"mass must not be negative, but is {mass:g}")
        if 0 < mass < _LEAST_MASS:
            reading.note("assumed", subject, f"its mass of {mass:g} kg stands for 0")
            mass = 0.0
        if (moments := inertial.optional("inertia")) is None:
            reading.repair(inertial, subject, "it has no <inertia>", "it is a point mass")
            return mass, frame.position, np.zeros((3, 3))
        inertia = self._read_inertia(moments, subject)
        if mass and not inertia.any():
            reading.note("assumed", subject, "its inertia is zero, so it is a point mass")
        elif not mass:
            kept = ", though it keeps its inertia" if inertia.any() else ""
            reading.note("assumed", subject, f"its mass is 0, so it weighs nothing{kept}")
        return mass, frame.position, frame.matrix @ inertia @ frame.matrix.T

    def _read_inertia(self, moments: Element, subject: str) -> Floats:
        xx, yy, zz = (self._reading.number(moments, name) for name in ("ixx", "iyy", "izz"))
        xy, xz, yz = (self._reading.number(moments, name, 0.0) for name in ("ixy", "ixz", "iyz"))
        inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        if (physical := nearest_physical_inertia(inertia)) is None:
            return inertia
        before, after = (
            ", ".join(f"{moment:.4g}" for moment in np.linalg.eigvalsh(each))
            for each in (inertia, physical)
        )
        fault = f"no body has an inertia with principal moments {before}"
        self._reading.repair(moments, subject, fault, f"they become {after}")
        return physical

    def _add_collision(self, body: str, collision: Element, colour: Floats | None) -> None:
        collision.text("name", "")
        reading, geometry = self._reading, collision.optional("geometry")
        if geometry is None or not geometry.children:
            reading.repair(
                collision, f"link {body!r}", "a <collision> has no shape", "it is left out"
            )
            collision.skip()
            return
        shape = only_shape(geometry)
        if shape.tag not in SHAPES:
            reading.unsupported(shape, f"a shape other than {', '.join(SHAPES)}")
            collision.skip()
            return
        kind, size = shape.tag, np.zeros(0)
        pieces: Sequence[Floats | None] = [None]
        if kind == "mesh":
            kind, pieces = "hull", self._read_mesh(body, shape)
        else:
            size = primitive_size(reading, shape)
        pose, friction = reading.origin(collision), self._options.friction
        with shape.in_errors():
            for vertices in pieces:
                self._builder.add_shape(
                    body,
                    kind,
                    size,
                    vertices=vertices,
                    position=pose.position,
                    rotation=pose.rotation,
                    friction=DEFAULT_FRICTION if friction is None else friction,
                    colour=colour,
                )

    def _read_mesh(self, body: str, mesh: Element) -> list[Floats]:
        reference, scale = mesh.text("filename"), self._reading.numbers(mesh, "scale", 3, (1, 1, 1))
        if not scale.any():
            self._reading.repair(mesh, f"link {body!r}", "a mesh has scale 0", "it is left out")
            return []
        if (path := self._files.find(self._reading, mesh)) is None:
            if self._options.missing_meshes == "skip":
                message = f"the collision mesh {reference!r} was not found, so it has no such shape"
                self._builder.parts.note("ignored", f"link {body!r}", message)
                return []
            raise mesh.error(
                f"cannot find the collision mesh {reference!r}. Give its package's folder in "
                'package_paths, or go without it with missing_meshes="skip". '
                + str(self._files.search(mesh))
            )
        if path not in self._pieces:
            with mesh.in_errors(FileError):
                self._pieces[path] = read_pieces(path, concavity_threshold(self._options.decompose))
            self._builder.parts.note("assumed", f"mesh {path}", describe_pieces(self._pieces[path]))
        return [piece * scale for piece in self._pieces[path]]
