"""Read `<flexcomp>` and `<flex>`. One of dimension 1 is a cable, of 2 a cloth and of 3 a solid."""

from collections import defaultdict
from typing import Any

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.formats.mjcf.elements.bodies import Placed, Tree
from surefoot.formats.mjcf.elements.deformables import meshes
from surefoot.formats.mjcf.elements.deformables.composite import add_composite
from surefoot.formats.mjcf.elements.deformables.materials import GREY, Flex, flex_material
from surefoot.formats.mjcf.elements.geoms import Geoms
from surefoot.formats.mjcf.elements.visuals import Visuals
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.parse.placement import read_pose
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.elements import measures
from surefoot.geometry.pose import Pose
from surefoot.model.builder.deformable import cables
from surefoot.model.builder.deformable.bodies import add_segments, add_vertices
from surefoot.model.builder.deformable.checks import (
    checked_elements,
    checked_indices,
    checked_points,
)
from surefoot.model.builder.tables import static_bodies


class Flexes:
    def __init__(self, reading: Reading, tree: Tree, geoms: Geoms, visuals: Visuals) -> None:
        self._reading, self._tree, self._geoms, self._visuals = reading, tree, geoms, visuals
        own = (x for x in reading.section("equality") if x.tag == "flex")
        self._equalities = {x.attributes.get("flex"): x for x in own}

    def add(self) -> None:
        reading = self._reading
        for parent, placed in self._tree.generators:
            kind = "flex" if placed.element.tag == "flexcomp" else None
            with reading.if_supported(own := reading.open(placed.element, kind, placed.enclosing)):
                _require_unscaled(placed)
                frame = reading.parts.world_pose(parent) @ placed.frame
                if kind:
                    self._add_flexcomp(own, parent, frame @ read_pose(own, reading.settings))
                else:
                    add_composite(
                        reading, self._tree, self._visuals, own, placed.enclosing, parent, frame
                    )
        for element in (x for x in reading.section("deformable") if x.tag == "flex"):
            with reading.if_supported(own := reading.open(element, "flex")):
                self._add_flex(own)

    def _add_flexcomp(self, own: Attributes, parent: str, frame: Pose) -> None:
        if (dofs := own.text("dof", "full")) != "full" or own.is_true("rigid"):
            what = "a rigid flex" if dofs == "full" else f"dof {dofs!r}"
            raise UnsupportedError(f"{what} is not supported")
        own.skip("inertiabox")
        points, elements = meshes.generated(self._reading, self._geoms, own)
        if (mass := own.number("mass", 1)) <= 0:
            raise own.error("mass must be positive")
        name, pinned = own.text("name"), self._pinned(own, len(points))
        names = [f"{name}_{k}" for k in range(len(points))]
        points = frame.position + points @ frame.matrix.T
        masses = np.full(len(points), mass / len(points))
        masses[pinned] *= elements.shape[1] == 2  # MuJoCo gives a pinned point none
        self._add(name, own, points, elements, names, masses, {parent: pinned}, {})

    def _pinned(self, own: Attributes, count: int) -> list[int]:
        found: list[int] = []
        for pin in (self._reading.open(x) for x in own.element.children if x.tag == "pin"):
            dim = meshes.dimension(own)
            for name, width in (("id", 1), ("range", 2), ("grid", dim), ("gridrange", 2 * dim)):
                if not pin.has(name):
                    continue
                shape = meshes.grid_counts(own)[:dim] if "grid" in name else np.array([count])
                rows = meshes.indices_of(pin, name, width)
                rows = rows.reshape(-1, 2 if "range" in name else 1, len(shape))
                if ((rows < 0) | (rows >= shape)).any() or shape.prod() != count:
                    raise pin.error(f"{name} is outside the {' × '.join(map(str, shape))} points")
                numbers = np.arange(count).reshape(shape)
                for row in rows:
                    found += numbers[*map(slice, row[0], row[-1] + 1)].ravel().tolist()
        return found

    def _add_flex(self, own: Attributes) -> None:
        """Read a `<flex>`. A vertex replaces a body on three slides, and is pinned to others."""
        reading, parts = self._reading, self._reading.parts
        if own.has("node"):
            raise UnsupportedError("a flex with nodes is not supported")
        bodies = own.text("body").split()
        if len(set(bodies)) == 1:
            raise UnsupportedError("a rigid flex is not supported")
        for body in bodies:
            parts.require_body(body)
        offsets = own.numbers("vertex", 3 * len(bodies), [0] * 3 * len(bodies)).reshape(-1, 3)
        points = np.array(
            [self._tree.poses[b].apply(x) for b, x in zip(bodies, offsets, strict=True)]
        )
        elements = meshes.indices_of(own, "element", meshes.dimension(own) + 1)
        name, sliders = own.text("name", "") or reading.names.new("flex", "flex"), self._sliders()
        names, masses, pins = [], [], defaultdict[str, list[int]](list)
        for k, (body, offset) in enumerate(zip(bodies, offsets, strict=True)):
            is_free = body in sliders and bodies.count(body) == 1 and not offset.any()
            names.append(body if is_free else reading.names.new("body", f"{name}_{k}"))
            masses.append(parts.bodies[body].mass if is_free else 0.0)
            if not is_free:
                pins[body].append(k)
        self._add(name, own, points, elements, names, np.array(masses), pins, sliders)

    def _sliders(self) -> dict[str, list[str]]:
        """The bodies that are only a point mass on three free slides, with the slides' names."""
        parts, joints = self._reading.parts, defaultdict(list)
        for joint in self._tree.joints:
            if own := parts.joints.get(joint.name):
                joints[own.body].append(own)
        taken = {x.parent for x in parts.bodies.values()} | {x.body for x in parts.shapes}
        taken |= {x.body for x in parts.visuals} | {x.body for x in parts.sites.values()}
        static = static_bodies(parts)
        named = {x.name for x in self._tree.joints if x.attributes.has("name")}
        return {
            body: [x.name for x in own]
            for body, own in joints.items()
            if len(own) == 3 and body not in taken and parts.bodies[body].parent in static
            if all(
                x.type == "prismatic" and x.upper - x.lower == np.inf and x.name not in named
                for x in own
            )
            if not any(x.damping or x.armature or x.stiffness or x.extra["friction"] for x in own)
        }

    def _add(
        self,
        name: str,
        own: Attributes,
        points: Floats,
        elements: Integers,
        names: list[str],
        masses: Floats,
        pins: dict[str, list[int]],
        sliders: dict[str, list[str]],
    ) -> None:
        reading, builder, subject = self._reading, self._reading.builder, "its mesh"
        points = checked_points(f"{subject}: its points", points)
        elements = checked_indices(f"{subject}: its elements", elements, len(points))
        if elements.shape[1] == 4:  # MJCF takes either order
            is_inverted = measures(points, elements)[:, None] < 0
            elements = np.where(is_inverted, elements[:, [0, 2, 1, 3]], elements)
        elements = checked_elements(subject, points, elements, elements.shape[1])
        chain = (np.arange(len(elements))[:, None] + [0, 1]) % len(points)
        if elements.shape[1] == 2 and not np.array_equal(elements, chain):
            raise UnsupportedError("a flex of dimension 1 is supported only as one chain, in order")
        colour = self._visuals.colour(own)
        own.skip("flatskin", "elemtexcoord")
        # A cable's segments take half of each of their ends' masses, which leaves two halves over.
        ends = masses[[0, -1]] / 2 * (elements.shape[1] == 2 and len(points) > len(elements))
        mass = float(masses.sum() - ends.sum()) or 1e-3
        flex = Flex(
            own, points, elements, mass, float(masses.max()), GREY if colour is None else colour[:3]
        )
        values = flex_material(reading, flex, self._equality(name))
        for body in (x for x in names if x in sliders):
            del reading.parts.bodies[body]
            for joint in sliders[body]:
                del reading.parts.joints[joint]
            reading.names.are_complete = False
        if flex.dim == 1:
            material: Any = {"condim": values["condim"]}
            add_segments(
                builder,
                name,
                points,
                elements,
                values,
                names=names[: len(elements)],
                material=material,
            )
            if len(names) > len(elements):
                end = measures(points, elements)[-1] * cables.ALONG
                builder.add_body(
                    names[-1], names[-2], position=end, mass=ends[1], inertia=np.zeros(3)
                )
                start = reading.names.new("body", f"{name}_start")
                builder.add_body(start, names[0], mass=ends[0], inertia=np.zeros(3))
        else:
            add_vertices(builder, name, points, elements, masses, values, names)
        for body, vertices in pins.items():
            builder.pin(name, vertices, body)
        self._tree.add_generated(reading, own.element, names)

    def _equality(self, flex: str) -> Attributes | None:
        if (element := self._equalities.get(flex)) is None:
            return None
        own = self._reading.open(element, "equality")
        own.skip("flex")
        self._reading.fully_read.add(element)
        is_active = own.is_true("active", default=True) and self._reading.is_on("equality")
        return own if is_active else None


def _require_unscaled(placed: Placed) -> None:
    element = placed.element.parent
    while element:
        if element.tag == "frame" and element.attributes.keys() & {"scale", "massscale"}:
            raise UnsupportedError("a frame's scale does not reach it")
        element = element.parent
