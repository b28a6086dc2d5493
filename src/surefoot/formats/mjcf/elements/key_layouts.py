"""Map a key's numbers to the model: they follow its own file, before attaching and scaling."""

from collections import defaultdict

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.actuators.file_actuator import FileActuator
from surefoot.formats.mjcf.elements.actuators.force_laws import read_law
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.joints import FileJoint, joint_type
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.document import enclosing_class
from surefoot.formats.mjcf.reading import Reading
from surefoot.formats.xml.tree import Element
from surefoot.model.types import JOINT_COORDINATES


class KeyLayouts:
    def __init__(self, reading: Reading, tree: Tree, actuators: list[FileActuator]) -> None:
        self._reading = reading
        self._names: dict[Element, list[str]] = defaultdict(list)
        parts: list[FileJoint | FileActuator] = [*tree.joints, *actuators]
        for part in parts:
            self._names[part.attributes.element].append(part.name)
        for name, element in tree.elements.items():
            self._names[element].append(name)
        maps = reading.document.key_maps
        bodies = {name: maps.get(element) for name, element in tree.elements.items()}
        joints = {x.name: maps.get(x.attributes.element) for x in tree.joints}
        joints |= {n: bodies[x.body] for n, x in reading.parts.joints.items() if x.type == "free"}
        drives = {x.name: maps.get(x.attributes.element) for x in actuators}
        self._maps = {"qpos": joints, "qvel": joints, "ctrl": drives, "act": drives, "mpos": bodies}

    def scaled(self, attribute: str, name: str, given: Floats) -> Floats:
        """A key's numbers for one part, as the frames round that part scale them."""
        found = self._maps.get(attribute, {}).get(name)
        if found is None or len(given) < (size := len(found.offset)):
            return given
        moved = found.linear @ given[:size] + found.offset * (attribute != "qvel")
        return np.append(moved, given[size:])

    def order(self, key: Element, attribute: str, defaults: dict[str, Floats]) -> dict[str, Floats]:
        """The `defaults` in the order of a key's numbers, with placeholders for absent parts."""
        if (layout := self._reading.document.key_layouts.get(key)) is None:
            return defaults
        ordered: dict[str, Floats] = {}
        for number, element in enumerate(layout):
            if (size := self._sizes(element).get(attribute)) is None:
                continue
            if element in self._names:
                ordered |= {n: defaults[n] for n in self._names[element] if n in defaults}
            else:
                ordered[f"\0{number}"] = np.zeros(size)  # no name in XML has that character
        return ordered

    def _sizes(self, element: Element) -> dict[str, int]:
        if element.tag == "body":
            return {"mpos": 3, "mquat": 4}
        kind = "joint" if element.tag in ("joint", "freejoint") else "actuator"
        inherited = self._reading.classes.inherited(element, kind, enclosing_class(element))
        if kind == "actuator":
            law = read_law(Attributes(element, inherited))
            return {"ctrl": law.control_count, "act": law.state_count}
        count = JOINT_COORDINATES[joint_type(Attributes(element, inherited))]
        return {"qpos": count.q, "qvel": count.v}
