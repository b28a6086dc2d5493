"""Open a robot file as a tree of elements, whatever its format."""

from pathlib import Path

from surefoot.formats.options import Options
from surefoot.formats.urdf.xacro_macros import expand_xacro
from surefoot.formats.xml.tree import Element, read_xml


def read_description(path: Path, options: Options) -> Element:
    # Xacro runs code, so it is the file's name or the caller that asks for it, never the content.
    if ".xacro" in map(str.lower, path.suffixes) or options.xacro_args is not None:
        return expand_xacro(path, options)
    return read_xml(path)
