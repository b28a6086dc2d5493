"""Resize the content of frames with a `scale` or a `massscale`, by rewriting its attributes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.classes import MAIN
from surefoot.formats.mjcf.parse.document import Document, KeyMap
from surefoot.formats.mjcf.parse.placement import (
    full_inertia,
    read_pose,
    read_rotation,
    read_solid,
    unit,
)
from surefoot.formats.mjcf.parse.references import Name, adopt, asset_name, own_name
from surefoot.formats.mjcf.parse.scales import (
    Scale,
    Units,
    multiply,
    scale_coordinate,
    scale_solimp,
    write,
)
from surefoot.formats.mjcf.parse.settings import GEOM_FRICTION
from surefoot.formats.xml.tree import Element
from surefoot.geometry.pose import ORIGIN, Pose
from surefoot.model.builder.tables import WATER
from surefoot.model.types import SITE_TYPES


class ScaledTree:
    """Scales the tree, and keeps each named element's scale and each joint's units."""

    def __init__(self, document: Document) -> None:
        self.document, self._settings = document, document.source.settings
        self.scales: dict[Name, Scale] = {}
        self.units: dict[Name, Units] = {}
        self.sliding: set[Name] = set()
        self._assets = {(x.tag, asset_name(x)): x for x in document.listed("asset")}
        self._instances: dict[tuple[Element, bytes], str] = {}
        # Each with the pose of its frames in the world, before and after they are scaled.
        pending = [(x, MAIN, Scale(), Pose(), Pose()) for x in document.listed("worldbody")]
        while pending:
            element, enclosing, scale, before, after = pending.pop()
            attributes = self.open(element, element.tag, enclosing)
            if element.tag in ("body", "frame"):
                if element.tag == "body" and scale.frames:
                    self._map_keys(attributes, scale, before, after)
                before @= read_pose(attributes, self._settings)
                scale = self._place(attributes, scale)
                after @= read_pose(attributes, self._settings)
                scale = scale.within(attributes) if element.tag == "frame" else scale
                enclosing = document.source.classes.named_by(element, "childclass", enclosing)
                pending += [(x, enclosing, scale, before, after) for x in element.children]
            elif scale.frames:
                self._rewriters.get(element.tag, self._place)(attributes, scale)
            if name := own_name(element):
                self.scales[name] = scale
                if element.tag == "joint" and attributes.text("type", "") == "slide":
                    self.sliding.add(name)

    def open(self, element: Element, kind: str, enclosing: str = MAIN) -> Attributes:
        return Attributes(element, self.document.source.classes.inherited(element, kind, enclosing))

    @property
    def _rewriters(self) -> dict[str, Callable[[Attributes, Scale], object]]:
        return {
            "geom": self._geom,
            "site": self._site,
            "joint": self._joint,
            "inertial": self._inertial,
        }

    def _place(self, attributes: Attributes, scale: Scale) -> Scale:
        """Scale an element's position, and return the scale in its own axes."""
        if not scale.frames:
            return scale
        if attributes.has("pos"):
            write(attributes, "pos", scale.stretch @ attributes.numbers("pos", 3))
        return scale.turned(read_rotation(attributes, self._settings))

    def _map_keys(self, body: Attributes, scale: Scale, before: Pose, after: Pose) -> None:
        """A key gives the position in the world of a free or a mocap body."""
        linear = before.matrix @ scale.stretch @ before.matrix.T
        offset = after.position - linear @ before.position
        self.document.key_maps[body.element] = KeyMap(linear, offset)

    def _joint(self, joint: Attributes, scale: Scale) -> None:
        self._place(joint, scale)
        kind = joint.text("type", "hinge").strip()
        if kind == "free":  # MuJoCo does not scale its forces
            return
        factor, is_aligned = scale.along(unit(joint, "axis", joint.numbers("axis", 3, (0, 0, 1))))
        if kind != "ball" and not is_aligned:
            raise joint.error("must be along an axis of the frame that stretches it")
        units = scale.sliding(factor) if kind == "slide" else scale.turning()
        scale_coordinate(joint, units)
        if kind == "slide":
            self.document.key_maps[joint.element] = KeyMap(np.array([[factor]]), np.zeros(1))
        if name := own_name(joint.element):
            self.units[name] = units

    def _inertial(self, inertial: Attributes, scale: Scale) -> None:
        own = self._place(inertial, scale)
        multiply(inertial, "mass", scale.mass)
        if own is scale and not np.ptp(np.linalg.eigvals(scale.stretch).real):
            for name in ("diaginertia", "fullinertia"):
                multiply(inertial, name, scale.mass * scale.length**2)
            return
        given = np.r_[inertial.numbers("diaginertia", 3, ORIGIN), ORIGIN]
        inertia = full_inertia(inertial.numbers("fullinertia", 6, given.tolist()))
        axes = scale.stretch @ read_pose(inertial, self._settings).matrix
        spread = scale.mass * axes @ (np.trace(inertia) / 2 * np.eye(3) - inertia) @ axes.T
        inertia = np.trace(spread) * np.eye(3) - spread
        kept = inertial.element.attributes.items()
        inertial.element.attributes = {n: x for n, x in kept if n in ("pos", "mass")}
        write(inertial, "fullinertia", inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])

    def _site(self, site: Attributes, scale: Scale) -> None:
        kind = site.text("type", "sphere").strip()
        self._solid(site, scale, kind if kind in SITE_TYPES else "sphere")

    def _geom(self, geom: Attributes, scale: Scale) -> None:
        kind, length = geom.text("type", "sphere").strip(), scale.length
        is_shell = geom.is_true("shellinertia")
        if kind in SITE_TYPES and not geom.has("mesh"):
            is_exact = self._solid(geom, scale, kind)
        else:
            factors, is_exact = _by_axis(self._place(geom, scale))
            if kind == "plane":
                multiply(geom, "size", factors)
            elif asset := self._instance(geom, "hfield" if kind == "hfield" else "mesh", factors):
                is_shell |= asset.text("inertia", "") == "shell"
        if not is_exact and geom.has("mesh"):
            cause = "a mesh that is not along the axes of the frame that stretches it"
            self.document.losses.append((geom.element, f"{cause} is not supported"))
        elif not is_exact:
            raise geom.error(f"a {kind} cannot take the shape that its frame stretches it to")
        multiply(geom, "mass", scale.mass)
        multiply(geom, "density", scale.mass / length ** (2 if is_shell else 3), [WATER])
        multiply(geom, "friction", [1, length, length], GEOM_FRICTION)
        multiply(geom, "surfacevel", np.repeat([length, 1], 3))
        scale_contact(geom, length, scale.sliding().force)

    def _solid(self, solid: Attributes, scale: Scale, kind: str) -> bool:
        """Resize a primitive, and return whether it has exactly the stretched shape."""
        pose, size = read_solid(solid, self._settings, kind)
        (x, y, z), is_exact = _by_axis(scale.turned(pose.rotation))
        is_round, across = bool(np.isclose(x, y)), np.sqrt(x * y)
        if solid.has("fromto"):
            write(solid, "fromto", solid.numbers("fromto", 6).reshape(2, 3) @ scale.stretch.T)
            write(solid, "size", size[0] * across)
            return is_exact and is_round
        self._place(solid, scale)
        factors = {1: [scale.length], 2: [across, z], 3: [x, y, z]}[len(size)]
        write(solid, "size", size * factors)
        return is_exact and {1: is_round and np.isclose(x, z), 2: is_round, 3: True}[len(size)]

    def _instance(self, geom: Attributes, tag: str, factors: Floats) -> Attributes | None:
        """Give the geom a scaled copy of its asset."""
        if (asset := self._assets.get((tag, name := geom.text(tag, "")))) is None:
            return None
        if (key := (asset, factors.tobytes())) not in self._instances:
            self._instances[key] = f"{name}@{len(self._instances) + 1}"
            copy = replace(asset, attributes=asset.attributes | {"name": self._instances[key]})
            self.document.budget.spend([copy], geom.element)
            adopt(self.document.sections("asset")[-1], copy)
            if tag == "mesh":
                multiply(self.open(copy, tag), "scale", factors, (1, 1, 1))
            else:
                multiply(Attributes(copy), "size", factors[[0, 1, 2, 2]])
        geom.element.attributes[tag] = self._instances[key]
        return self.open(asset, tag)


def scale_contact(contact: Attributes, length: float, force: float) -> None:
    """Scale the margin, adhesion and `solimp` of a geom or a pair."""
    multiply(contact, "margin", length)
    multiply(contact, "adhesion", force)
    scale_solimp(contact, length)


def _by_axis(scale: Scale) -> tuple[Floats, bool]:
    factors, aligned = zip(*map(scale.along, np.eye(3)), strict=True)
    return np.array(factors), all(aligned)
