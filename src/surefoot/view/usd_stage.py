"""Write one world's frames as an animated USD stage, for Blender, Omniverse or usdview."""

import tempfile
import unicodedata
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ArgumentError, SurefootWarning, needs_extra
from surefoot.files import USD_STAMP, USD_SUFFIXES, PathLike, as_path, check_destination, write_file
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.chosen import as_chosen
from surefoot.model.model import Model
from surefoot.view import deformables, meshes
from surefoot.view.frames import Frame
from surefoot.view.meshes import SHAPES, Piece

with needs_extra("Writing a USD stage", "usd"):
    from pxr import Gf, Sdf, Tf, Usd, UsdGeom, UsdUtils, Vt

_MARGIN = 5.0  # m of a plane that is drawn beyond the farthest body


def check_stage_path(path: PathLike) -> Path:
    if (file := as_path("--usd", path)).suffix.lower() not in USD_SUFFIXES:
        raise ArgumentError(f"--usd must end in one of {', '.join(USD_SUFFIXES)}, not be {file}")
    return check_destination(file, "USD stage")


def save_stage(path: Path, model: Model, frames: list[Frame], period: float, shapes: str) -> None:
    """Each body is a child of /World, with its pose in the world at each frame's time code."""
    model, stage = as_chosen(model), Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    # A recording's times may be float32, whose rounding would make 50 a second 50.000001.
    rate = float(f"{1 / period:.6g}")
    codes = (round(frames[0].time * rate) + np.arange(len(frames), dtype=float)).tolist()
    stage.SetTimeCodesPerSecond(rate)
    stage.SetFramesPerSecond(rate)
    stage.SetStartTimeCode(codes[0])
    stage.SetEndTimeCode(codes[-1])
    stage.SetDefaultPrim(root := UsdGeom.Xform.Define(stage, "/World").GetPrim())
    root.SetDisplayName(_as_text(model.name))
    if frames[-1].flag:
        root.SetDocumentation(_as_text(frames[-1].flag))

    poses, bodies = np.array([frame.poses for frame in frames]), []
    for body, name in enumerate(model.body_names):
        bodies.append(node := UsdGeom.Xform.Define(stage, _new_path(root, name)))
        node.GetPrim().SetDisplayName(_as_text(name))
        _animate(node, codes, poses[:, body])
    reach = np.linalg.norm(poses[..., :3], axis=-1).max() + _MARGIN
    for piece in [*_planes(model, reach), *meshes.terrain_pieces(model), *SHAPES[shapes](model)]:
        if len(piece.triangles):
            parent = bodies[piece.body].GetPrim()
            name = f"mesh_{len(parent.GetChildrenNames())}"
            _set_mesh(UsdGeom.Mesh.Define(stage, parent.GetPath().AppendChild(name)), piece)
    for number, used, triangles in deformables.surfaces(model):
        mesh = UsdGeom.Mesh.Define(stage, _new_path(root, model.deformable_names[number]))
        points = [deformables.vertex_positions(model, x)[used].astype(np.float32) for x in frames]
        red, green, blue = model.deformable_colour[number].tolist()
        _set_mesh(mesh, Piece(0, np.concatenate(points), triangles, (red, green, blue, 1.0)))
        mesh.GetPointsAttr().Set(Vt.Vec3fArray.FromNumpy(points[0]))
        for code, own in zip(codes, points, strict=True):
            mesh.GetPointsAttr().Set(Vt.Vec3fArray.FromNumpy(own), code)
    if model.nsoil:
        warnings.warn(f"{path} does not show the soil", SurefootWarning, stacklevel=2)
    write_file(path, "USD stage", _content(stage.GetRootLayer(), path.suffix.lower()))


def _as_text(name: str) -> str:
    """Without control characters, or the halves of surrogate pairs, which UTF-8 cannot hold."""
    return "".join("\ufffd" if unicodedata.category(x) in ("Cc", "Cs") else x for x in name)


def _new_path(parent: Any, name: str) -> Any:
    """A prim's name has only ASCII letters, digits and `_`, and starts with no digit."""
    plain = name.encode("ascii", "replace").decode().replace("\0", "_")
    unique = stem = Tf.MakeValidIdentifier("_" * plain[:1].isdigit() + plain)
    count = 1
    while parent.GetChild(unique):
        unique = f"{stem}_{(count := count + 1)}"
    return parent.GetPath().AppendChild(unique)


def _animate(node: Any, codes: list[float], poses: Floats) -> None:
    place, turn = node.AddTranslateOp(), node.AddOrientOp(UsdGeom.XformOp.PrecisionDouble)
    is_still = (poses == poses[0]).all()
    samples = [] if is_still else zip(codes, poses.tolist(), strict=True)
    for code, pose in [(Usd.TimeCode.Default(), poses[0].tolist()), *samples]:
        place.Set(Gf.Vec3d(*pose[:3]), code)
        turn.Set(Gf.Quatd(*pose[3:]).GetNormalized(), code)


def _planes(model: Model, reach: float) -> list[Piece]:
    pieces, square = [], np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    for k in (k for k, kind in enumerate(model.shape_types) if kind == "plane"):
        pose = Pose(model.shape_offset[k], model.shape_orientation[k])
        corners = meshes.transformed((reach + np.linalg.norm(pose.position)) * square, pose)
        colour = (*model.shape_colour[k].tolist(), 1.0)
        halves = np.array([[0, 1, 2], [0, 2, 3]])
        pieces.append(Piece(int(model.shape_body[k]), corners, halves, colour))
    return pieces


def _set_mesh(mesh: Any, piece: Piece) -> None:
    points = piece.vertices.astype(np.float32)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(points))
    mesh.CreateExtentAttr(Vt.Vec3fArray.FromNumpy(np.array([points.min(0), points.max(0)])))
    mesh.CreateFaceVertexCountsAttr(Vt.IntArray(len(piece.triangles), [3]))
    mesh.CreateFaceVertexIndicesAttr(
        Vt.IntArray.FromNumpy(piece.triangles.astype(np.int32).ravel())
    )
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)  # or else a box is drawn as a ball
    mesh.CreateDisplayColorAttr([Gf.Vec3f(*piece.colour[:3])])
    if piece.colour[3] < 1:
        mesh.CreateDisplayOpacityAttr([piece.colour[3]])


def _content(layer: Any, suffix: str) -> bytes:
    """`check_destination` knows our stages by the stamp."""
    layer.comment = USD_STAMP
    if suffix == ".usda":
        return bytes(layer.ExportToString().encode())
    # A binary layer compresses its strings, but not an array of bytes.
    layer.customLayerData = {"surefoot": Vt.UCharArray(list(USD_STAMP.encode()))}
    with tempfile.TemporaryDirectory() as folder:
        layer.Export(str(file := Path(folder, "stage.usdc")))
        if suffix == ".usdz":
            UsdUtils.CreateNewUsdzPackage(Sdf.AssetPath(str(file)), str(file.with_suffix(suffix)))
            file = file.with_suffix(suffix)
        return file.read_bytes()
