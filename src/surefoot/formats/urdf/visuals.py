"""Read a URDF link's visuals. Nothing that is wrong with them is an error."""

from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import FileError
from surefoot.formats.urdf.mesh_files import MeshFiles
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.urdf.shapes import only_shape, primitive_size
from surefoot.formats.xml.tree import Element


class VisualReader:
    def __init__(self, reading: Reading, files: MeshFiles) -> None:
        self._reading, self._files = reading.lenient(), files
        self._missing: set[str] = set()
        # A material that one link defines may be used by name in any other.
        visuals = [each for link in reading.robot.all("link") for each in link.all("visual")]
        self._materials: dict[str, Element] = {}
        for owner in (reading.robot, *visuals):
            for material in owner.all("material"):
                if (name := material.attributes.get("name")) and material.all("color"):
                    self._materials.setdefault(name, material.all("color")[0])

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
        named = self._materials.get(material.attributes.get("name", ""))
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

    def _find(self, body: str, mesh: Element) -> Path | None:
        reference, file = mesh.text("filename"), self._files.find(self._reading, mesh)
        if file is None and reference not in self._missing:
            self._missing.add(reference)
            self._ignore(body, f"the visual mesh {reference!r} was not found")
        return file

    def _ignore(self, body: str, message: str) -> None:
        self._reading.note("ignored", f"link {body!r}", message)
