"""What a model needs of the step. Code for anything else is left out of its kernels."""

from dataclasses import dataclass

import numpy as np

from surefoot.physics.layout import Layout

# Shapes of one family share their code for touching one another.
_FAMILIES = {"capsule": "box", "cylinder": "curved", "ellipsoid": "curved"}
MOST_DENSE = 48  # bodies; beyond this many, conjugate gradients are the faster


@dataclass(frozen=True)
class Features:
    joint_types: frozenset[str]
    has_ellipsoids: bool = False
    families: frozenset[str] = frozenset()  # of the shapes that touch more than static planes
    has_springs: bool = False
    bounces: bool = False
    is_dense: bool = False  # whether it is a few free bodies that only touch

    @staticmethod
    def of(layout: Layout) -> "Features":
        model = layout.model
        types = [model.shape_types[shape] for shape in layout.paired_shapes]
        are_free = set(model.joint_types) == {"free"} and not model.nspring
        return Features(
            frozenset(model.joint_types),
            "ellipsoid" in model.shape_types,
            frozenset(_FAMILIES.get(kind, kind) for kind in types),
            model.nspring > 0,
            "shape_restitution" in layout.overridden or bool(np.any(model.shape_restitution)),
            bool(types) and are_free and len(model.joint_types) <= MOST_DENSE,
        )

    @property
    def has_surfaces(self) -> bool:
        """Height fields, or planes that move."""
        return not self.families.isdisjoint({"plane", "heightfield"})

    @property
    def has_only_spheres(self) -> bool:
        return self.families <= {"sphere", "plane", "heightfield"}

    @property
    def is_coupled(self) -> bool:
        """Whether any cost may join two moving segments."""
        return bool(self.families) or self.has_springs
