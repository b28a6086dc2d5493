"""Expand a xacro file with the `xacro` library, without ROS and within limits.

The library keeps its state in globals, prints its warnings and has no limits, so it runs in a
process of its own: `xacro_process.py`. It also knows no line numbers and opens files itself. So it
is given copies of the files, in which expressions call back with the number of each element that
is reached, and with the name of each file that is needed.
"""

import glob
import importlib
import pickle
import re
import sys
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import psutil

from surefoot.errors import FileError, needs_extra, unknown_name
from surefoot.formats.finding import Finder, Search
from surefoot.formats.options import Options
from surefoot.formats.processes import limit_process, script_command
from surefoot.formats.xml.parser import MAX_DEPTH, read_xml
from surefoot.formats.xml.tree import Comment, Element
from surefoot.model.report import ReportEntry

MAX_COPIES = 50_000  # of elements, by macros and includes
MAX_MEMORY = 512 * 2**20  # bytes
MAX_SECONDS = 60  # of processor time

_COMMAND = script_command(Path(__file__).with_name("xacro_process.py"))
_HOOKS = "xacro.arg('_surefoot')"  # in an expression, the other process's `Hooks`
_SOURCE = "surefoot-source"  # the attribute that carries an element's number through macros
_FILE_FUNCTION = re.compile(r"(?<![\w.])(?:xacro\.)?(load_yaml|abs_filename)(?=\s*\()")
# A line that xacro prints, unless it is part of the trace that follows a warning.
_WARNING = re.compile(
    r"(?m)^(?!when (?:instantiating|processing) |\w+ (?:from|file): )(?:warning: |error: )?(.+)"
)


def expand_xacro(path: Path, options: Options) -> tuple[Element, list[ReportEntry]]:
    """Return the root and the report. Each element keeps the file and line where it was written."""
    with needs_extra("Reading a xacro file", "xacro"):
        importlib.import_module("xacro")
    with TemporaryDirectory() as folder:
        expansion = _Expansion(path, options, Path(folder))
        return expansion.run(), list(dict.fromkeys(expansion.report))


