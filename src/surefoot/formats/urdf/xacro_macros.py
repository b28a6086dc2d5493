"""Expand a xacro file with the `xacro` library, but without ROS and within limits."""

import glob
import importlib.util
import re
import traceback
from pathlib import Path
from typing import Any
from xml.dom import minidom

from surefoot.errors import FileError, needs_extra, unknown_name
from surefoot.formats.meshes import reading as meshes
from surefoot.formats.options import Options
from surefoot.formats.xml.text import MAX_BYTES
from surefoot.formats.xml.tree import MAX_DEPTH, Element, read_xml
from surefoot.model.report import ReportEntry

MAX_COPIES = 50_000  # of elements, by macros and includes
MAX_EVALUATIONS = 200_000  # of attributes and expressions


def expand_xacro(path: Path, options: Options) -> Element:
    """Each element of the result keeps the file and line at which it was written."""
    return _Expansion(path, options).run()


def _private_xacro() -> Any:
    """A new copy of the library's module, whose state and hooks are all global variables."""
    with needs_extra("Reading a xacro file", "xacro"):
        spec = importlib.import_module("xacro").__spec__
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _exists(place: Path) -> bool:
    return place.is_file() or ("*" in place.name and any(glob.iglob(str(place))))  # noqa: PTH207


def _text(node: Any) -> str:
    return str(node.data).strip() if isinstance(node, minidom.Text) else ""


class _Arguments(dict[str, str]):
    """Remembers which arguments the file declares or uses."""

    def __init__(self, values: dict[str, str]) -> None:
        super().__init__(values)
        self.asked_for: set[object] = set()

    def __contains__(self, name: object) -> bool:
        self.asked_for.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked_for.add(name)
        return super().__getitem__(name)


