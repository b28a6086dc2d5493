"""Export a model's shapes, and which of them may touch."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.formats.mjcf.export.arguments import as_soft
from surefoot.geometry.pose import Pose
from surefoot.geometry.solids import SIZE_MEANINGS
from surefoot.model.analysis.shapes import unit_heights, unit_vertices
from surefoot.model.analysis.touching import Touching
from surefoot.model.model import Model
from surefoot.model.softness import mixed_softness, stored_softness

_GEOMS = {"hull": "MESH", "heightfield": "HFIELD"}
_LEAST = 1e-9  # MuJoCo refuses a size of zero
_FIELD_BASE = 1.0  # m of solid under a height field's lowest point


def add_shapes(model: Model, bodies: list[Any], spec: Any) -> None:
    """Add the shapes as geoms, so that the same pairs may touch, with the same softness."""
    no_pairs = {name: x[:0] for name, x in vars(model).items() if name.startswith("pair_")}
    touching = Touching(replace(model, **no_pairs))
    for shape in np.flatnonzero(touching.is_surface & (touching.shape_piece > 0)):
        kind, body = model.shape_types[shape], model.body_names[model.shape_body[shape]]
        raise ArgumentError(f"MuJoCo cannot take the {kind} on body {body!r}, because it moves")
    if model.shape_impratio.any():
        spec.option.impratio = model.shape_impratio.max()
    elif model.shape_solref.any() or model.pair_solref.any():
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    geoms = [_add_shape(model, k, bodies[body], spec) for k, body in enumerate(model.shape_body)]
    _add_filter(model, touching, geoms, spec)
    for k, (a, b) in enumerate(model.pair_shapes):
        spec.add_pair(
            geomname1=f"shape{a}",
            geomname2=f"shape{b}",
            condim=_condim(model.pair_friction[k]),
            friction=model.pair_friction[k, [0, 0, 1, 2, 2]],
            margin=model.pair_margin[k],
            **as_soft(stored_softness(model, "pair", k)),
        )


def _add_shape(model: Model, k: int, body: Any, spec: Any) -> Any:
    kind, size, turn = model.shape_types[k], model.shape_size[k], model.shape_orientation[k]
    pose = Pose(model.shape_offset[k], turn / np.linalg.norm(turn))
    is_used = np.arange(3) < len(SIZE_MEANINGS[kind])
    names = "friction", "torsional_friction", "rolling_friction"
    friction = np.array([getattr(model, f"shape_{name}")[k] for name in names])
    geom = body.add_geom(
        name=f"shape{k}",
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{_GEOMS.get(kind, kind.upper())}"),
        size=[0, 0, 1] if kind == "plane" else np.maximum(size, _LEAST) * is_used,
        pos=pose.position,
        quat=pose.rotation,
        friction=friction,
        condim=model.shape_condim[k] or _condim(friction),
        priority=model.shape_priority[k],
        margin=model.shape_margin[k],
        **as_soft(stored_softness(model, "shape", k)),
    )
    if kind == "hull":
        vertices = size * unit_vertices(model, k)
        if np.linalg.matrix_rank(vertices - vertices[0]) < 3:
            raise ArgumentError(f"MuJoCo cannot take the flat hull on body {body.name!r}")
        geom.meshname = spec.add_mesh(name=f"hull{k}", uservert=vertices.flatten()).name
    elif kind == "heightfield":
        heights = size[2] * unit_heights(model, k)
        geom.hfieldname = _add_field(f"field{k}", size, heights, spec)
        geom.pos = pose.apply(np.array([0, 0, heights.min()]))
    return geom


def _condim(friction: Floats) -> int:
    return 6 if friction[2] else 4 if friction[1] else 3


def _add_field(name: str, size: Floats, heights: Floats, spec: Any) -> str:
    """MuJoCo's rows run along x, and its heights from 0 to 1. It splits cells as we do."""
    span = max(np.ptp(heights), _LEAST)
    spec.add_hfield(
        name=name,
        size=[*size[:2], span, _FIELD_BASE],
        ncol=heights.shape[0],
        nrow=heights.shape[1],
        userdata=((heights - heights.min()) / span).T.flatten(),
    )
    return name


def _add_filter(model: Model, touching: Touching, geoms: list[Any], spec: Any) -> None:
    """Say which geoms may touch. MuJoCo itself keeps apart those that are rigidly joined."""
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    classes, allowed = touching.classes()
    _, firsts, kinds = np.unique(allowed, axis=0, return_index=True, return_inverse=True)
    if len(firsts) <= 32:  # a bit for each kind of shape says it all, and is MuJoCo's fastest way
        bits, kinds = 1 << np.arange(len(firsts)), kinds.reshape(-1)[classes]
        groups, masks = bits[kinds], (allowed[np.ix_(firsts, firsts)] @ bits)[kinds]
    else:
        groups, masks = model.shape_group, model.shape_mask
        _add_exceptions(model, touching, spec)
    for geom, *both in zip(geoms, groups, masks, strict=True):
        geom.contype, geom.conaffinity = np.array(both, np.uint32).view(np.int32).tolist()


def _add_exceptions(model: Model, touching: Touching, spec: Any) -> None:
    """Exclude the pairs of bodies that groups and masks alone would let touch."""
    classes, allowed = touching.classes()
    shapes, body = np.unique(classes, return_index=True)[1], model.shape_body
    matches = (model.shape_group[shapes, None] & model.shape_mask[shapes]) != 0
    is_surface, piece = touching.is_surface[shapes], touching.shape_piece[shapes]
    wrong = (matches | matches.T) & ~allowed & ~(is_surface[:, None] & is_surface)
    pairs = body[shapes[np.argwhere(wrong & (piece[:, None] < piece))]]
    for one, other in np.unique(pairs, axis=0):
        spec.add_exclude(bodyname1=model.body_names[one], bodyname2=model.body_names[other])
        # A robot passes through its own static base, but not through a surface on that base.
        for a in np.flatnonzero(touching.is_surface & (body == one)):
            others = np.flatnonzero(body == other)
            for b in others[touching.allows(a, others)]:
                friction = [*[model.shape_friction[[a, b]].max()] * 2, 0, 0, 0]
                softness = mixed_softness(
                    [stored_softness(model, "shape", int(each)) for each in (a, b)],
                    model.shape_priority[[a, b]].tolist(),
                )
                spec.add_pair(
                    geomname1=f"shape{a}",
                    geomname2=f"shape{b}",
                    friction=friction,
                    margin=model.shape_margin[[a, b]].sum(),
                    **as_soft(softness),
                )
