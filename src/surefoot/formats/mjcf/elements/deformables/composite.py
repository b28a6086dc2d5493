"""Read `<composite type="cable">` and its elasticity plugin, which MuJoCo had before version 4."""

from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.deformables.materials import GREY, rod_stiffness
from surefoot.formats.mjcf.elements.deformables.meshes import rows_of
from surefoot.formats.mjcf.elements.geoms import collision_bits
from surefoot.formats.mjcf.elements.plugins import plugin_name, plugin_settings
from surefoot.formats.mjcf.elements.softness import contact_material
from surefoot.formats.mjcf.elements.visuals import Visuals
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.placement import read_rotation
from surefoot.formats.mjcf.parse.settings import GEOM_FRICTION
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.elements import measures
from surefoot.geometry.pose import ORIGIN, Pose
from surefoot.model.builder.deformable import cables
from surefoot.model.builder.deformable.bodies import MAX_SEGMENTS, add_segments
from surefoot.model.builder.deformable.checks import (
    checked_elements,
    checked_material,
    checked_points,
)
from surefoot.model.builder.deformable.methods import DAMPING
from surefoot.model.builder.tables import WATER

CABLE = "mujoco.elasticity.cable"


def add_composite(
    reading: Reading,
    tree: Tree,
    visuals: Visuals,
    own: Attributes,
    enclosing: str,
    parent: str,
    frame: Pose,
) -> None:
    if (kind := own.text("type")) != "cable":
        raise UnsupportedError(f"type {kind!r} is not supported")
    frame = frame @ Pose(own.numbers("offset", 3, ORIGIN), read_rotation(own, reading.settings))
    points = checked_points("its vertices", frame.position + _curve(own) @ frame.matrix.T)
    chain = np.arange(len(points) - 1)[:, None] + [0, 1]
    elements = checked_elements("its curve", points, chain, 2)
    geom, joint = (_child(reading, own, tag, enclosing) for tag in ("geom", "joint"))
    if (shape := geom.text("type", "capsule")) not in ("capsule", "cylinder"):
        raise UnsupportedError(f"a cable of geoms of type {shape!r} is not supported")
    joint.skip("kind")
    for name in ("stiffness", "frictionloss", "range"):
        if joint.array(name).any():
            raise UnsupportedError(f"{name} in a cable's joints is not supported")
    bend, twist, is_straight = _moduli(reading, own)
    if (radius := geom.leading("size", (0, 0, 0))[0]) <= 0:
        raise geom.error("needs a positive size")

    lengths, area = measures(points, elements), np.pi * radius**2
    caps = (shape == "capsule") * 4 / 3 * radius * len(lengths)
    mass = geom.number("density", WATER) * area * (lengths.sum() + caps)
    mass = geom.number("mass") * len(lengths) if geom.has("mass") else mass
    young, colour = bend or twist or 1.0, visuals.colour(geom)
    friction, (group, mask) = geom.leading("friction", GEOM_FRICTION)[0], collision_bits(geom)
    touches = reading.is_on("contact")
    values = checked_material(
        "its material",
        GREY if colour is None else colour[:3],
        True,
        young=young,
        poisson=0.0,
        density=mass / (area * lengths.sum()),
        friction=friction if reading.options.friction is None else reading.options.friction,
        group=touches * group,
        mask=touches * mask,
        thickness=2 * radius,
        factors=[
            rod_stiffness(mass, lengths.sum()) / (young * area),
            bend / young,
            2 * twist / young,
        ],
        stretch_damping=DAMPING,
        turn_damping=joint.number("damping", 0),
    )
    prefix, builder = own.text("prefix", ""), reading.builder
    labels = ["first", *map(str, range(1, len(lengths) - 1)), "last"][: len(lengths)]
    name, names = prefix or "cable", [f"{prefix}B_{label}" for label in labels]
    material: Any = {"condim": geom.whole("condim", 3), "priority": geom.whole("priority", 0)}
    material |= contact_material(reading, geom)
    add_segments(builder, name, points, elements, values, names, material, is_straight=is_straight)
    start = own.choice("initial", ("free", "ball", "none"), "ball")
    builder.pin(name, range(("free", "ball", "none").index(start)), parent)
    for label, body, place in (("first", names[0], 0.0), ("last", names[-1], lengths[-1])):
        site = builder.add_site(f"{prefix}S_{label}", body, position=place * cables.ALONG)
        reading.names.add("site", site)
    tree.add_generated(reading, own.element, names)


def _child(reading: Reading, own: Attributes, tag: str, enclosing: str) -> Attributes:
    found = (x for x in own.element.children if x.tag == tag)
    return reading.open(next(found, own.element.synthetic(tag)), tag, enclosing)


def _curve(own: Attributes) -> Floats:
    vertices = rows_of(own, "vertex", 3) if own.has("vertex") else None
    count = own.leading("count", (1, 1, 1))[0] if vertices is None else len(vertices)
    if not 2 <= count <= MAX_SEGMENTS + 1:
        raise own.error(f"needs from 2 to {MAX_SEGMENTS + 1} vertices, not {count:g}")
    if vertices is not None:
        return vertices
    (length, radius, half_turns), s = own.leading("size", (1, 0, 0)), np.linspace(0, 1, int(count))
    angles = np.pi * half_turns * s
    curves = {
        "s": length * s,
        "cos(s)": radius * np.cos(angles),
        "sin(s)": radius * np.sin(angles),
        "0": 0 * s,
    }
    words = own.text("curve").split()
    if len(words) > 3 or not curves.keys() >= set(words):
        raise own.error(
            f"curve must be up to three of {', '.join(curves)}, not {' '.join(words)!r}"
        )
    return np.column_stack([curves[word] for word in [*words, "0", "0"][:3]])


def _moduli(reading: Reading, own: Attributes) -> tuple[float, float, bool]:
    """Young's and the shear modulus, and whether it is straight at rest."""
    for element in (x for x in own.element.children if x.tag == "plugin"):
        if plugin_name(reading, element) == CABLE:
            settings = plugin_settings(reading, reading.open(element))
            return settings.number("bend", 0), settings.number("twist", 0), settings.is_true("flat")
    return 0.0, 0.0, False
