"""A tactile sensor's taxels: the vertices of a mesh, in MuJoCo's order and with its tangents."""

import numpy as np

from surefoot.checks import Floats
from surefoot.formats.mjcf.elements.assets.builtin_meshes import builtin_mesh
from surefoot.formats.mjcf.elements.assets.meshes import MeshAsset
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.geometry.pose import UNTURNED, Pose


def taxels(mesh: MeshAsset) -> Floats:
    """(count, 3, 3): each one's place and tangents, in the mesh's principal frame."""
    asset = mesh.attributes
    if mesh.is_missing or mesh.is_generated:
        raise UnsupportedError("its mesh was not read")
    if (kind := asset.text("builtin", "").strip()) not in ("", "plate", "wedge"):
        raise UnsupportedError(f"the vertices of a builtin {kind} are not in MuJoCo's order")
    points = mesh.surface.vertices
    if asset.text("file", "").lower().endswith(".stl"):  # which repeats each for every triangle
        points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    tangents = np.zeros((len(points), 2, 3))
    if kind:
        tangents += np.eye(3)[1:] if kind == "plate" else _along_wedge(builtin_mesh(asset).vertices)
        # MuJoCo keeps them as normals, which a scale divides.
        turn = Pose.checked("refquat", np.zeros(3), asset.numbers("refquat", 4, UNTURNED)).matrix
        scale = asset.numbers("scale", 3, (1, 1, 1))
        tangents = tangents @ turn / np.where(scale, scale, 1)
        tangents /= np.linalg.norm(tangents, axis=2, keepdims=True)
    frame = mesh.mass_properties.principal_frame
    return np.asarray(
        np.concatenate([points[:, None] - frame.position, tangents], axis=1) @ frame.matrix
    )


def _along_wedge(points: Floats) -> Floats:
    """At each of these unit vectors, the directions of rising azimuth and elevation."""
    across = np.cross(points, [0, 1, 0])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([across, np.cross(across, points)], axis=1)
