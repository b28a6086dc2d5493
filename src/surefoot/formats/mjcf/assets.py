"""Find the assets of a file by name, and their files on disk."""

from pathlib import Path, PurePosixPath

from surefoot.errors import unknown_name
from surefoot.formats.meshes import places_to_look
from surefoot.formats.mjcf.attributes import Attributes
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml_tree import Element


class Assets:
    """Those with one tag. One without a name has that of its file."""

    def __init__(self, reading: Reading, tag: str, elements: list[Element]) -> None:
        self._reading, self._tag = reading, tag
        self.by_name: dict[str, Attributes] = {}
        for element in elements:
            if element.tag == tag:
                asset = reading.open(element, "mesh" if tag == "mesh" else None)
                name = asset.text("name", "") or PurePosixPath(self._file(asset)).stem
                if self.by_name.setdefault(name, asset) is not asset:
                    raise asset.error(f"another {tag} is named {name!r}")

    def of(self, geom: Attributes) -> Attributes:
        if (name := geom.text(self._tag)) not in self.by_name:
            raise geom.error(unknown_name(self._tag, name, self.by_name))
        return self.by_name[name]

    def _file(self, asset: Attributes) -> str:
        file = asset.text("file").replace("\\", "/")
        return file.rpartition("/")[2] if self._reading.settings.strips_paths else file

    def places(self, asset: Attributes) -> list[Path]:
        """Where its file may be, likeliest first."""
        reading, file = self._reading, self._file(asset)
        main, own = (each.path.absolute().parent for each in (reading.root, asset.element))
        packages, inner = reading.options.package_folders, reading.settings.mesh_folder
        if "://" in file:
            return places_to_look(file, own, packages)
        if "://" in inner:
            return places_to_look(f"{inner}/{file}", main, packages)
        inner = inner.replace("\\", "/")
        folders = [main / inner, own / inner, own]
        folders += [folder for package in packages for folder in (package / inner, package)]
        return list(dict.fromkeys(folder / file for folder in folders))
