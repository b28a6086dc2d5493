"""Let the rest of a file refer to the bodies that an element has made."""

from collections.abc import Iterable

from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.geometry.mass_properties import MassProperties


def register(reading: Reading, tree: Tree, element: Element, bodies: Iterable[str]) -> None:
    for name in bodies:
        body = reading.parts.bodies[name]
        reading.names.add("body", name)
        tree.poses[name] = tree.poses[body.parent] @ body.pose
        tree.inertials[name], tree.elements[name] = MassProperties(), element
