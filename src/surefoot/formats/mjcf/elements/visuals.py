"""Read how geoms are drawn. A fault there is reported, and is never an error."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError, unknown_name
from surefoot.formats.finding import Search
from surefoot.formats.meshes.visual_files import as_asset
from surefoot.formats.mjcf.elements.assets.meshes import MeshAsset
from surefoot.formats.mjcf.elements.geoms import Geom, Geoms
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.classes import MAIN
from surefoot.formats.mjcf.parse.references import asset_name
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import Pose
from surefoot.model.types import SITE_TYPES
from surefoot.model.visuals import Visual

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
        self._textures = {asset_name(x): x for x in reading.section("asset") if x.tag == "texture"}

    def add(self, body: str, geoms: list[Geom]) -> list[Floats | None]:
        """Give a body its visuals, and return the colour for each geom's collision shapes."""
        colours = [self.colour(geom.attributes) for geom in geoms]
        drawn = [(x, colour) for x, colour in zip(geoms, colours, strict=True) if self._is_drawn(x)]
        for geom, colour in drawn:
            with self._optional(geom.attributes, "it is not drawn"):
                self._add_visual(body, geom, colour)
        for geom, colour in zip(geoms, colours, strict=True):
            with self._optional(geom.attributes, "it is not drawn"):
                if geom.kind == "plane" and not self._geoms.collides(geom.attributes):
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

    def _texture_file(self, geom: Attributes) -> Path | None:
        """The image of a geom's material, if its colour comes from a single file."""
        if (element := self._materials.get(self._material_name(geom))) is None:
            return None
        material = self._with_defaults(element)
        layers = {x.attributes.get("role"): x.attributes.get("texture") for x in element.children}
        name = layers.get("rgb") or layers.get("rgba") or material.text("texture", "")
        if (texture := self._textures.get(name)) is None or "file" not in texture.attributes:
            return None
        settings = self._reading.settings.of(texture)
        file = settings.asset_file(texture.attributes["file"])
        main = (texture.source or self._reading.document.source).folder
        own, inner = texture.path.parent, settings.texture_folder.replace("\\", "/")
        path, _ = Search([x.absolute() / file for x in (main / inner, own / inner, own)], []).find()
        if path is None:
            raise error_at(texture, f"{file!r} was not found")
        return path

    def _add_plane(self, body: str, geom: Geom, colour: Floats | None) -> None:
        """Draw a plane that has no collision shape. A size of 0 means an infinite one."""
        if geom.attributes.whole("group", 0) <= _LAST_DRAWN_GROUP:
            half = geom.attributes.leading("size", (0, 0, 0)).clip(min=0) * [1, 1, 0]
            self._reading.parts.visuals.append(_visual(body, "plane", half, geom.pose, colour))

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
        with self._optional(geom.attributes, "its texture is left out"):
            if file and (image := self._texture_file(geom.attributes)):
                visuals = self._reading.parts.visuals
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
