"""Read a URDF <geometry>, of a collision or a visual."""

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.urdf.reading import Reading
from surefoot.formats.xml.tree import Element

SHAPES = ("sphere", "capsule", "cylinder", "box", "mesh")


def only_shape(geometry: Element) -> Element:
    if len(geometry.children) != 1:
        raise geometry.error(f"needs one shape, but has {len(geometry.children)}")
    return geometry.one(geometry.children[0].tag)


def primitive_size(reading: Reading, shape: Element) -> Floats:
    """As in `shape_size`, of any shape but a mesh."""
    if shape.tag == "sphere":
        return reading.numbers(shape, "radius", 1)
    if shape.tag in ("cylinder", "capsule"):
        return np.array([reading.number(shape, "radius"), reading.number(shape, "length") / 2])
    if shape.tag == "box":
        return reading.numbers(shape, "size", 3) / 2
    raise shape.error("a shape must be a sphere, capsule, cylinder, box or mesh")
