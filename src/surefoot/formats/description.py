"""Open a robot file as a tree of elements, whatever its format."""

from pathlib import Path

from surefoot.formats.options import Options
from surefoot.formats.xml_tree import Element, read_xml


def read_description(path: Path, options: Options) -> Element:
    return read_xml(path)
