"""Add collision shapes, the exceptions to what touches what, and visuals."""

from typing import Unpack

from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError, ModelError
from surefoot.files import PathLike, as_path
from surefoot.geometry.pose import ORIGIN, UNTURNED, Pose
from surefoot.geometry.shapes import checked_size, geometry
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model.builder.material import (
    DEFAULT_FRICTION,
    Material,
    by_direction,
    checked_material,
    reframed,
)
from surefoot.model.builder.parts import WORLD, Pair, Parts, Shape, require_new
from surefoot.model.softness import checked_softness
from surefoot.model.terrain import Terrain
from surefoot.model.types import SITE_TYPES
from surefoot.model.visuals import Visual


class Shapes:
    """The methods of `SceneBuilder` that add shapes, pairs and visuals."""

    parts: Parts

    def add_shape(
        self,
        body: str,
        type: str,
        size: ArrayLike = (),
        *,
        name: str = "",
        vertices: ArrayLike | None = None,
        triangles: ArrayLike | None = None,
        heights: ArrayLike | None = None,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        **material: Unpack[Material],
    ) -> None:
        """Give a body a collision shape.

        Args:
            body: The body's name, or "world".
            type: "sphere", "capsule", "cylinder", "ellipsoid", "box", "hull", "mesh",
                "heightfield", or "plane", which faces +z. A mesh that can move becomes its hull.
            size: In m: a sphere's radius, a capsule's or cylinder's radius and half-length along z,
                an ellipsoid's three semi-axes, a box's three half-extents, or a height field's two.
                A hull, a mesh and a plane have none.
            name: A new one among the shapes, or empty. `add_pair` needs one.
            vertices: (count, 3), in m: the points that a hull is wrapped round, or a mesh's.
            triangles: (count, 3): the rows of `vertices` that make each of a mesh's triangles.
            heights: (along x, along y), in m: a height field's grid, which is spread over its size.
            position: (3,), in m: its origin in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the body's frame.
            **material: `friction`, `stiffness`, `restitution`, `colour` and the other options that
                "Materials" in docs/models.md lists.
        """
        checks.one_of("shape type", type, SIZE_MEANINGS)
        self.parts.require_body(body)
        if name != "":
            require_new("shape", name, self.parts.shape_names)
        subject = f"{type} on body {body!r}"
        pose = Pose.checked(subject, position, rotation)
        form = geometry(subject, type, size, vertices, heights, triangles)
        fields = checked_material(subject, material)
        if vertices is not None:
            pose, fields = pose @ Pose(form.centre), reframed(fields, Pose(form.centre))
        self.parts.shapes.append(Shape.of(name, body, type, pose, form, **fields))

    def add_ground(self, **material: Unpack[Material]) -> None:
        """Add the plane z = 0.

        Args:
            **material: `friction`, `stiffness`, `restitution`, `colour` and the other options that
                "Materials" in docs/models.md lists.
        """
        self.add_shape(WORLD, "plane", **material)

    def add_terrain(
        self, terrain: Terrain, *, position: ArrayLike = ORIGIN, **material: Unpack[Material]
    ) -> None:
        """Add a height field to the world.

        Args:
            terrain: Its heights.
            position: (3,), in m: where the terrain's origin is in the world.
            **material: `friction`, `stiffness`, `restitution`, `colour` and the other options that
                "Materials" in docs/models.md lists.
        """
        if not isinstance(terrain, Terrain):
            raise ArgumentError(f"terrain must be a Terrain, not {terrain.__class__.__name__}")
        size, heights = terrain.size / 2, terrain.heights
        self.add_shape(WORLD, "heightfield", size, heights=heights, position=position, **material)

    def exclude(self, first: str, second: str) -> None:
        """Let the shapes of two bodies pass through each other.

        Args:
            first: A body's name, or "world", which has the ground.
            second: Another's.
        """
        self.parts.require_two_bodies("exclude", first, second)
        self.parts.exclusions.append((first, second))

    def add_pair(
        self,
        first: str,
        second: str,
        friction: ArrayLike = DEFAULT_FRICTION,
        *,
        margin: float = 0.0,
        gap: float = 0.0,
        solref: ArrayLike | None = None,
        solimp: ArrayLike | None = None,
        **parameters: ArrayLike,
    ) -> None:
        """Let two named shapes touch whatever else forbids it.

        The shapes' own friction, adhesion, `margin`, `gap`, `solref` and `solimp` do not count
        between them.

        Args:
            first: A shape's name.
            second: Another's.
            friction: Coulomb's coefficient, or that and the torsional and the rolling friction, in
                m. Five numbers are as in MJCF: sliding along each of two tangents, torsional, and
                rolling about each.
            margin: In m: the distance at which forces begin.
            gap: In m: how much further adhesion reaches.
            solref: (2,), as in MJCF. This or `solimp` asks for MuJoCo's soft law in the place of a
                stiffness.
            solimp: Up to 5 numbers, as in MJCF.
            **parameters: Any further parameter of a pair that the schema declares, named without
                its prefix `pair_`, such as `adhesion` in N or `anisotropy`.
        """
        subject = f"pair of {first!r} and {second!r}"
        for name in (first, second):
            checks.one_of("shape", name, self.parts.shape_names)
        if first == second or any({*each.shapes} == {first, second} for each in self.parts.pairs):
            raise ModelError(f"{subject}: the shapes must differ, and be no pair yet")
        frictions = checks.numbers(what := f"{subject}: friction", friction)
        if frictions.shape == (5,):
            checks.non_negative(what, (five := checks.finite(what, frictions, (5,))).min())
            frictions, ratios = by_direction(five)
            for name in ratios.keys() & parameters.keys():
                raise ArgumentError(f"{subject}: give five frictions or {name}, but not both")
            parameters |= ratios
        frictions = checks.padded(what, frictions, 3)
        values = Pair.checked(subject, parameters, friction=frictions, margin=margin, gap=gap)
        softness = checked_softness(f"{subject}: ", solref, solimp)
        self.parts.pairs.append(Pair.of((first, second), softness=softness, **values))

    def add_visual(
        self,
        body: str,
        type: str,
        size: ArrayLike = 1.0,
        *,
        mesh: PathLike | None = None,
        position: ArrayLike = ORIGIN,
        rotation: ArrayLike = UNTURNED,
        colour: ArrayLike | None = None,
    ) -> None:
        """Add a shape that only the viewer draws.

        Args:
            body: The body's name, or "world".
            type: "sphere", "capsule", "cylinder", "ellipsoid", "box" or "mesh".
            size: In m, as for `add_shape`. For a mesh it is the scale: one number or three.
            mesh: The path of a mesh's file.
            position: (3,), in m: its origin in the body's frame.
            rotation: (4,): the quaternion (w, x, y, z) of its axes in the body's frame.
            colour: (4,): red, green, blue and opacity, from 0 to 1. By default a mesh keeps its
                own.
        """
        self.parts.require_body(body)
        subject = f"visual on body {body!r}"
        checks.one_of("visual type", type, [*SITE_TYPES, "mesh"])
        if (mesh is not None) != (type == "mesh"):
            raise ArgumentError(f"{subject}: a mesh needs a file, and no other type takes one")
        if mesh is None:
            size = checked_size(subject, SIZE_MEANINGS[type], size)
        size = checks.finite(f"{subject}: size", checks.shaped("size", size, (3,)), (3,))
        pose = Pose.checked(subject, position, rotation)
        tint = None if colour is None else checks.colour(f"{subject}: colour", colour, 4)
        visual = Visual(
            body,
            type,
            tuple(size.tolist()),
            tuple(pose.position.tolist()),
            tuple(pose.rotation.tolist()),
            None if tint is None else tuple(tint.tolist()),
            "" if mesh is None else str(as_path("mesh", mesh).absolute()),
        )
        self.parts.visuals.append(visual)
