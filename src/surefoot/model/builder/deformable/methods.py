"""Add cables, cloth, soft solids and soil."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ModelError
from surefoot.geometry.elements import lumped
from surefoot.model.builder.deformable import cables
from surefoot.model.builder.deformable.bodies import Host, add_segments, add_vertices, fix
from surefoot.model.builder.deformable.checks import (
    checked_elements,
    checked_indices,
    checked_material,
    checked_points,
)
from surefoot.model.builder.deformable.soil import soil_part
from surefoot.model.builder.parts import WORLD
from surefoot.model.soil import Soil

DAMPING = 0.01  # s: about rubber's, at a few hertz


class Deformables(Host):
    """The methods of `SceneBuilder` that add cables, cloth, solids and soil."""

    def add_cable(
        self,
        name: str,
        points: ArrayLike,
        *,
        radius: float,
        density: float,
        young: float,
        poisson: float = 0.3,
        damping: float = DAMPING,
        friction: float = 1.0,
        straight: bool = False,
        closed: bool = False,
        self_collision: bool = True,
        group: int = 1,
        mask: int = 1,
        colour: ArrayLike = (0.85, 0.45, 0.15),
    ) -> str:
        """Add a round rod that stretches, bends and twists.

        Its segment k is the body `f"{name}_{k}"`, with a free joint and a capsule.

        Args:
            name: A new one among the cables, cloths and solids.
            points: (count, 3), in m, in the world: its vertices, from one end to the other.
            radius: In m.
            density: In kg/m³.
            young: Young's modulus, in Pa.
            poisson: Poisson's ratio, which sets its resistance to twisting.
            damping: In s: its viscosity over its stiffness.
            friction: Coulomb's coefficient.
            straight: Whether it springs back to a straight line, and not to its `points`.
            closed: Whether one more segment joins its last point to its first.
            self_collision: Whether it touches itself.
            group: As for a shape.
            mask: As for a shape.
            colour: Red, green and blue, from 0 to 1.

        Returns:
            Its name.
        """
        subject = f"cable {name!r}"
        rest = checked_points(f"{subject}: points", points)
        count = len(rest) - (not checks.flag(f"{subject}: closed", closed))
        pairs = (np.arange(count)[:, None] + [0, 1]) % len(rest)
        elements = checked_elements(subject, rest, pairs, 2)
        radius = checks.positive(f"{subject}: radius", radius)
        substance = checked_material(
            subject,
            colour,
            self_collision,
            young=young,
            poisson=poisson,
            density=density,
            damping=damping,
            friction=friction,
            group=group,
            mask=mask,
            thickness=2 * radius,
        )
        is_straight = checks.flag(f"{subject}: straight", straight)
        add_segments(self, name, rest, elements, substance, is_straight=is_straight)
        return name

    def add_cloth(
        self,
        name: str,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        thickness: float,
        density: float,
        young: float,
        poisson: float = 0.3,
        damping: float = DAMPING,
        friction: float = 1.0,
        self_collision: bool = True,
        group: int = 1,
        mask: int = 1,
        colour: ArrayLike = (0.25, 0.45, 0.8),
    ) -> str:
        """Add a thin sheet that stretches and bends. It has no stress in the shape that is given.

        Its vertex k is the body `f"{name}_{k}"`, with a translational joint.

        Args:
            name: A new one among the cables, cloths and solids.
            vertices: (count, 3), in m, in the world.
            triangles: (count, 3): rows of `vertices`, in either order.
            thickness: In m.
            density: In kg/m³.
            young: Young's modulus, in Pa.
            poisson: Poisson's ratio.
            damping: In s: its viscosity over its stiffness.
            friction: Coulomb's coefficient.
            self_collision: Whether it touches itself.
            group: As for a shape.
            mask: As for a shape.
            colour: Red, green and blue, from 0 to 1.

        Returns:
            Its name.
        """
        subject = f"cloth {name!r}"
        rest = checked_points(f"{subject}: vertices", vertices)
        elements = checked_elements(subject, rest, triangles, 3)
        thickness = checks.positive(f"{subject}: thickness", thickness)
        substance = checked_material(
            subject,
            colour,
            self_collision,
            young=young,
            poisson=poisson,
            density=density,
            damping=damping,
            friction=friction,
            group=group,
            mask=mask,
            thickness=thickness,
        )
        masses = density * thickness * lumped(rest, elements)
        add_vertices(self, name, rest, elements, masses, substance | {"radius": thickness / 2})
        return name

    def add_solid(
        self,
        name: str,
        vertices: ArrayLike,
        tetrahedra: ArrayLike,
        *,
        density: float,
        young: float,
        poisson: float = 0.3,
        damping: float = DAMPING,
        friction: float = 1.0,
        self_collision: bool = True,
        group: int = 1,
        mask: int = 1,
        colour: ArrayLike = (0.35, 0.7, 0.4),
    ) -> str:
        """Add a soft body of a neo-Hookean material. It has no stress in the shape that is given.

        Its vertex k is the body `f"{name}_{k}"`, with a translational joint.

        Args:
            name: A new one among the cables, cloths and solids.
            vertices: (count, 3), in m, in the world.
            tetrahedra: (count, 4): rows of `vertices`. The first three of each go anticlockwise as
                seen from the fourth.
            density: In kg/m³.
            young: Young's modulus, in Pa.
            poisson: Poisson's ratio.
            damping: In s: its viscosity over its stiffness.
            friction: Coulomb's coefficient.
            self_collision: Whether it touches itself.
            group: As for a shape.
            mask: As for a shape.
            colour: Red, green and blue, from 0 to 1.

        Returns:
            Its name.
        """
        subject = f"solid {name!r}"
        rest = checked_points(f"{subject}: vertices", vertices)
        elements = checked_elements(subject, rest, tetrahedra, 4)
        substance = checked_material(
            subject,
            colour,
            self_collision,
            young=young,
            poisson=poisson,
            density=density,
            damping=damping,
            friction=friction,
            group=group,
            mask=mask,
        )
        masses = density * lumped(rest, elements)
        add_vertices(self, name, rest, elements, masses, substance | {"radius": 0.0})
        return name

    def pin(self, name: str, indices: ArrayLike, body: str = WORLD) -> None:
        """Fix some vertices to a body, where they now are. Two neighbours of a cable clamp it.

        Args:
            name: Of a cable, a cloth or a solid.
            indices: The number of a vertex, a list of them, or a NumPy mask. Negative numbers count
                from the end.
            body: The name of a body, or "world".
        """
        own = self.parts.deformables[checks.one_of("deformable", name, self.parts.deformables)]
        subject, count = f"{own.type} {name!r}", len(own.rest)
        self.parts.require_body(body)
        if getattr(indices, "dtype", None) == np.dtype(bool) and np.shape(indices) == (count,):
            indices = np.flatnonzero(indices)
        given = checks.numbers(f"{subject}: indices", indices)
        given = np.where((given < 0) & (given >= -count), given + count, given)
        vertices = np.unique(checked_indices(f"{subject}: indices", given, count))
        for k in own.pinned.intersection(vertices.tolist()):
            raise ModelError(f"{subject}: vertex {k} is pinned already")
        ancestor, members = body, {*(own.segments or own.bodies)}
        while ancestor != WORLD and ancestor not in members:
            ancestor = self.parts.bodies[ancestor].parent
        if ancestor != WORLD:
            raise ModelError(f"{subject} cannot be pinned to {body!r}, which moves with it")

        own = replace(own, pinned=own.pinned.union(vertices.tolist()))
        if own.type == "cable":
            own = cables.pinned_to(self.parts, own, vertices, body)
            fixed = [x for x, held in zip(own.segments, cables.clamped(own), strict=True) if held]
            touching = (k for k in vertices if cables.may_touch(self.parts, own, k, body))
            near = dict.fromkeys(x for k in touching for x in cables.segments_near(own, k))
            self.parts.exclusions += [(body, segment) for segment in near]
        else:
            fixed = [own.bodies[k] for k in vertices]
        fix(self, [each for each in fixed if each in self.parts.joints], body)
        self.parts.deformables[name] = own

    def add_soil(
        self,
        size: ArrayLike = (4.0, 4.0),
        *,
        cell: float = 0.02,
        soil: str | Soil = "mid",
        endless: bool = False,
        group: int = 1,
        mask: int = 1,
    ) -> None:
        """Add a ground that yields, and keeps ruts. Its surface is z = 0.

        Args:
            size: (2,), in m: the whole length and width, about the origin, in which ruts stay.
                The soil goes on beyond that, but keeps none.
            cell: In m: the width of a cell of the ruts, and of the patches that shapes press with.
            soil: "soft", "mid", "hard", or a `Soil`.
            endless: Whether ruts stay everywhere, until a new one is made a whole `size` away.
            group: As for a shape.
            mask: As for a shape.
        """
        if self.parts.soil:
            raise ModelError("a model has one soil at most")
        self.parts.soil = soil_part(size, cell, soil, endless, group, mask)
