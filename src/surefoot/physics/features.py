"""What a model needs of the step. Code for anything else is left out of its kernels."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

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

    @staticmethod
    def of(layout: Layout) -> "Features":
        model = layout.model
        types = [model.shape_types[shape] for shape in layout.paired_shapes]
        return Features(
            frozenset(model.joint_types),
            "ellipsoid" in model.shape_types,
            frozenset(_FAMILIES.get(kind, kind) for kind in types),
            model.nspring > 0,
            "shape_restitution" in layout.overridden or bool(np.any(model.shape_restitution)),
            _method(layout),
        )

    @property
    def has_surfaces(self) -> bool:
        """Height fields, or planes that move."""
        return not self.families.isdisjoint({"plane", "heightfield"})

    @property
    def has_only_spheres(self) -> bool:
        return self.families <= {"sphere", "plane", "heightfield"}


def _method(layout: Layout) -> Method | None:
    """How to solve when costs join two moving segments."""
    types, has_springs = layout.model.joint_types, layout.model.nspring > 0
    if not (len(layout.paired_shapes) or has_springs):
        return None
    if set(types) == {"translational"}:
        return "sparse"
    if set(types) == {"free"} and not has_springs:
        return "dense" if len(types) <= MOST_DENSE else "sparse"
    return "iterative"
