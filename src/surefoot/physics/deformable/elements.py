"""What the finite elements of cloth and solids have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from surefoot.compiler import Array, Index, Real, argument, loop, table
from surefoot.physics.deformable.materials import Material
from surefoot.physics.deformable.vertices import Vertex, Vertices
from surefoot.physics.solver.nodes.stiffness import Stiffness
from surefoot.physics.timestep import Timing
from surefoot.physics.vectors import ZERO, Mat3, Vec3
from surefoot.physics.world import World


class Elements(ABC):
    """The elements of one kind, over one part. Strains are linearised about the part's pose."""

    name: str  # of their tables in `solver/nodes/pattern.py`
    corners: int

    def __init__(self, world: World, timing: Timing, vertices: Vertices) -> None:
        self._world, self._timing, self._vertices = world, timing, vertices

    @abstractmethod
    def prepare(self, stiffness: Stiffness) -> None:
        """Find their laws, and add the slopes that do not depend on Δv."""

    @abstractmethod
    def push(
        self, changes: Array[Vec3], impulses: Array[Vec3], tension: Array[Real] | None
    ) -> None:
        """Add their impulses for these `changes` of velocity, and the rest of their slopes."""

    @abstractmethod
    def energies(self) -> Iterator[Real]:
        """Visit each element's elastic energy, at the vertices' pose."""

    def squared_rates(self, velocities: Array[Vec3]) -> Iterator[Real]:
        """Visit the squared norm of each element's velocity gradient."""
        return iter(())

    def _each(self) -> Iterator[tuple[Index, list[Index]]]:
        rows = table(f"{self.name}.vertices", Index)
        for element in loop(0, argument(self.name)):
            yield element, [rows[element * self.corners + k] for k in range(self.corners)]

    def _material(self, corners: list[Index]) -> Material:
        return Material.of(self._world.parameters, Vertex.at(corners[0]).deformable)


def gradient(values: Array[Vec3], corners: Sequence[Index], shapes: Sequence[Vec3]) -> Mat3:
    """The gradient of a field with these `values`, given those of the shape functions."""
    terms = (
        Mat3.outer(values[corner] - values[corners[0]], shape)
        for corner, shape in zip(corners[1:], shapes[1:], strict=True)
    )
    return sum(terms, Mat3(ZERO, ZERO, ZERO))


def with_first(*shapes: Vec3) -> list[Vec3]:
    """Prepend the first shape function's gradient, which makes all of them add up to zero."""
    return [-sum(shapes, ZERO), *shapes]


def inner(a: Mat3, b: Mat3) -> Real:
    return a.x.dot(b.x) + a.y.dot(b.y) + a.z.dot(b.z)


def push_stress(
    stress: Mat3, corners: Sequence[Index], shapes: Sequence[Vec3], impulses: Array[Vec3]
) -> None:
    """Add the impulses of a first Piola-Kirchhoff `stress`, times the volume and the duration."""
    pulls = [stress @ shape for shape in shapes[1:]]
    impulses.add(corners[0], sum(pulls, ZERO))
    for corner, pull in zip(corners[1:], pulls, strict=True):
        impulses.add(corner, -pull)


def hooke_blocks(
    deformation: Mat3, swelling: Mat3, shapes: Sequence[Vec3], shear: Real, lame: Real
) -> Iterator[Mat3]:
    """The stiffness block of each pair of corners, for Hooke's law on Green's strain and size.

    `swelling` is the derivative of the element's relative size with respect to `deformation`.
    """
    images, normals = ([matrix @ x for x in shapes] for matrix in (deformation, swelling))
    spread = sum((Mat3.outer(shear * x, x) for x in deformation), Mat3(ZERO, ZERO, ZERO))
    for a in range(len(shapes)):
        for b in range(a, len(shapes)):
            block = shapes[a].dot(shapes[b]) * spread + Mat3.outer(shear * images[b], images[a])
            yield block + Mat3.outer(lame * normals[a], normals[b])
