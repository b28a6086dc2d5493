"""Read a geom, which gives its body mass, and a shape if anything can touch or see it."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.assets.height_fields import read_heights
from surefoot.formats.mjcf.elements.assets.lookup import Assets
from surefoot.formats.mjcf.elements.assets.meshes import MeshAsset
from surefoot.formats.mjcf.elements.softness import contact_material
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.limits import MAX_CORNERS
from surefoot.formats.mjcf.parse.placement import read_pose, read_solid
from surefoot.formats.mjcf.parse.settings import GEOM_FRICTION
from surefoot.formats.mjcf.parse.vocabulary import words
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.mass_properties import (
    NEGLIGIBLE,
    MassProperties,
    bounding_fit,
    fitted_size,
    primitive,
)
from surefoot.geometry.pose import Pose
from surefoot.geometry.shapes import MAX_HEIGHTS, Geometry, geometry
from surefoot.model.builder.material import Material, by_direction, checked_material, reframed
from surefoot.model.builder.parts import Shape
from surefoot.model.builder.tables import WATER
from surefoot.model.types import SITE_TYPES

ALL_BITS = 2**32 - 1  # of a `contype` or a `conaffinity`
LEAST_CONDIM = np.array([3, 4, 6])  # that has sliding, torsional and rolling friction
_TYPES = {kind: kind for kind in (*SITE_TYPES, "plane")}
_TYPES |= {"mesh": "hull", "sdf": "hull", "hfield": "heightfield"}
_ASSET_ATTRIBUTES = {
    "mesh": "file vertex face scale refpos refquat inertia maxhullvert builtin params",
    "hfield": "file elevation nrow ncol size",
}
_CONTACT_ATTRIBUTES = words(
    "friction condim priority solref solimp solmix margin gap adhesion surfacevel"
)


@dataclass(frozen=True)
class Geom:
    attributes: Attributes
    kind: str | None  # a type of shape, or None if its mesh cannot be had
    pose: Pose  # in its body
    size: Floats
    mesh: MeshAsset | None = None
    fit: Pose | None = None  # of a primitive that is fitted to a mesh, in the frame as written

    @property
    def name(self) -> str:
        return self.attributes.text("name", "")

    @property
    def field_box(self) -> Floats:
        """The half sizes of the box that MuJoCo takes a height field for, in mass and in drag."""
        return np.asarray(np.r_[self.size[:2], self.size[2] / 4 + self.size[3] / 2])


def collision_bits(geom: Attributes) -> tuple[int, int]:
    """The `contype` and `conaffinity`, which MJCF writes as signed numbers, as 32 bits each."""
    return geom.whole("contype", 1) & ALL_BITS, geom.whole("conaffinity", 1) & ALL_BITS


class Geoms:
    def __init__(self, reading: Reading, paired: set[str]) -> None:
        """`paired` are the names that some `<pair>` has."""
        self._reading, self._paired = reading, paired
        assets = reading.section("asset")
        self.meshes, self._fields = (Assets(reading, tag, assets) for tag in ("mesh", "hfield"))
        for asset in (*self.meshes.by_name.values(), *self._fields.by_name.values()):
            asset.skip(*_ASSET_ATTRIBUTES[asset.tag].split())  # read only if some geom needs them
        self._mesh = cache(self._open_mesh)
        self._heights = cache(lambda field: read_heights(reading, self._fields, field))
        self._points: Counter[str] = Counter()
        self._reported: set[object] = set()
        self.shapes: dict[str, list[str]] = {}  # the names of each named geom's shapes

    def mesh_of(self, attributes: Attributes) -> MeshAsset:
        return self._mesh(self.meshes.of(attributes))

    def _open_mesh(self, asset: Attributes) -> MeshAsset:
        search = self.meshes.search(asset) if asset.has("file") else None
        return MeshAsset(self._reading, asset, search)

    def read(self, element: Element, frame: Pose, enclosing: str) -> Geom:
        geom, settings = self._reading.open(element, "geom", enclosing), self._reading.settings
        written = geom.choice("type", _TYPES, "sphere")
        kind = _TYPES[written]
        geom.skip("fluidshape", "fluidcoef")  # the world's geoms meet no fluid
        geom.skip("mass", "density", "fitscale", *["shellinertia"] * (kind != "hull"))
        if not self.collides(geom):
            geom.skip(*_CONTACT_ATTRIBUTES)
        elif written == "sdf":
            cause = "type 'sdf' is not supported"
            self._reading.unsupported(element, cause, "it is its mesh's hull")
        if kind == "heightfield":
            geom.skip("size")
            size = self._fields.of(geom).numbers("size", 4)
            if (size <= 0).any():
                raise self._fields.of(geom).error("every size must be positive")
            return Geom(geom, kind, frame @ read_pose(geom, settings), size)
        if kind == "hull" or (kind != "plane" and geom.has("mesh")):
            geom.skip("size")
            return self._from_mesh(geom, kind, frame @ read_pose(geom, settings))
        pose, size = read_solid(geom, settings, kind)
        if (size < NEGLIGIBLE).any():
            raise geom.error(f"a {kind} needs {len(size)} positive sizes, not {size.tolist()}")
        return Geom(geom, kind, frame @ pose, size)

    def _from_mesh(self, geom: Attributes, kind: str, pose: Pose) -> Geom:
        mesh = self.mesh_of(geom)
        if mesh.is_missing or mesh.is_generated:
            self._go_without_mesh(geom, mesh)
            return Geom(geom, None, pose, np.zeros(0))
        if kind == "hull":
            return Geom(geom, kind, pose, np.zeros(0), mesh)
        solid = mesh.mass_properties
        if not solid.mass or (scale := geom.number("fitscale", 1)) <= 0:
            raise geom.error(f"a {kind} needs a mesh with a volume and a positive fitscale")
        frame, size = solid.principal_frame, fitted_size(kind, solid)
        if self._reading.settings.of(geom.element).fits_bounding_boxes:
            frame, size = bounding_fit(kind, solid, mesh.surface.vertices)
        return Geom(geom, kind, pose @ frame, scale * size, fit=frame)

    def _go_without_mesh(self, geom: Attributes, mesh: MeshAsset) -> None:
        reading, asset = self._reading, mesh.attributes
        role = "collision" if self.collides(geom) else "visual"
        geom.skip(*_CONTACT_ATTRIBUTES)
        if mesh.is_missing and role == "collision" and reading.options.missing_meshes != "skip":
            raise asset.error(
                f"cannot find the collision mesh {asset.text('file')!r}. Give its folder in "
                f'package_paths, or go without it with missing_meshes="skip". {mesh.search}'
            )
        if not self._is_first((mesh, role)):
            return
        if mesh.is_missing:
            message = f"the {role} mesh {asset.text('file')!r} was not found"
            reading.note("ignored", asset.element, message)
        elif role == "collision":
            reading.unsupported(asset.element, "a plugin's mesh is not supported")

    def _go_without_mass(self, body: Element, mesh: MeshAsset) -> None:
        reading, message = self._reading, "the mass of its meshes is missing"
        if not self._is_first((body, mesh)):
            return
        if not mesh.is_missing:
            reading.unsupported(body, f"{message}, since a plugin's mesh is not supported")
            return
        message += f", since {mesh.attributes.text('file')!r} was not found"
        if reading.options.missing_meshes == "skip":
            reading.repair(body, message)
        else:
            reading.unsupported(body, f"{message}; give its folder in package_paths")

    def _is_first(self, topic: object) -> bool:
        is_first = topic not in self._reported
        self._reported.add(topic)
        return is_first

    def collides(self, geom: Attributes) -> bool:
        has_bits = any([geom.whole("contype", 1), geom.whole("conaffinity", 1)])
        is_paired = geom.text("name", "") in self._paired
        return self._reading.is_on("contact") and (has_bits or is_paired)

    def mass_properties(self, geom: Geom, body: Element) -> MassProperties:
        """The mass and inertia that a geom adds to its body."""
        attributes = geom.attributes
        lowest, highest = self._reading.settings.of(attributes.element).inertia_groups
        has_mass = attributes.has("mass")  # even a class's mass overrules a density
        amount = attributes.number("mass") if has_mass else attributes.number("density", WATER)
        if amount < 0:
            raise attributes.error("mass and density must not be negative")
        is_counted = lowest <= attributes.whole("group", 0) <= highest
        if not amount or not is_counted or geom.kind == "plane":
            return MassProperties()
        if geom.kind is None:
            self._go_without_mass(body, self.mesh_of(attributes))
            return MassProperties()
        if geom.mesh:
            if not (solid := geom.mesh.mass_properties).mass and self._is_first(geom.mesh):
                message = "encloses no volume, or is inside out, so it gives no mass"
                self._reading.repair(geom.mesh.attributes.element, message)
        elif geom.kind == "heightfield":
            solid = primitive("box", geom.field_box, is_shell=False)
        else:
            solid = primitive(geom.kind, geom.size, attributes.is_true("shellinertia"))
        if solid.mass < NEGLIGIBLE:
            return MassProperties()
        return solid.times(amount / solid.mass if has_mass else amount).at(geom.pose)

    def add_shapes(
        self, body: str, geom: Geom, colour: Floats | None, is_visible: bool | None, is_sensed: bool
    ) -> None:
        """Add a geom's shapes, if it collides, or if a range finder or another sensor needs it.

        `is_visible` is None in a file without range finders.
        """
        attributes, mesh, reading = geom.attributes, geom.mesh, self._reading
        self.shapes[geom.name], collides = [], self.collides(attributes)
        if geom.kind is None or not (collides or is_visible or is_sensed):
            return
        heights = None
        if geom.kind == "heightfield":
            heights = self._heights(self._fields.of(attributes))
            self._count(attributes, "elevations", heights.size, MAX_HEIGHTS)
        material = self._material(attributes) if collides else Material(group=0, mask=0)
        material |= Material(colour=colour, visible=collides if is_visible is None else is_visible)
        pieces: list[Floats | None] = [None]
        if mesh:
            pieces = [*mesh.pieces] if collides else [mesh.corners]
        subject, size = f"{geom.kind} on body {body!r}", geom.size[: 3 if heights is None else 2]
        for k, corners in enumerate(pieces):
            self._count(attributes, "corners", 0 if corners is None else len(corners), MAX_CORNERS)
            name = reading.names.new("geom", geom.name) if k and geom.name else geom.name
            if collides:
                self.shapes[geom.name].append(name)
            # `add_shape` cannot say what rays meet in the place of a plane or a hull.
            with attributes.in_errors():
                pose = Pose.checked(subject, geom.pose.position, geom.pose.rotation)
                form = geometry(subject, geom.kind, size, corners, heights)
                fields = checked_material(subject, material)
            if mesh:
                pose, fields = pose @ Pose(form.centre), reframed(fields, Pose(form.centre))
            elif geom.fit:
                fields = reframed(fields, geom.fit)
            form = self._as_rays_meet_it(geom, form) if is_visible and len(pieces) == 1 else form
            reading.parts.shapes.append(Shape.of(name, body, geom.kind, pose, form, **fields))

    def _as_rays_meet_it(self, geom: Geom, form: Geometry) -> Geometry:
        """For rays, a plane is the rectangle that is drawn, and a mesh its own triangles."""
        if geom.kind == "plane":
            x, y, _ = geom.attributes.leading("size", (0, 0, 0))
            return Geometry(np.array([x, y, 0]).clip(min=0))
        if geom.mesh is None:
            return form
        vertices, triangles = geom.mesh.surface
        self._count(geom.attributes, "triangles", len(triangles), MAX_CORNERS)
        return form.with_mesh(vertices[triangles])

    def _count(self, geom: Attributes, what: str, count: int, limit: int) -> None:
        self._points[what] += count
        if self._points[what] > limit:
            raise geom.error(f"the model's shapes would have more than {limit:,} {what}")

    def _material(self, geom: Attributes) -> Material:
        reading = self._reading
        sliding, torsional, rolling = geom.leading("friction", GEOM_FRICTION).tolist()
        if (forced := reading.settings.forced_friction) is not None:
            sliding, torsional, rolling = by_direction(forced)[0].tolist()
        condim = geom.whole("condim", 3)
        if reading.options.friction is not None:
            sliding, condim = reading.options.friction, 3 if condim == 1 else condim
        surface = geom.leading("surfacevel", (0.0,) * 6)
        group, mask = collision_bits(geom)
        return Material(
            adhesion=geom.number("adhesion", 0),
            surface_velocity=surface[:3],
            surface_spin=surface[3:],
            friction=sliding,
            torsional_friction=torsional,
            rolling_friction=rolling,
            condim=condim,
            priority=geom.whole("priority", 0),
            group=group,
            mask=mask,
        ) | contact_material(reading, geom)
