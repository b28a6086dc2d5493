"""Read a URDF link: its mass, its collision shapes and its visuals."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.adjust.missing_inertia import supply_inertia
from surefoot.formats.meshes.decomposition import (
    Piece,
    concavity_threshold,
    describe_pieces,
    read_collision_mesh,
)
from surefoot.formats.messages import listed
from surefoot.formats.options import FROM_STRING
from surefoot.formats.urdf.geometry import SHAPES, MeshFiles, only_shape, primitive_size
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import Pose
from surefoot.geometry.solids import nearest_physical_inertia
from surefoot.model.builder.material import DEFAULT_FRICTION
from surefoot.model.builder.parts import WORLD
from surefoot.model.builder.tables import WATER, tabulate

MAX_COLLISIONS = 5000
_LEAST_MASS = 1e-30  # kg; near the end of float32's range


class LinkReader:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._builder, self._options = reading, reading.builder, reading.options
        self._pieces: dict[Path, list[Piece]] = {}
        self._files = MeshFiles(reading)
        self._visuals = _VisualReader(reading, self._files)
        collisions = [each for link in reading.robot.all("link") for each in link.all("collision")]
        if extra := collisions[MAX_COLLISIONS:]:
            raise extra[0].error(f"is beyond the limit of {MAX_COLLISIONS:,} collision shapes")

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
        before, after = (listed(np.linalg.eigvalsh(each)) for each in (inertia, physical))
        fault = f"no body has an inertia with principal moments {before}"
        self._reading.repair(moments, subject, fault, f"they become {after}")
        return physical

    def _add_collision(self, body: str, collision: Element, colour: Floats | None) -> None:
        collision.text("name", "")  # so that it is not reported as unread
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
        size = np.zeros(0)
        pieces: Sequence[Piece | None] = [None]
        if shape.tag == "mesh":
            pieces = self._read_mesh(body, shape)
        else:
            size = primitive_size(reading, shape)
        pose, friction = reading.origin(collision), self._options.friction
        with shape.in_errors():
            for piece in pieces:
                self._builder.add_shape(
                    body,
                    piece.type if piece else shape.tag,
                    size,
                    vertices=piece.vertices if piece else None,
                    triangles=piece.triangles if piece else None,
                    position=pose.position,
                    rotation=pose.rotation,
                    friction=DEFAULT_FRICTION if friction is None else friction,
                    colour=colour,
                )

    def _read_mesh(self, body: str, mesh: Element) -> list[Piece]:
        reference, scale = mesh.text("filename"), self._reading.numbers(mesh, "scale", 3, (1, 1, 1))
        if not scale.any():
            self._reading.repair(mesh, f"link {body!r}", "a mesh has scale 0", "it is left out")
            return []
        if (path := self._files.find(self._reading, mesh)) is None:
            if self._options.missing_meshes == "skip":
                message = f"the collision mesh {reference!r} was not found, so it has no such shape"
                self._builder.parts.note("ignored", f"link {body!r}", message)
                return []
            advice = "Give its package's folder in package_paths"
            if mesh.path.name == FROM_STRING:
                advice = "Give the folder that the text's paths start from as folder="
                advice += ", or its package's in package_paths" * ("://" in reference)
            raise mesh.error(
                f"cannot find the collision mesh {reference!r}. {advice}, "
                'or go without it with missing_meshes="skip". ' + str(self._files.search(mesh))
            )
        if path not in self._pieces:
            with mesh.in_errors(FileError):
                threshold = concavity_threshold(self._options.decompose)
                self._pieces[path] = read_collision_mesh(path, threshold, self._options.convex)
            self._builder.parts.note("assumed", f"mesh {path}", describe_pieces(self._pieces[path]))
        return [
            Piece(x.vertices * scale, x.triangles if scale.all() else None)
            for x in self._pieces[path]
        ]


def supply_missing_mass(reading: Reading, links: dict[str, Element]) -> None:
    parts = reading.builder.parts
    if parts.joints and not any(body.mass for body in parts.bodies.values()):
        _fill_shapes(reading, links)
    for link, fault, remedy in supply_inertia(reading.builder):
        reading.repair(links[link], f"link {link!r}", fault, remedy)


def _fill_shapes(reading: Reading, links: dict[str, Element]) -> None:
    """In a file with no mass at all, give each link that of its shapes filled with water."""
    builder, bodies = reading.builder, reading.builder.parts.bodies
    open_bodies = {
        n: replace(body, mass=None, com=None, inertia=None) for n, body in bodies.items()
    }
    model = tabulate(builder.name, builder.gravity, replace(builder.parts, bodies=open_bodies))
    for number, name in enumerate(model.body_names):
        if (mass := float(model.body_mass[number])) > 0:
            remedy = f"this one is its collision shapes filled at {WATER:g} kg/m³: {mass:.3g} kg"
            reading.repair(links[name], f"link {name!r}", "no link has a mass", remedy)
            com, inertia = model.body_com[number], model.body_inertia[number]
            bodies[name] = replace(bodies[name], mass=mass, com=com, inertia=inertia)


class _VisualReader:
    """Reads visuals. A fault in one is reported, and is never an error."""

    def __init__(self, reading: Reading, files: MeshFiles) -> None:
        self._reading, self._files = reading.lenient(), files
        self._missing: set[str] = set()
        # A material that one link defines may be used by name in any other.
        visuals = [each for link in reading.robot.all("link") for each in link.all("visual")]
        self._colours: dict[str, Element] = {}
        self._textures: dict[str, Element] = {}
        for owner in (reading.robot, *visuals):
            for material in owner.all("material"):
                if not (name := material.attributes.get("name")):
                    continue
                if textures := material.all("texture"):
                    self._textures.setdefault(name, textures[0])
                if colours := material.all("color"):
                    self._colours.setdefault(name, colours[0])

    def add(self, link: Element) -> Floats | None:
        """Returns the red, green and blue of the link's first visual that has a colour."""
        body, colours = link.text("name"), []
        for visual in link.all("visual"):
            colour = None
            try:
                colour = self._colour(visual)
            except FileError as error:
                self._ignore(body, f"a visual's colour is left out: {error}")
            try:
                self._add_visual(body, visual, colour)
            except FileError as error:
                self._ignore(body, f"a <visual> is left out: {error}")
            colours += [] if colour is None else [colour[:3]]
            visual.skip()
        return colours[0] if colours else None

    def _colour(self, visual: Element) -> Floats | None:
        if (material := visual.optional("material")) is None:
            return None
        named = self._colours.get(material.attributes.get("name", ""))
        if (color := next(iter(material.all("color")), named)) is None:
            return None  # it has only a texture, or is left to Gazebo
        rgba = self._reading.numbers(color, "rgba", 4)
        if not np.all((rgba >= 0) & (rgba <= 1)):
            raise color.error(f"rgba must be from 0 to 1, not {rgba.tolist()}")
        return rgba

    def _add_visual(self, body: str, visual: Element, colour: Floats | None) -> None:
        reading, shape, file = self._reading, only_shape(visual.one("geometry")), None
        if shape.tag == "mesh":
            if (file := self._find(body, shape)) is None:
                return
            size = reading.numbers(shape, "scale", 3, (1, 1, 1))
            if file.suffix.lower() == ".dae":  # its own materials win, as in RViz
                colour = None
        else:
            size = primitive_size(reading, shape)
        pose = reading.origin(visual)
        with shape.in_errors():
            reading.builder.add_visual(
                body,
                shape.tag,
                size,
                mesh=file,
                position=pose.position,
                rotation=pose.rotation,
                colour=colour,
            )
        if image := self._texture_file(body, visual):
            visuals = reading.builder.parts.visuals
            visuals[-1] = visuals[-1].with_texture(image)

    def _texture_file(self, body: str, visual: Element) -> Path | None:
        for material in visual.all("material")[:1]:
            named = self._textures.get(material.attributes.get("name", ""))
            texture = next(iter(material.all("texture")), named)
            if texture is not None and (reference := texture.attributes.get("filename")):
                if (path := self._files.search(texture).find()[0]) is None:
                    self._ignore(body, f"the texture {reference!r} was not found")
                return path
        return None

    def _find(self, body: str, mesh: Element) -> Path | None:
        reference, file = mesh.text("filename"), self._files.find(self._reading, mesh)
        if file is None and reference not in self._missing:
            self._missing.add(reference)
            self._ignore(body, f"the visual mesh {reference!r} was not found")
        return file

    def _ignore(self, body: str, message: str) -> None:
        self._reading.note("ignored", f"link {body!r}", message)
