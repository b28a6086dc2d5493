"""Read how geoms are drawn. A fault there is reported, and is never an error."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError, unknown_name
from surefoot.formats.meshes.visual_files import as_asset
from surefoot.formats.mjcf.elements.assets.meshes import MeshAsset
from surefoot.formats.mjcf.elements.assets.textures import Textures
from surefoot.formats.mjcf.elements.geoms import Geom, Geoms
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.classes import MAIN
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import Pose
from surefoot.model.types import SITE_TYPES
from surefoot.model.visuals import GROUND, Assets, Visual

_LAST_DRAWN_GROUP = 2  # as MuJoCo's viewer begins
_UNCOLOURED = (0.5, 0.5, 0.5, 1.0)  # a geom's default; only then does its material's colour show


class Visuals:
    def __init__(self, reading: Reading, geoms: Geoms) -> None:
        self._reading, self._geoms = reading, geoms
        self._reported: set[str] = set()
        self._mesh_asset = cache(lambda mesh: as_asset(mesh.skin))
        self._materials: dict[str, Element] = {
            element.attributes.get("name", ""): element
            for element in reading.section("asset")
            if element.tag == "material"
        }
        self._textures = Textures(reading)
        self._texture_assets = cache(
            lambda name: self._textures.for_primitive(self._with_defaults(self._materials[name]))
        )

    def add(self, body: str, geoms: list[Geom]) -> list[Floats | None]:
        """Give a body its visuals, and return the colour for each geom's collision shapes."""
        colours = [self.colour(geom.attributes) for geom in geoms]
        drawn = [(x, colour) for x, colour in zip(geoms, colours, strict=True) if self._is_drawn(x)]
        for geom, colour in drawn:
            with self._optional(geom.attributes, "it is not drawn"):
                self._add_visual(body, geom, colour)
        for geom, colour in zip(geoms, colours, strict=True):
            with self._optional(geom.attributes, "it is not drawn"):
                if geom.kind == "plane":
                    self._add_plane(body, geom, colour)
        common = next((colour for _, colour in drawn if colour is not None), None)
        chosen = (common if colour is None else colour for colour in colours)
        return [None if colour is None else colour[:3] for colour in chosen]

    def is_visible(self, geom: Attributes) -> bool:
        """Whether a range finder sees a geom. Its material's opacity overrides its own."""
        discards = self._reading.settings.discards_visuals
        if discards and not self._geoms.collides(geom):
            return False
        with self._optional(geom, "its colour is left out"):
            if (name := self._material_name(geom)) and not discards:
                colour = self._material_colour(geom, name)
                return colour is None or bool(colour[3])
            return bool(geom.leading("rgba", _UNCOLOURED)[3])
        return True

    def _is_drawn(self, geom: Geom) -> bool:
        """Planes and height fields are drawn as the collision shapes that they are."""
        with self._optional(geom.attributes, "it is not drawn"):
            group = geom.attributes.whole("group", 0)
            return group <= _LAST_DRAWN_GROUP and geom.kind in (*SITE_TYPES, "hull")
        return False

    def colour(self, geom: Attributes) -> Floats | None:
        with self._optional(geom, "its colour is left out"):
            name, rgba = self._material_name(geom), geom.leading("rgba", _UNCOLOURED)
            if name and np.array_equal(rgba, _UNCOLOURED):
                return self._material_colour(geom, name)
            return rgba.clip(0, 1) if geom.has("rgba") else None
        return None

    def _material_name(self, geom: Attributes) -> str:
        """The name of a geom's material, or else of its mesh's."""
        mesh = self._geoms.meshes.by_name.get(geom.text("mesh", ""))
        return geom.text("material", mesh.text("material", "") if mesh else "")

    def _with_defaults(self, material: Element) -> Attributes:
        return Attributes(material, self._reading.classes.inherited(material, "material", MAIN))

    def _material_colour(self, geom: Attributes, name: str) -> Floats | None:
        if (element := self._materials.get(name)) is None:
            raise geom.error(unknown_name("material", name, self._materials))
        material = self._with_defaults(element)
        return material.leading("rgba", (1, 1, 1, 1)).clip(0, 1) if material.has("rgba") else None

    def _primitive_texture(self, geom: Attributes) -> Assets:
        with self._optional(geom, "its texture is left out"):
            if (name := self._material_name(geom)) in self._materials:
                return self._texture_assets(name)
        return ()

    def _add_plane(self, body: str, geom: Geom, colour: Floats | None) -> None:
        """Draw a plane that has no collision shape, or texture one that has. Size 0 is infinite."""
        if geom.attributes.whole("group", 0) > _LAST_DRAWN_GROUP:
            return
        collides = self._geoms.collides(geom.attributes)
        assets = self._primitive_texture(geom.attributes) if collides else ()
        if assets or not collides:
            half = geom.attributes.leading("size", (0, 0, 0)).clip(min=0) * [1, 1, 0]
            visual = _visual(body, GROUND if collides else "plane", half, geom.pose, colour)
            self._reading.parts.visuals.append(replace(visual, assets=assets))

    def _add_visual(self, body: str, geom: Geom, colour: Floats | None) -> None:
        kind, size, file, pose = str(geom.kind), geom.size, None, geom.pose
        if geom.mesh:
            if (visual := geom.mesh.as_visual()) is None:
                self._add_embedded_mesh(body, geom, geom.mesh, colour)
                return
            kind, (file, size, inner) = "mesh", visual
            pose = pose @ inner
        with geom.attributes.in_errors():
            self._reading.builder.add_visual(
                body,
                kind,
                size,
                mesh=file,
                position=pose.position,
                rotation=pose.rotation,
                colour=colour,
            )
        visuals = self._reading.parts.visuals
        if not file:
            visuals[-1] = replace(visuals[-1], assets=self._primitive_texture(geom.attributes))
        elif material := self._materials.get(self._material_name(geom.attributes)):
            with self._optional(geom.attributes, "its texture is left out"):
                if image := self._textures.for_mesh(self._with_defaults(material)):
                    visuals[-1] = visuals[-1].with_texture(image)

    def _add_embedded_mesh(
        self, body: str, geom: Geom, mesh: MeshAsset, colour: Floats | None
    ) -> None:
        """Draw a mesh that is inline or builtin, or whose file the viewer cannot use."""
        path = f"{mesh.attributes.element.path.absolute()}/{geom.attributes.text('mesh')}"
        visual = _visual(body, "mesh", np.ones(3), geom.pose, colour)
        self._reading.parts.visuals.append(
            replace(visual, mesh=path, assets=(("mesh.ply", self._mesh_asset(mesh)),))
        )

    @contextmanager
    def _optional(self, geom: Attributes, loss: str) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            if str(error) not in self._reported:  # one class or asset may serve many geoms
                self._reported.add(str(error))
                self._reading.note("ignored", geom.element, f"{loss}: {error}")


def _visual(body: str, kind: str, size: Floats, pose: Pose, colour: Floats | None) -> Visual:
    own, position, rotation = (tuple(x.tolist()) for x in (size, pose.position, pose.rotation))
    return Visual(
        body, kind, own, position, rotation, None if colour is None else tuple(colour.tolist())
    )
