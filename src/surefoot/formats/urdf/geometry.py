"""Read a URDF <geometry>, of a collision or a visual, and find its mesh's file."""

from pathlib import Path

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.finding import Finder, Search
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.xml.tree import Element

SHAPES = ("sphere", "capsule", "cylinder", "box", "mesh")


def only_shape(geometry: Element) -> Element:
    if len(geometry.children) != 1:
        raise geometry.error(f"needs one shape, but has {len(geometry.children)}")
    return geometry.one(geometry.children[0].tag)


def primitive_size(reading: Reading, shape: Element) -> Floats:
    """The size of any shape but a mesh, as `Model.shape_size` has it."""
    if shape.tag == "sphere":
        return reading.numbers(shape, "radius", 1)
    if shape.tag in ("cylinder", "capsule"):
        return np.array([reading.number(shape, "radius"), reading.number(shape, "length") / 2])
    if shape.tag == "box":
        return reading.numbers(shape, "size", 3) / 2
    raise shape.error("a shape must be a sphere, capsule, cylinder, box or mesh")


class MeshFiles:
    def __init__(self, reading: Reading) -> None:
        self._robot = reading.robot
        meshes = (each for each in reading.robot.descendants() if each.tag == "mesh")
        references = (mesh.attributes.get("filename", "") for mesh in meshes)
        self._finder = Finder(reading.options.package_folders, references)
        self._found: dict[tuple[Reading, str, Path], Path | None] = {}

    def search(self, mesh: Element) -> Search:
        # The two differ for a mesh that an included xacro file names.
        folders = (file.resolve().parent for file in (self._robot.path, mesh.path))
        return self._finder.search(mesh.text("filename"), folders)

    def find(self, reading: Reading, mesh: Element) -> Path | None:
        """Find a mesh's file. A guess, or a match in another letter case, is reported once."""
        reference = mesh.text("filename")
        if (key := (reading, reference, mesh.path)) not in self._found:
            search, subject = self.search(mesh), f"mesh {reference!r}"
            path, is_guess = search.find()
            if path and is_guess:
                reading.repair(mesh, subject, "it is not where its name says", f"{path} is used")
            elif path and path not in search.places:
                message = f"differs only in letter case from {path.name!r}, which is used"
                reading.note("assumed", subject, message)
            self._found[key] = path
        return self._found[key]
