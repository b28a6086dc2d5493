"""Put the content of included files in the place of each `<include>`."""

from pathlib import Path

from surefoot.errors import FileError
from surefoot.formats.finding import Search, first_file
from surefoot.formats.mjcf.parse.attributes import Attributes, error_at
from surefoot.formats.mjcf.parse.limits import MAX_INCLUDE_DEPTH, Size
from surefoot.formats.xml.parser import read_xml
from surefoot.formats.xml.tree import Element


def expand_includes(root: Element) -> None:
    _Includes(root.path.parent).expand(root, [root.path.resolve()])


def find_nested(element: Attributes, folder: Path, open_files: list[Path], what: str) -> Path:
    """Find the `file` of an `<include>` or a `<model>`, in `folder` or beside the element's file.

    `open_files` are the resolved paths of those that lead to it, and `what` is for errors.
    """
    file = element.text("file").replace("\\", "/")
    places = list(dict.fromkeys([folder / file, element.element.path.parent / file]))
    if (path := first_file(places)) is None:
        raise element.error(f"cannot find the file {file!r}. {Search(places, [])}")
    if (real := path.resolve()) in open_files:
        cycle = " -> ".join(each.name for each in (*open_files[open_files.index(real) :], real))
        raise element.error(f"the {what} form a cycle: {cycle}")
    if len(open_files) > MAX_INCLUDE_DEPTH:
        raise element.error(f"{what} are nested more than {MAX_INCLUDE_DEPTH} deep")
    return path


class _Includes:
    """Reads each file once and shares it, so an exponential expansion is refused at no cost."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[Path, tuple[Element, Size]] = {}
        self._parsed = Size()  # of all files, those still being expanded too

    def expand(self, root: Element, open_files: list[Path]) -> Size:
        own, size = list(root.descendants()), Size()
        for element in own:
            size = size.plus(Size.of(element), element)
        self._parsed = self._parsed.plus(size, root)
        for parent in (root, *own):
            children: list[Element] = []
            for child in parent.children:
                if child.tag != "include":
                    children.append(child)
                    continue
                included, more = self._read(child, open_files)
                size = size.plus(more, child)
                children += included.children
            parent.children = children
        return size

    def _read(self, include: Element, open_files: list[Path]) -> tuple[Element, Size]:
        if include.children:
            raise error_at(include, "cannot hold other elements")
        path = find_nested(Attributes(include), self._folder, open_files, "includes")
        real = path.resolve()
        if real not in self._files:
            with Attributes(include).in_errors(FileError):
                root = read_xml(path)
            self._files[real] = root, self.expand(root, [*open_files, real])
        return self._files[real]
