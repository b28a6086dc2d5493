"""The mass and inertia of primitives and of meshes, as solids or as shells, and their sums."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.checks import Floats
from surefoot.geometry import solids
from surefoot.geometry.pose import Pose, from_matrix
from surefoot.geometry.principal_axes import principal_axes

_THOMSEN_POWER = 1.6075  # of the usual approximation to an ellipsoid's area
_SAME_MOMENT = 1e-6  # relative; MuJoCo keeps vertices in float32
NEGLIGIBLE = 1e-15  # a mass, volume or area


@dataclass(frozen=True)
class MassProperties:
    mass: float = 0.0
    frame: Pose = field(default_factory=Pose)  # at the centre of mass, along the principal axes
    moments: Floats = field(default_factory=lambda: np.zeros(3))
    turn: Pose = field(default_factory=Pose)  # from `frame` to MuJoCo's choice of those axes
    has_chosen_axes: bool = False  # two moments are equal, so MuJoCo's axes depend on rounding

    @staticmethod
    def of(mass: float, centre: Floats, inertia: Floats) -> MassProperties:
        """From a 3×3 inertia about the centre. The largest principal moment comes first."""
        moments, axes = (each[..., ::-1] for each in np.linalg.eigh(inertia))
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(3)])
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        frame = Pose(centre, from_matrix(axes))
        turn = Pose(rotation=frame.rotation).inverse @ Pose(rotation=principal_axes(inertia))
        return MassProperties(mass, frame, moments, turn)

    @property
    def principal_frame(self) -> Pose:
        return self.frame @ self.turn

    @property
    def inertia(self) -> Floats:
        inertia = self.frame.matrix * self.moments @ self.frame.matrix.T
        return np.asarray((inertia + inertia.T) / 2)

    def times(self, factor: float) -> MassProperties:
        return replace(self, mass=self.mass * factor, moments=self.moments * factor)

    def at(self, pose: Pose) -> MassProperties:
        return replace(self, frame=pose @ self.frame)


def total(parts: list[MassProperties]) -> MassProperties:
    if len(parts) == 1:
        return parts[0]
    mass = sum(part.mass for part in parts)
    centre = np.sum([part.mass * part.frame.position for part in parts], axis=0) / mass
    inertias = [x.inertia + x.mass * solids.point_inertia(x.frame.position - centre) for x in parts]
    return MassProperties.of(mass, centre, np.sum(inertias, axis=0))


def primitive(kind: str, size: Floats, is_shell: bool) -> MassProperties:
    """The mass properties of a primitive at a density of 1 kg/m³, or as a shell at 1 kg/m²."""
    size = np.append(size, np.zeros(3 - len(size)))
    if not is_shell:
        solid = solids.solid(kind, size, np.zeros((0, 3)))
        return MassProperties(float(solid.volume), moments=solid.inertia.diagonal())
    # A shell is what a solid gains as its surface moves outwards.
    step = 1e-5 * size[size > 0].min()
    growth = step * np.array([1, 0, 0] if kind in ("sphere", "capsule") else [1, 1, 1])
    outer, inner = (primitive(kind, size + sign * growth, is_shell=False) for sign in (1, -1))
    layer = MassProperties(outer.mass - inner.mass, moments=outer.moments - inner.moments)
    shell = layer.times(0.5 / step)
    if kind != "ellipsoid" or shell.mass < NEGLIGIBLE:
        return shell
    mean = np.mean((size * np.roll(size, 1)) ** _THOMSEN_POWER) ** (1 / _THOMSEN_POWER)
    return shell.times(4 * np.pi * float(mean) / shell.mass)


def of_mesh(corners: Floats, mode: str) -> MassProperties:
    """The mass properties of triangles (n, 3, 3) at density 1; zero if they enclose nothing.

    "exact" sums a signed tetrahedron for each triangle. "legacy" counts each as positive, so that
    its answer depends on their apex: the middle of the surface, and then the centre of mass.
    """
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    areas, middles = np.linalg.norm(normals, axis=1), corners.mean(axis=1)
    if areas.sum() < NEGLIGIBLE:
        return MassProperties()

    def weights(apex: Floats) -> Floats:
        if mode == "shell":
            return np.asarray(areas)
        volumes = np.vecdot(middles - apex, normals) / 3
        return np.asarray(np.abs(volumes) if mode == "legacy" else volumes)

    middle = areas @ middles / areas.sum()
    if (first := weights(middle)).sum() < NEGLIGIBLE:
        return MassProperties()
    centre = middle + 0.75 * (first @ (middles - middle)) / first.sum()
    masses, arms = weights(centre), corners - centre
    # A simplex of n corners has second moments m (Σ r rᵀ + Σr Σrᵀ) / (n (n + 1)).
    points = np.concatenate([arms, arms.sum(axis=1, keepdims=True)], axis=1)
    second = (points * masses[:, None, None]).reshape(-1, 3).T @ points.reshape(-1, 3)
    second /= 12 if mode == "shell" else 20
    found = MassProperties.of(float(masses.sum()), centre, np.trace(second) * np.eye(3) - second)
    gap = np.abs(np.diff(found.moments)).min()
    return replace(found, has_chosen_axes=bool(gap < _SAME_MOMENT * found.moments[0]))


def fitted_size(kind: str, mesh: MassProperties) -> Floats:
    """The size of a primitive that stands for a mesh, from the box of the same inertia."""
    x, y, z = box = np.sqrt(1.5 * np.maximum(mesh.moments.sum() - 2 * mesh.moments, 0) / mesh.mass)
    radius = (x + y) / 2
    sizes = {
        "sphere": [box.mean()],
        "capsule": [radius, max(z - radius / 2, 0)],
        "cylinder": [radius, z],
    }
    return np.array(sizes.get(kind, box))


def bounding_fit(kind: str, mesh: MassProperties, vertices: Floats) -> tuple[Pose, Floats]:
    """The pose and size of a primitive that fills a mesh's box along its principal axes."""
    frame = mesh.principal_frame
    local = (vertices - frame.position) @ frame.matrix
    x, y, z = box = np.ptp(local, axis=0) / 2
    radius = max(x, y)
    sizes = {
        "sphere": [box.max()],
        "capsule": [radius, max(z - radius, 0)],
        "cylinder": [radius, z],
    }
    return frame @ Pose(local.min(axis=0) + box), np.array(sizes.get(kind, box))
