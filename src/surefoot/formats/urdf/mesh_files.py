"""Find the file of a URDF <mesh>, of a collision or a visual."""

from pathlib import Path

from surefoot.formats.finding import Finder, Search
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.xml.tree import Element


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
        """Reports, once, a file that is not just the one named."""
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
