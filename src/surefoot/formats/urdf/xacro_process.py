"""The script that runs the `xacro` library for `xacro_macros.py`, in a process of its own.

It sends requests to its parent, and at last the result, as pickles on its standard output.
It imports nothing of Surefoot's, so that it starts quickly.
"""

import importlib
import os
import pickle
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from xml.dom import minidom


class Arguments(dict[str, Any]):
    """Records in `used` the arguments that the file declares or uses."""

    used: set[object]

    def __contains__(self, name: object) -> bool:
        self.used.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> Any:
        self.used.add(name)
        return super().__getitem__(name)


class Hooks:
    """What the prepared copies of the files call, from within their expressions."""

    def __init__(self, max_elements: int) -> None:
        self._source, self._elements, self._max_elements = 0, 0, max_elements

    def send(self, request: str, *arguments: object) -> Any:
        pickle.dump((request, self._source, xacro.filestack, arguments), sys.stdout.buffer)
        sys.stdout.flush()
        return pickle.load(sys.stdin.buffer)

    def at(self, source: int) -> None:
        self._source, self._elements = source, self._elements + 1
        if self._elements > self._max_elements:
            self.send("fail", f"the macros expand beyond {self._max_elements:,} elements")

    def include(self, filename: object) -> Any:
        return self.send("include", str(filename))

    def abs_filename(self, filename: str) -> Any:
        return self.send("locate", filename)

    def load_yaml(self, filename: str) -> Any:
        return xacro.load_yaml(os.path.abspath(self.abs_filename(filename)))  # noqa: PTH100


def flattened(node: minidom.Element, depth: int) -> Iterator[tuple[int, str, dict[str, str], str]]:
    """The depth, tag, attributes and text of each element, in the file's order."""
    text = "".join(x.data.strip() for x in node.childNodes if isinstance(x, minidom.Text))
    yield depth, node.tagName, dict(node.attributes.items()), text
    for child in node.childNodes:
        if isinstance(child, minidom.Element):
            yield from flattened(child, depth + 1)


def explained(error: BaseException) -> str:
    cause = error
    while inner := getattr(cause, "exc", None):  # xacro wraps what an expression raises
        cause = inner
    if isinstance(cause, RecursionError):
        return "macros, includes or elements nest too deeply, or without end"
    return " ".join(str(error).split())[:500] or type(error).__name__


if __name__ == "__main__":
    sys.path[:], original, copy, values, max_elements = pickle.load(sys.stdin.buffer)
    # `$(find name)` asks this module of ROS. Most packages are named only for Gazebo, and may be
    # missing, so one is looked for only when a file in it is needed.
    packages: Any = SimpleNamespace(get_package_share_directory="package://{}".format)
    sys.modules["ament_index_python.packages"] = packages
    xacro = importlib.import_module("xacro")
    xacro.substitution_args_context["filename"] = original  # for `$(dirname)`
    arguments = Arguments(values, _surefoot=(hooks := Hooks(max_elements)))
    arguments.used = set()
    try:
        elements = list(flattened(xacro.process_file(copy, mappings=arguments).documentElement, 0))
    except Exception as error:  # the file's expressions are Python, and can raise anything
        hooks.send("fail", explained(error))
    else:
        hooks.send("finish", elements, arguments.used - {"_surefoot"})
