"""Find the assets of a file by name, and their files on disk."""

from pathlib import Path, PurePosixPath

from surefoot.errors import unknown_name
from surefoot.formats.finding import Finder, Search
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.settings import Settings
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element


class Assets:
    """The assets with one tag, by name. One without a name is called after its file."""

    def __init__(self, reading: Reading, tag: str, elements: list[Element]) -> None:
        self._reading, self._tag = reading, tag
        self.by_name: dict[str, Attributes] = {}
        for element in elements:
            if element.tag == tag:
                asset = reading.open(element, "mesh" if tag == "mesh" else None)
                name = asset.text("name", "") or PurePosixPath(self._file(asset)).stem
                if self.by_name.setdefault(name, asset) is not asset:
                    raise asset.error(f"another {tag} is named {name!r}")
        references = (self._reference(each) for each in self.by_name.values() if each.has("file"))
        self._finder = Finder(reading.options.package_folders, references)

    def of(self, geom: Attributes) -> Attributes:
        if (name := geom.text(self._tag)) not in self.by_name:
            raise geom.error(unknown_name(self._tag, name, self.by_name))
        return self.by_name[name]

    def _settings(self, asset: Attributes) -> Settings:
        return self._reading.settings.of(asset.element)

    def _file(self, asset: Attributes) -> str:
        return self._settings(asset).asset_file(asset.text("file"))

    def _reference(self, asset: Attributes) -> str:
        file, folder = self._file(asset), self._settings(asset).mesh_folder
        return f"{folder}/{file}" if "://" in folder and "://" not in file else file

    def search(self, asset: Attributes) -> Search:
        """Where its file may be."""
        reading, file = self._reading, self._file(asset)
        source = asset.element.source or reading.document.source
        main, own = source.folder.absolute(), asset.element.path.absolute().parent
        packages, inner = reading.options.package_folders, self._settings(asset).mesh_folder
        if "://" in (reference := self._reference(asset)):
            return self._finder.search(reference, [own if "://" in file else main])
        inner = inner.replace("\\", "/")
        folders = [main / inner, own / inner, own]
        folders += [folder for package in packages for folder in (package / inner, package)]
        return Search(list(dict.fromkeys(folder / file for folder in folders)), [])


def describe_guess(asset: Attributes, path: Path | None) -> str:
    return f"{asset.text('file')!r} is not where its name says, so {path} is used"
