"""`Bodies`: a node for each moving body, and the meshes that it carries."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import trimesh
import viser

from surefoot.checks import Floats
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_poses
from surefoot.model.model import Model
from surefoot.view.meshes import Colour, Piece, transformed

_MAX_TEXTURE = 2048  # pixels each way
_GAMMA = 2.2  # glTF's factors are linear, and our colours sRGB


class Bodies:
    """Bodies that are fixed to one another share a node, so a frame takes fewer messages."""

    def __init__(self, api: viser.SceneApi, model: Model, path: str) -> None:
        self._api, self._path, self._rest = api, path, body_poses(model)
        self.nodes: dict[int, viser.FrameHandle] = {}
        self.roots = np.zeros(model.nbody, int)  # for each body, the one whose node carries it
        for moving in (model.joint_body, model.mocap_bodies):
            self.roots[moving] = moving
        for body in range(1, model.nbody):
            self.roots[body] = self.roots[body] or self.roots[model.body_parent[body]]

    def node(self, body: int) -> tuple[str, Pose]:
        """The name of the node that carries a body, and the body's pose in it."""
        root = int(self.roots[body])
        if root not in self.nodes:
            self.nodes[root] = self._api.add_frame(f"{self._path}/{root}", show_axes=False)
        return self.nodes[root].name, self._rest[root].inverse @ self._rest[body]

    def add(self, layer: str, pieces: Iterable[Piece], shadows: bool) -> list[tuple[int, Any]]:
        """One mesh for each node and colour or texture, with the number of the node's body."""
        alike: dict[tuple[int, Colour, bool], list[Piece]] = defaultdict(list)
        added: list[tuple[int, Any]] = []
        for piece in (each for each in pieces if len(each.triangles) and each.colour[3] > 0):
            (node, pose), root = self.node(piece.body), int(self.roots[piece.body])
            placed = piece._replace(vertices=transformed(piece.vertices, pose))
            if piece.texture:
                name = f"{node}/{layer} {len(added)}"
                added.append((root, self._api.add_glb(name, as_glb(placed), cast_shadow=shadows)))
            else:
                alike[root, piece.colour, piece.is_smooth].append(placed)
        for (root, colour, is_smooth), group in alike.items():
            starts = np.cumsum([0, *(len(piece.vertices) for piece in group)])
            mesh = self._api.add_mesh_simple(
                f"{self.nodes[root].name}/{layer} {len(added)}",
                np.concatenate([piece.vertices for piece in group]),
                np.concatenate([x.triangles + at for x, at in zip(group, starts, strict=False)]),
                color=_bytes(colour),
                opacity=colour[3] if colour[3] < 1 else None,
                flat_shading=not is_smooth,
                side="double",
                cast_shadow=shadows,
            )
            added.append((root, mesh))
        return added

    def place(self, poses: Floats) -> None:
        for body, node in self.nodes.items():
            node.position, node.wxyz = poses[body, :3], poses[body, 3:]


def as_glb(piece: Piece, is_double_sided: bool = True) -> bytes:
    """A textured piece, since viser takes a texture in no other form."""
    assert piece.texture
    image = piece.texture.image.copy()
    image.thumbnail((_MAX_TEXTURE, _MAX_TEXTURE))
    material = trimesh.visual.material.PBRMaterial(  # type: ignore[no-untyped-call]
        baseColorTexture=image,
        baseColorFactor=[*np.power(piece.tint[:3], _GAMMA), float(piece.tint[3])],
        alphaMode="BLEND" if piece.tint[3] < 1 else "OPAQUE",
        metallicFactor=0.0,
        roughnessFactor=1.0,
        doubleSided=is_double_sided,
    )
    # A vertex may lie on a seam, so it has a copy for each of its places in the image.
    corners = np.c_[piece.triangles.ravel(), piece.texture.corners.reshape(-1, 2)]
    distinct, triangles = np.unique(corners, axis=0, return_inverse=True)
    look = trimesh.visual.TextureVisuals(distinct[:, 1:], material)  # type: ignore[no-untyped-call]
    copied = distinct[:, 0].astype(int)
    vertices, normals = piece.vertices[copied], None
    if piece.is_smooth:  # across the seams too
        whole = trimesh.Trimesh(piece.vertices, piece.triangles, process=False)
        normals = whole.vertex_normals[copied]
    mesh = trimesh.Trimesh(
        vertices, triangles.reshape(-1, 3), vertex_normals=normals, visual=look, process=False
    )
    return bytes(mesh.export(file_type="glb", include_normals=piece.is_smooth))  # type: ignore[arg-type]


def _bytes(colour: Colour) -> tuple[int, int, int]:
    red, green, blue = (round(255 * part) for part in colour[:3])
    return red, green, blue