class _Expansion:
    def __init__(self, path: Path, options: Options) -> None:
        self._path, self._options = path, options
        self._sources: list[Element] = []
        self._remarks: list[ReportEntry] = []
        self._finder = meshes.Finder(options.package_folders)
        self._evaluations = self._characters = self._elements = 0
        self._xacro = xacro = _private_xacro()
        self._their_evaluate, xacro.eval_text = xacro.eval_text, self._evaluate
        self._their_expand, xacro.eval_all = xacro.eval_all, self._expand
        self._their_substitute, xacro.eval_extension = xacro.eval_extension, self._substitute
        self._their_locate, xacro.abs_filename_spec = xacro.abs_filename_spec, self._locate
        xacro.parse, xacro.warning, xacro.print_location = self._include, self._warn, lambda: None
        xacro._global_symbols["xacro"].update(warning=self._warn, error=self._warn)

    def run(self) -> Element:
        given = self._options.xacro_values
        arguments, document = _Arguments(given), self._document(self._path)
        self._xacro.init_stacks(str(self._path))
        self._xacro.substitution_args_context["filename"] = str(self._path)
        try:
            self._xacro.process_doc(document, mappings=arguments)
        except Exception as error:  # the file's expressions are Python, and can raise anything
            raise self._blame(error) from None
        for name in sorted(given.keys() - arguments.asked_for):
            message = unknown_name("argument", name, sorted(map(str, arguments.asked_for)))
            self._remarks.append(ReportEntry("ignored", "xacro_args", message))
        root = self._tree(document)
        root.remarks = list(dict.fromkeys(self._remarks))
        return root

    def _document(self, path: Path) -> minidom.Document:
        """The first child of each element numbers its source, and survives a macro's copying."""
        document = minidom.Document()
        pending: list[tuple[Element | str, Any]] = [(read_xml(path, for_xacro=True), document)]
        while pending:
            source, parent = pending.pop()
            if isinstance(source, str):  # its expressions can change properties, or raise
                parent.appendChild(document.createTextNode(source))
                continue
            node = parent.appendChild(document.createElement(source.tag))
            for name, value in source.attributes.items():
                node.setAttributeNS(name.rpartition(":")[0] or None, name, value)
            node.appendChild(document.createProcessingInstruction("at", str(len(self._sources))))
            self._sources.append(source)
            for place in range(len(source.children), -1, -1):
                pending += [(child, node) for child in source.children[place : place + 1]]
                if place in source.texts:
                    pending.append(("".join(source.texts[place]), node))
        return document

    def _tree(self, document: minidom.Document) -> Element:
        roots: list[Element] = []
        pending: list[tuple[Any, Element | None, int]] = [(document.documentElement, None, 1)]
        while pending:
            node, parent, depth = pending.pop()
            source, attributes = self._source(node), dict(node.attributes.items())
            element = Element(source.path, source.line, node.tagName, attributes, parent)
            if depth > MAX_DEPTH:
                raise element.error(f"is nested deeper than the limit of {MAX_DEPTH}")
            (parent.children if parent else roots).append(element)
            element.texts[0] = list(map(_text, node.childNodes))
            children = [child for child in node.childNodes if isinstance(child, minidom.Element)]
            pending += [(child, element, depth + 1) for child in reversed(children)]
        return roots[0]

    def _source(self, node: Any) -> Element:
        return self._sources[int(node.firstChild.data)]

    def _blame(self, error: Exception) -> FileError:
        """The library's errors have no place, but its frames hold the element it was at."""
        source = self._sources[0]
        for frame, _ in traceback.walk_tb(error.__traceback__):
            node = frame.f_locals.get("node")
            if frame.f_globals is vars(self._xacro) and getattr(node, "firstChild", None):
                source = self._source(node)
        cause: BaseException = error
        while inner := getattr(cause, "exc", None):
            cause = inner
        if isinstance(cause, RecursionError):
            return source.error("macros, includes or elements nest too deeply, or without end")
        if isinstance(cause, FileError | OSError):
            return source.error(str(cause))
        return source.error(" ".join(str(error).split())[:500] or type(error).__name__)

    # The rest stand in for the library's functions.

    def _include(self, _: None, filename: str) -> minidom.Document:
        path, including = Path(filename), self._xacro.filestack[:-1]
        if meshes.first_file([path]) != path:
            self._xacro.filestack.pop()
            # This is the error that `optional="true"` forgives.
            raise self._xacro.XacroException(exc=OSError(self._not_found(filename)))
        # A file may include itself once more, if a condition then ends the cycle.
        if sum(path.samefile(each) for each in including) > 1:
            names = [Path(each).name for each in including]
            cycle = (
                names[len(names) - 1 - names[::-1].index(path.name) :] if path.name in names else []
            )
            raise FileError(f"the includes form a cycle: {' -> '.join([*cycle, path.name])}")
        before, document = len(self._sources), self._document(path)
        self._spend(elements=len(self._sources) - before, characters=path.stat().st_size)
        return document

    def _not_found(self, filename: str) -> str:
        if "://" not in filename:
            return f"cannot find the included file {filename}"
        search = self._search(filename)
        return f"cannot find {filename}. Give its package's folder in package_paths. {search}"

    def _search(self, reference: str) -> meshes.Search:
        files = (Path(self._xacro.filestack[-1]), self._path)
        return self._finder.search(reference, [file.resolve().parent for file in files])

    def _locate(self, filename: str) -> str:
        if "://" not in filename:
            return str(self._their_locate(filename))
        search = self._search(filename)
        for place in filter(_exists, search.places):
            self._remarks.append(ReportEntry("assumed", filename, f"is {place}"))
            return str(place)
        # A file that wraps its namesake in another package does not mean itself.
        open_files = [Path(each).resolve() for each in self._xacro.filestack]
        for guess in (each for each in filter(_exists, search.guesses) if each not in open_files):
            if self._options.strict:
                raise FileError(f"cannot find {filename}. Without strict=True, {guess} is used")
            self._remarks.append(
                ReportEntry("repaired", filename, f"is not there, so {guess} is used")
            )
            return str(guess)
        return filename

    def _substitute(self, command: str) -> str:
        # A package is looked for only once a file in it is needed: most are named for Gazebo.
        if found := re.fullmatch(r"\$\(\s*find\s+([^\s)]+)\s*\)", command):
            return f"package://{found[1]}"
        return str(self._their_substitute(command))

    def _evaluate(self, text: str, symbols: Any) -> Any:
        value = self._their_evaluate(text, symbols) if "$" in text else text
        self._spend(evaluations=1, characters=len(value) if isinstance(value, str) else 0)
        return value

    def _expand(self, node: Any, macros: Any, symbols: Any) -> None:
        if node.parentNode is None:  # a new copy of a macro or a block
            self._spend(elements=1 + len(node.getElementsByTagName("*")))
        self._their_expand(node, macros, symbols)
        # What was unwrapped into this node left its number here, and those would pile up.
        for child in node.childNodes[1:]:
            if not isinstance(child, minidom.Element) and not _text(child):
                node.removeChild(child)

    def _spend(self, evaluations: int = 0, characters: int = 0, elements: int = 0) -> None:
        """A few macros that each use the next twice would otherwise fill all memory."""
        self._evaluations += evaluations
        self._characters += characters
        self._elements += elements
        for spent, limit, what in [
            (self._evaluations, MAX_EVALUATIONS, "evaluations"),
            (self._characters, MAX_BYTES, "characters"),
            (self._elements, MAX_COPIES, "elements"),
        ]:
            if spent > limit:
                raise FileError(f"the macros expand beyond the limit of {limit:,} {what}")

    def _warn(self, *words: object, **_: object) -> str:
        """Returns what `${xacro.warning(...)}` expands to."""
        self._remarks.append(ReportEntry("ignored", "xacro's warning", " ".join(map(str, words))))
        return ""
