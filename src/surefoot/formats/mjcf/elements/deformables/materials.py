"""Read a flex's material: its `<elasticity>`, `<edge>` and `<contact>`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.mjcf.elements.geoms import collision_bits
from surefoot.formats.mjcf.elements.softness import read_softness
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.settings import GEOM_FRICTION
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.elements import edges_of, measures
from surefoot.model.builder.deformable.checks import checked_material
from surefoot.model.builder.deformable.methods import DAMPING
from surefoot.model.default_pose import STANDARD_GRAVITY
from surefoot.model.softness import SOLIMP, SOLREF

GREY = 0.5, 0.5, 0.5  # the colour of a deformable that has none
# The strain of an inextensible flex under all of its own weight, by its dimension.
_HARD_STRAIN = {1: 1e-5, 2: 1e-3, 3: 1e-3}


def _child(reading: Reading, flex: Attributes, tag: str) -> Attributes:
    """A child's attributes, over those of its default classes. The child may be absent."""
    *inherited, own = ([x for x in layer.children if x.tag == tag] for layer in flex.layers)
    element = own[0] if own else flex.element.synthetic(tag)
    reading.opened.append(found := Attributes(element, [x for each in inherited for x in each]))
    return found


@dataclass
class Flex:
    """A flex's mesh, with its points in the world, and its mass."""

    attributes: Attributes
    points: Floats
    elements: Integers
    mass: float
    vertex_mass: float
    colour: Any

    @property
    def dim(self) -> int:
        return int(self.elements.shape[1] - 1)

    @property
    def size(self) -> float:
        """Its length, area or volume."""
        return float(measures(self.points, self.elements).sum())


def rod_stiffness(mass: float, length: float) -> float:
    """E A of a cable that must not stretch, in N. It may have to carry more than itself."""
    return max(mass, 0.1 * length) * STANDARD_GRAVITY / _HARD_STRAIN[1]


def flex_material(reading: Reading, flex: Flex, equality: Attributes | None) -> dict[str, Any]:
    """The builder's material. `equality` is the constraint on the flex's edges, if any."""
    own, dim = flex.attributes, flex.dim
    elasticity, edge, contact = (_child(reading, own, x) for x in ("elasticity", "edge", "contact"))
    kind = edge.choice("equality", ("false", "true", "vert", "strain"), "false")
    if kind in ("vert", "strain"):
        raise UnsupportedError(f"equality {kind!r} is not supported")
    _refuse_unsupported(elasticity, contact, dim)
    equality = equality or (edge if kind == "true" and reading.is_on("equality") else None)

    radius, young = own.number("radius", 0.005), elasticity.number("young", 0)
    if radius < 0 or (radius == 0 and dim < 3) or young < 0:
        raise own.error(f"a radius of {radius:g} with a Young's modulus of {young:g} is impossible")
    modes = elasticity.choice("elastic2d", ("none", "bend", "stretch", "both"), "none")
    stretches = young > 0 and {1: False, 2: modes in ("stretch", "both"), 3: True}[dim]
    bends = young > 0 and {1: True, 2: modes in ("bend", "both"), 3: False}[dim]
    thickness = elasticity.number("thickness", -1)
    if dim == 2 and (stretches or bends) and thickness <= 0:
        raise elasticity.error("needs a positive thickness")
    thickness = {1: 2 * radius, 2: thickness if thickness > 0 else 2 * radius, 3: 0.0}[dim]
    section = {1: np.pi * radius**2, 2: thickness, 3: 1.0}[dim]

    damping, poisson = elasticity.number("damping", 0), elasticity.number("poisson", 0)
    stiffness, lag = _of_edges(reading, flex, edge, equality)
    if dim == 1 and not stiffness and not young:
        raise UnsupportedError("nothing holds its vertices together")
    if dim > 1 and not stiffness and not stretches:
        cause = "elastic2d leaves out its stretch" if young else "it has no elasticity"
        reading.note("assumed", own.element, f"nothing holds its vertices together, since {cause}")
    young = young or stiffness / section or 1.0
    stretch = stretches + stiffness / (young * section) if stiffness or dim > 1 else 1.0
    twist = bends * (elasticity.number("shear", 0) * 2 * (1 + poisson) / young or 1)
    friction = contact.leading("friction", GEOM_FRICTION)[0]
    group, mask = collision_bits(contact)
    touches = reading.is_on("contact")
    found = checked_material(
        "its material",
        flex.colour,
        contact.text("selfcollide", "auto") != "none",
        young=young,
        poisson=poisson,
        density=flex.mass / (section * flex.size),
        damping=damping,
        friction=friction if reading.options.friction is None else reading.options.friction,
        group=touches * group,
        mask=touches * mask,
        condim=contact.whole("condim", 3),
        thickness=thickness,
        factors=[stretch, float(bends), twist],
        stretch_damping=max(lag - damping, 0),
    )
    return found | {"radius": radius} if dim > 1 else found


def _refuse_unsupported(elasticity: Attributes, contact: Attributes, dim: int) -> None:
    causes = {
        "a flex that yields": elasticity.array("yield").any(),
        "a section of type 'box'": elasticity.text("section", "circle") != "circle",
        "a shear modulus of cloth": dim == 2 and elasticity.number("shear", 0),
        "a flex's adhesion": contact.number("adhesion", 0),
    }
    for what in (what for what, is_used in causes.items() if is_used):
        raise UnsupportedError(f"{what} is not supported")


def _of_edges(
    reading: Reading, flex: Flex, edge: Attributes, equality: Attributes | None
) -> tuple[float, float]:
    """The modulus times the section that matches its edges' springs, and their damping in s."""
    edges = edges_of(flex.elements)
    lengths = measures(flex.points, edges)
    stiffness, damping = edge.number("stiffness", 0), edge.number("damping", 0)
    # Under an even strain, the springs and the material hold the same energy.
    per_spring = float(lengths @ lengths) / flex.size / {1: 1, 2: 3, 3: 6}[flex.dim]
    if equality:
        soft = read_softness(reading, equality)
        if soft["solref"] is None and reading.options.contact != "mujoco":
            width = flex.size ** (1 - 1 / flex.dim)
            hard = flex.mass * STANDARD_GRAVITY / (_HARD_STRAIN[flex.dim] * width)
            return rod_stiffness(flex.mass, flex.size) if flex.dim == 1 else hard, DAMPING
        time, ratio = SOLREF if soft["solref"] is None else soft["solref"]
        most = min((SOLIMP if soft["solimp"] is None else soft["solimp"])[1], 0.9999)
        time = max(time, 2 * reading.settings.timestep) if time > 0 else time
        mass = flex.vertex_mass / 2 / (1 - most)
        stiffness += mass * (1 / (time * ratio) ** 2 if time > 0 else -time)
        damping += mass * (2 / time if time > 0 else -ratio)
    if damping and not stiffness:
        reading.unsupported(edge.element, "a damper on edges that have no spring is not supported")
    if stiffness and flex.dim > 1:
        message = "its edges' springs are an elastic material"
        reading.note("assumed", flex.attributes.element, message)
    return stiffness * per_spring, damping / stiffness if stiffness else 0.0
