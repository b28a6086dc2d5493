"""The values that a builder may leave open, from a model's default pose and its loads."""

import numpy as np

from surefoot.checks import Floats, Integers
from surefoot.geometry.pose import UNTURNED
from surefoot.model.analysis.actuators import greatest_forces, transmissions
from surefoot.model.analysis.tendons import Pieces, tendon_geometry
from surefoot.model.default_pose import (
    along_tendons,
    body_poses,
    body_trees,
    loads,
    weights_and_reaches,
)
from surefoot.model.model import Model
from surefoot.model.tracking import homes
from surefoot.model.visuals import default_colours

RIGID = 1e12  # N/m: a static shape, so that a body's contact with it depends on no other body
# How far a default spring gives under the whole load that it may have to carry.
SHAPE_GIVE = 5e-5  # m; a contact is two such springs in series
LIMIT_GIVE = 5e-3, 5e-4  # rad, and m
CONSTRAINT_GIVE = 1e-4, 1e-6  # likewise
# A constraint is sized for this share of all the weight that constraints join, and for at most this
# many times its own tree's. Float32's gradients get rougher in proportion to the stiffness.
JOINED_SHARE, MAX_LOAD_RATIO = 0.25, 1e3


def defaults(model: Model) -> dict[str, Floats]:
    """The default values, by their tables' names. The model's own values of these are not read.

    `shape_stiffness` is that of a shape that yields, even if it is static.
    """
    weight, borne = loads(model)
    load = np.maximum(borne, _drives(model))
    slides = np.array(model.joint_types, str)[model.dof_joint] == "prismatic"
    stops, couplings = (
        load / np.where(slides, *give[::-1]) for give in (LIMIT_GIVE, CONSTRAINT_GIVE)
    )
    # A tree's load is its weight, or more by the factor by which its actuators are stronger.
    trees, factors = body_trees(model), np.ones(model.nbody)
    np.maximum.at(factors, trees[model.joint_body[model.dof_joint]], load / borne)
    body_loads = weight * factors[trees]
    tensions = _tensions(model, np.where(trees > 0, body_loads, weight.min()))
    tendon_stops, tendon_couplings = (
        np.where(tensions > 0, tensions / give[1], along_tendons(model, of_dofs))
        for give, of_dofs in ((LIMIT_GIVE, stops), (CONSTRAINT_GIVE, couplings))
    )
    shape_trees, yielding = trees[model.shape_body], weight[model.shape_body] / SHAPE_GIVE
    return {
        "shape_stiffness": yielding,
        "shape_default_stiffness": np.where(shape_trees > 0, yielding, RIGID),
        "shape_colour": default_colours(model.shape_types, shape_trees),
        "joint_limit_stiffness": stops,
        "joint_default_limit_stiffness": stops,
        "camera_home": homes(model, "camera"),
        "light_home": homes(model, "light"),
        "spring_length": _spring_lengths(model),
        "tendon_rest": tendon_geometry(model, model.default_q)[0],
        "tendon_limit_stiffness": tendon_stops,
        "tendon_default_limit_stiffness": tendon_stops,
        **_constraints(model, couplings, tendon_couplings, body_loads),
    }


def _drives(model: Model) -> Floats:
    """The most that any one actuator with a limit can put on each dof."""
    most = np.nan_to_num(greatest_forces(model), posinf=0)
    return np.asarray(np.abs(most[:, None] * transmissions(model)).max(axis=0, initial=0))


def _tensions(model: Model, body_loads: Floats) -> Floats:
    """The load of each spatial tendon, and 0 for a fixed one.

    It may have to hold the heaviest tree that it touches, or its own strongest actuator.
    """
    tensions = np.zeros(model.ntendon)
    if model.nspan:
        pieces = Pieces.of(model)
        heavier = np.maximum(body_loads[pieces.near], body_loads[pieces.far])
        np.maximum.at(tensions, model.span_tendon[pieces.span], heavier)
        pulls = np.nan_to_num(greatest_forces(model), posinf=0) * np.abs(model.actuator_gear)
        own = np.isin(model.actuator_tendon, model.span_tendon)
        np.maximum.at(tensions, model.actuator_tendon[own], pulls[own])
    return tensions


def _spring_lengths(model: Model) -> Floats:
    poses = body_poses(model) if model.nspring else []
    ends = zip(model.spring_bodies, model.spring_anchors, strict=True)
    spans = [poses[a].apply(on_a) - poses[b].apply(on_b) for (a, b), (on_a, on_b) in ends]
    return np.asarray(np.linalg.norm(np.reshape(spans, (-1, 3)), axis=1))


def _constraints(
    model: Model, of_dofs: Floats, of_tendons: Floats, body_loads: Floats
) -> dict[str, Floats]:
    """`of_dofs` and `of_tendons` are the stiffnesses for a coupling on each dof and each tendon."""
    count = model.nconstraint
    stiffness, reach, anchor = np.zeros(count), np.zeros(count), np.zeros((count, 3))
    rotation = np.tile(UNTURNED, (count, 1))
    if count:
        poses, trees = body_poses(model), body_trees(model)
        weights, reaches = weights_and_reaches(model)
        borne = _joined_weights(model, trees, weights)
        single = {"joint": of_dofs[model.joint_v_start], "tendon": of_tendons}
    for k, kind in enumerate(model.constraint_types):
        first, second = model.constraint_members[k]
        if kind in single:
            slope = max(abs(model.constraint_coefficients[k, 1]), 0.01)
            stiffness[k] = max(single[kind][first], (second >= 0) * single[kind][second] / slope**2)
            continue
        lighter = min(first, second, key=lambda body: (trees[body] == 0, weights[body]))
        stiffness[k] = max(body_loads[lighter], borne[lighter]) / CONSTRAINT_GIVE[1]
        reach[k] = reaches[lighter]
        anchor[k] = (poses[second].inverse @ poses[first]).apply(model.constraint_first_anchor[k])
        rotation[k] = (poses[first].inverse @ poses[second]).rotation
    return {
        "constraint_stiffness": stiffness,
        "constraint_default_stiffness": stiffness,
        "constraint_reach": reach,
        "constraint_second_anchor": anchor,
        "constraint_rotation": rotation,
    }


def _joined_weights(model: Model, trees: Integers, weights: Floats) -> Floats:
    """For each body, the load from the trees that connects and welds join to its own."""
    groups = trees.copy()
    for kind, members in zip(model.constraint_types, model.constraint_members, strict=True):
        if kind in ("connect", "weld") and groups[members].all():
            groups[groups == groups[members[0]]] = groups[members[1]]
    roots = np.unique(trees)
    totals = np.bincount(groups[roots], weights[roots], model.nbody)
    return np.asarray(np.minimum(JOINED_SHARE * totals[groups], MAX_LOAD_RATIO * weights))
