"""Apply the frames' scales to the tree, and then to all that refers to what they resized."""

from collections.abc import Iterator

import numpy as np

from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.document import Document, KeyMap
from surefoot.formats.mjcf.parse.references import ASSETS, Name, own_name, references
from surefoot.formats.mjcf.parse.scaled_tree import ScaledTree, scale_contact
from surefoot.formats.mjcf.parse.scales import (
    Scale,
    Units,
    multiply,
    scale_coordinate,
    scale_rotor,
    scale_solimp,
    shared,
    write,
)
from surefoot.formats.mjcf.parse.settings import PAIR_FRICTION
from surefoot.formats.xml.tree import Element

_SERVOS = "position", "velocity", "intvelocity"
_PLAIN = {"gaintype": "fixed", "biastype": "none", "dyntype": "none", "gainprm": "1"}
# The powers of length and of force in a sensor's reading, by how its tag ends.
_READINGS = {("touch", "force"): (0, 1), ("torque", "angmom"): (1, 1), ("frc",): (0, 1)}
_READINGS[("pos", "vel", "acc", "meter", "finder", "com", "distance", "fromto")] = (1, 0)
_UNSCALED = "angvel", "angacc", "magnetometer"


def apply_scales(document: Document) -> None:
    frames = (x for x in document.root.descendants() if x.tag == "frame")
    if all(each.attributes.keys().isdisjoint(("scale", "massscale")) for each in frames):
        return
    tree = ScaledTree(document)
    for section, kind, rewrite in (
        ("contact", "pair", _pair),
        ("tendon", "tendon", _tendon),
        ("equality", "equality", _equality),
        ("actuator", "actuator", _actuator),
        ("sensor", "sensor", _sensor),
    ):
        for element in document.listed(section):
            if any(tree.scales.get(name, Scale()).frames for name in _targets(element)):
                rewrite(tree, tree.open(element, kind))


def _targets(element: Element) -> Iterator[Name]:
    named = (name for each in (element, *element.children) for _, name in references(each))
    return (name for name in named if name[0] not in ASSETS)


def _scales(tree: ScaledTree, element: Element) -> list[Scale]:
    return [tree.scales.get(name, Scale()) for name in _targets(element)]


def _units(tree: ScaledTree, element: Element) -> Units:
    """The units of the joint, tendon or actuator that an element is on, or else a length's."""
    if (first := next(_targets(element)))[0] in ("joint", "tendon", "actuator"):
        return tree.units.get(first, Units())
    return shared(_scales(tree, element)).sliding()


def _remember(tree: ScaledTree, element: Element, kind: str, units: Units) -> None:
    if name := own_name(element, kind):
        scale = shared(_scales(tree, element))
        tree.units[name], tree.scales[name] = units, Scale(frames=(*scale.frames, scale))


def _pair(tree: ScaledTree, pair: Attributes) -> None:
    if pair.tag == "pair":
        units = [each.sliding()[:2] for each in _scales(tree, pair.element)]
        length, force = np.sqrt(np.prod(units, axis=0)).tolist()
        multiply(pair, "friction", [1, 1, length, length, length], PAIR_FRICTION)
        scale_contact(pair, length, force)


def _tendon(tree: ScaledTree, tendon: Attributes) -> None:
    element = tendon.element
    scale = shared(_scales(tree, element))
    is_length = tendon.tag == "spatial" or not tree.sliding.isdisjoint(_targets(element))
    units = scale.sliding() if is_length else scale.turning()
    scale_coordinate(tendon, units)
    for term in (each for each in element.children if each.tag == "joint"):
        own = tree.units.get(("joint", term.attributes.get("joint", "")), Units())
        multiply(Attributes(term), "coef", units.position / own.position)
    _remember(tree, element, "tendon", units)


def _equality(tree: ScaledTree, equality: Attributes) -> None:
    kind = "site" if equality.has("site1") else "body"
    if equality.tag in ("joint", "tendon"):
        names = ((equality.tag, equality.text(f"{equality.tag}{k}", "")) for k in "12")
        own, other = (tree.units.get(name, Units()).position for name in names)
        multiply(equality, "polycoef", own / other ** np.arange(5), (0, 1, 0, 0, 0))
        scale_solimp(equality, own)
        return
    first, second = (tree.scales.get((kind, equality.text(kind + k, "")), Scale()) for k in "12")
    if equality.has("anchor"):
        holder = first if equality.tag == "connect" else second
        write(equality, "anchor", holder.stretch @ equality.numbers("anchor", 3))
    if equality.has("relpose"):
        pose = equality.numbers("relpose", 7)
        write(equality, "relpose", np.r_[first.stretch @ pose[:3], pose[3:]])
    length = first.length if equality.tag == "connect" else (first.length * second.length) ** 0.5
    if equality.tag == "weld" and any(map(equality.has, ("solref", "solimp", "torquescale"))):
        multiply(equality, "torquescale", length, [1])
    scale_solimp(equality, length)


def _actuator(tree: ScaledTree, actuator: Attributes) -> None:
    element, units = actuator.element, _units(tree, actuator.element)
    _remember(tree, element, "actuator", units)
    if actuator.has("site"):
        multiply(actuator, "gear", np.repeat([1, units.position], 3), (1, 0, 0, 0, 0, 0))
    multiply(actuator, "forcerange", units.force)
    for name in ("lengthrange", "cranklength"):
        multiply(actuator, name, units.position)
    scale_rotor(actuator, units)
    if units == Units():
        return
    # A class's defaults for another type would come in with that type's units.
    kinds = {layer.tag for layer in actuator.layers}
    if kinds == {"motor"}:
        element.tag, element.attributes = "general", element.attributes | _PLAIN
    is_servo = element.tag in _SERVOS
    if len(kinds) > 1 or not (is_servo or _is_affine(element.tag, actuator)):
        cause = f"scaling an actuator of type {' and '.join(sorted(kinds))} is not supported"
        tree.document.losses.append((element, cause))
    elif element.tag == "general":
        factors = np.r_[units.gains(0, 2)[[0, 1, 1]], np.ones(7)]
        multiply(actuator, "gainprm", factors, np.eye(1, 10)[0].tolist())
        factors[2] = 1 if (actuator.array("biasprm")[2:3] > 0).any() else factors[2]  # a ratio
        multiply(actuator, "biasprm", factors)
    elif element.tag == "adhesion":
        multiply(actuator, "gain", units.force, [1])
    else:
        multiply(actuator, "kv", units.gains(1), [1] if element.tag == "velocity" else None)
        if element.tag in ("position", "intvelocity"):
            multiply(actuator, "kp", units.gains(1), [1])
    if is_servo:
        for name in ("ctrlrange", "actrange"):
            multiply(actuator, name, units.position)
        tree.document.key_maps[element] = KeyMap(np.array([[units.position]]), np.zeros(1))


def _is_affine(tag: str, actuator: Attributes) -> bool:
    types = {actuator.text(name, "none") for name in ("gaintype", "biastype")}
    return tag in ("general", "damper", "adhesion") and types <= {"none", "fixed", "affine"}


def _sensor(tree: ScaledTree, sensor: Attributes) -> None:
    units = _units(tree, sensor.element)
    for endings, (lengths, forces) in _READINGS.items():
        if sensor.tag.endswith(endings) and not sensor.tag.endswith(_UNSCALED):
            length = units.gauge if forces else units.position
            for name in ("cutoff", "noise"):
                multiply(sensor, name, length**lengths * units.force**forces)
