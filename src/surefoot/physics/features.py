"""What a model needs of the step. Code for anything else is left out of its kernels."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from surefoot.physics.collision.flush import flush_faces
from surefoot.physics.layout import Layout

# Shapes of one family share their code for touching one another. A capsule's core is a thin box.
_FAMILIES = {"capsule": "box", "cylinder": "curved", "ellipsoid": "curved"}
MOST_DENSE = 32  # bodies; beyond this many, the sparse factorisation is the faster
Method: TypeAlias = Literal["dense", "sparse", "iterative"]


@dataclass(frozen=True)
class Features:
    joint_types: frozenset[str]
    has_ellipsoids: bool = False
    families: frozenset[str] = frozenset()  # of the shapes that touch more than static planes
    has_springs: bool = False
    bounces: bool = False
    coupling: Method | None = None
    has_ties: bool = False  # constraints, or tendons that pull
    constraint_types: frozenset[str] = frozenset()
    has_lift: bool = False  # gravity compensation
    has_pairs: bool = False  # named ones
    has_spin_friction: bool = False
    has_rays: bool = False
    has_seams: bool = False  # between flush boxes

    @staticmethod
    def of(layout: Layout) -> "Features":
        model = layout.model
        types = [model.shape_types[shape] for shape in layout.paired_shapes]
        return Features(
            frozenset(model.joint_types),
            "ellipsoid" in model.shape_types,
            frozenset(_FAMILIES.get(kind, kind) for kind in types),
            model.nspring > 0,
            bool(layout.uses("shape_restitution").any()),
            _method(layout),
            _has_ties(layout),
            frozenset(model.constraint_types),
            bool(layout.uses("body_gravity_compensation").any()),
            model.npair > 0,
            _has_spin_friction(layout),
            len(model.ray_origins) > 0,
            len(flush_faces(layout)) > 0,
        )

    @property
    def has_surfaces(self) -> bool:
        """Height fields, or planes that move."""
        return not self.families.isdisjoint({"plane", "heightfield"})

    @property
    def has_only_spheres(self) -> bool:
        return self.families <= {"sphere", "plane", "heightfield"}


def _has_ties(layout: Layout) -> bool:
    return bool(
        layout.model.nconstraint
        or (layout.model.actuator_tendon >= 0).any()
        or len(layout.lines_using("tendon", "stiffness", "damping", "friction"))
        or len(layout.lines_using("tendon", "lower", "upper", unused=np.inf))
    )


def _has_spin_friction(layout: Layout) -> bool:
    used = layout.uses("shape_torsional_friction") | layout.uses("shape_rolling_friction")
    condim, of_pairs = layout.model.shape_condim, layout.uses("pair_friction")[:, 1:]
    return bool((used & ((condim == 0) | (condim > 3).any())).any() or of_pairs.any())


def _method(layout: Layout) -> Method | None:
    """How to solve when costs join two moving segments."""
    types, has_springs = layout.model.joint_types, layout.model.nspring > 0
    if not (len(layout.paired_shapes) or has_springs):
        return None
    if _has_ties(layout):
        return "iterative"
    if set(types) == {"translational"}:
        return "sparse"
    if set(types) == {"free"} and not has_springs:
        return "dense" if len(types) <= MOST_DENSE else "sparse"
    return "iterative"