class _Expansion:
    def __init__(self, path: Path, options: Options, folder: Path) -> None:
        self._path, self._options, self._folder = path, options, folder
        self._finder = Finder(options.package_folders)
        self._sources: list[Element] = []  # the elements as written, by their numbers
        self._originals: dict[str, Path] = {}  # by the paths of their copies
        self._copies: dict[tuple[Path, ...], Path] = {}
        self._namespaces = {"xmlns:xacro": "http://www.ros.org/wiki/xacro"}
        self._log = folder / "log"
        self.report: list[ReportEntry] = []

    def run(self) -> Element:
        copy = str(self._copy((self._path,)) / "000000")
        max_elements = MAX_COPIES + len(self._sources)
        job = sys.path, str(self._path), copy, self._options.xacro_values, max_elements
        try:
            with (
                self._log.open("wb") as log,
                psutil.Popen(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=log) as process,
                # A few properties that each use the next twice would otherwise fill all memory.
                limit_process(process, MAX_SECONDS, MAX_MEMORY),
            ):
                return self._serve(process, job)
        except (EOFError, pickle.UnpicklingError, OSError):  # a broken pipe is EINVAL on Windows
            last_words = self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise FileError(
                f"{self._path}: xacro stopped. It may use {MAX_SECONDS} s, and "
                f"{MAX_MEMORY // 2**20} MiB for elements and characters. {last_words[:500]}"
            ) from None

    def _serve(self, process: Any, answer: object) -> Element:
        """Answer the other process's requests until it has finished."""
        while True:
            pickle.dump(answer, process.stdin)
            process.stdin.flush()
            request, number, open_copies, arguments = pickle.load(process.stdout)
            if request == "finish":
                return self._finish(*arguments)
            source = self._sources[number]
            if request == "fail":
                raise source.error(*arguments)
            open_files = [self._originals[each] for each in open_copies]
            with source.in_errors(FileError, OSError, ValueError):
                answer = filename = self._locate(arguments[0], open_files)
                if request == "include":
                    answer = self._include(source, filename, open_files)

    def _finish(self, elements: list[Any], used: set[object]) -> Element:
        for warning in _WARNING.findall(self._log.read_text("utf-8", "replace")):
            self.report.append(ReportEntry("ignored", "xacro's warning", warning))
        for name in sorted(self._options.xacro_values.keys() - used):
            message = unknown_name("argument", name, sorted(map(str, used)))
            self.report.append(ReportEntry("ignored", "xacro_args", message))
        ancestors: list[Element] = []
        for depth, tag, attributes, text in elements:
            source = self._sources[int(attributes.pop(_SOURCE, 0))]
            parent = ancestors[depth - 1] if depth else None
            element = Element(source.path, source.line, tag, attributes, parent, texts={0: [text]})
            if depth >= MAX_DEPTH:
                raise element.error(f"is nested deeper than the limit of {MAX_DEPTH}")
            if parent:
                parent.children.append(element)
            ancestors[depth:] = [element]
        return ancestors[0]

    def _locate(self, filename: str, open_files: list[Path]) -> str:
        """`open_files` are the main file, the one that it is including, and so on."""
        if "://" not in filename:
            return str(open_files[-1].parent / filename)
        search = self._search(filename, open_files)
        for place in filter(_exists, search.places):
            self.report.append(ReportEntry("assumed", filename, f"is {place}"))
            return str(place)
        # A file that wraps its namesake in another package does not mean itself.
        own = [each.resolve() for each in open_files]
        for guess in (each for each in filter(_exists, search.guesses) if each not in own):
            if self._options.strict:
                raise FileError(f"cannot find {filename}. Without strict=True, {guess} is used")
            message = f"is not there, so {guess} is used"
            self.report.append(ReportEntry("repaired", filename, message))
            return str(guess)
        return filename

    def _search(self, reference: str, open_files: list[Path]) -> Search:
        folders = [file.resolve().parent for file in (open_files[-1], self._path)]
        return self._finder.search(reference, folders)

    def _include(self, include: Element, filename: str, open_files: list[Path]) -> str:
        """Return the pattern that xacro is to include in the place of `filename`."""
        paths = tuple(map(Path, sorted(glob.glob(filename))))  # noqa: PTH207
        if not paths:
            is_optional = include.text("optional", "0").lower() not in ("false", "0")
            if is_optional or re.search(r"[*[?]", filename):
                return str(Path(filename).absolute())  # xacro warns of it, or passes over it
            if "://" not in filename:
                raise FileError(f"cannot find the included file {filename}")
            search = self._search(filename, open_files)
            raise FileError(
                f"cannot find {filename}. Give its package's folder in package_paths. {search}"
            )
        for path in paths:
            # A file may include itself once more, if a condition then ends the cycle.
            if len(starts := [k for k, x in enumerate(open_files) if path.samefile(x)]) > 1:
                cycle = " -> ".join(each.name for each in (*open_files[starts[-1] :], path))
                raise FileError(f"the includes form a cycle: {cycle}")
        return glob.escape(str(self._copy(paths))) + "/*"

    def _copy(self, paths: tuple[Path, ...]) -> Path:
        """Return a folder that holds prepared copies of these files, in their order."""
        if paths not in self._copies:
            (folder := self._folder / str(len(self._copies))).mkdir()
            self._copies[paths] = folder
            for number, path in enumerate(paths):
                root = read_xml(path, keep_comments=True)
                self._declare_prefixes(root)
                (copy := folder / f"{number:06}").write_text(self._prepared(root), "utf-8")
                self._originals[str(copy)] = path
        return self._copies[paths]

    def _declare_prefixes(self, root: Element) -> None:
        """Files use prefixes such as `sensor:` without declaring them, which xacro would refuse."""
        names = (name for x in (root, *root.descendants()) for name in (x.tag, *x.attributes))
        prefixes = {name.partition(":")[0] for name in names if ":" in name} - {"xml", "xmlns"}
        for key in (f"xmlns:{prefix}" for prefix in sorted(prefixes | {"xacro"})):
            uri = self._namespaces.setdefault(key, root.attributes.get(key, key))
            root.attributes.setdefault(key, uri)

    def _prepared(self, element: Element) -> str:
        """The element as XML, with the calls of the hooks."""
        tag, number = element.tag, len(self._sources)
        self._sources.append(element)
        attributes = {name: _with_hooks(value) for name, value in element.attributes.items()}
        # xacro evaluates this condition, finds it false and removes it.
        mark = f'<xacro:if value="${{{_HOOKS}.at({number})}}"/>'
        before, inside = mark if element.parent else "", []
        if tag == "xacro:include" and "filename" in attributes:
            value = quoteattr(attributes["filename"])
            before += f'<xacro:property name="_surefoot" value={value} lazy_eval="false"/>'
            attributes["filename"] = f"${{{_HOOKS}.include(_surefoot)}}"
        if tag == "xacro:element" or not tag.startswith("xacro:"):
            attributes[_SOURCE] = str(number)
        is_call = tag.startswith("xacro:") and tag not in ("xacro:if", "xacro:unless")
        for place in range(len(element.children) + 1):
            texts = element.texts.get(place, [])
            # An error in this text, or in a macro's call once its blocks are read, is this one's.
            is_call_end = is_call and place == len(element.children)
            if place and (is_call_end or any("$" in text for text in texts)):
                inside.append(mark)
            for text in texts:
                hooked = _with_hooks(text)
                inside.append(f"<!--{hooked}-->" if isinstance(text, Comment) else escape(hooked))
            inside += map(self._prepared, element.children[place : place + 1])
        listed = "".join(f" {name}={quoteattr(value)}" for name, value in attributes.items())
        return f"{before}<{tag}{listed}>{''.join(inside)}</{tag}>"


def _with_hooks(text: str) -> str:
    return _FILE_FUNCTION.sub(rf"{_HOOKS}.\1", text)


def _exists(place: Path) -> bool:
    return place.is_file() or ("*" in place.name and any(glob.iglob(str(place))))  # noqa: PTH207
