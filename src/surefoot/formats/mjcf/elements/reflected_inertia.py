"""Tune springs by the inertia that their joints meet in the reference pose."""

from dataclasses import replace
from functools import cache

import numpy as np

from surefoot.errors import ModelError
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.mass_properties import NEGLIGIBLE
from surefoot.model.analysis.inverse_mass import Mobility
from surefoot.model.builder.scene import draft
from surefoot.model.model import Model


def checked_mobility(model: Model) -> Mobility:
    try:
        return Mobility(model)
    except np.linalg.LinAlgError:
        raise ModelError("no gain follows from a mass matrix that is singular") from None


def _joint_inertias(model: Model) -> dict[str, float]:
    """By each joint's name. A free joint's is from the mean mobility of its six dofs."""
    mobilities = checked_mobility(model).of_dofs()
    joints = zip(model.joint_names, model.joint_types, model.joint_v_start, strict=True)
    return {
        name: 1 / max(float(mobilities[dof:][: 6 if kind == "free" else 1].mean()), NEGLIGIBLE)
        for name, kind, dof in joints
    }


def tune_springs(reading: Reading, tree: Tree) -> None:
    """`springdamper` is a time constant and a damping ratio, in the place of two coefficients."""
    joints = reading.parts.joints
    inertias = cache(lambda: _joint_inertias(draft(reading.builder)))  # few files need them
    for each in tree.joints:
        time, ratio = each.attributes.numbers("springdamper", 2, (0, 0)).tolist()
        if min(time, ratio) <= 0 or each.name not in joints or not reading.has_passive_forces:
            continue
        mass, joint = inertias()[each.name], joints[each.name]
        # Only the linear terms are replaced, and a negative one of the file's is among these.
        higher = {n: x * [0, 1, 1] for n, x in joint.extra.items() if n.endswith("_polynomial")}
        joints[each.name] = replace(
            joint,
            stiffness=mass / max((time * ratio) ** 2, NEGLIGIBLE) * reading.is_on("spring"),
            damping=2 * mass / max(time, NEGLIGIBLE) * reading.is_on("damper"),
            extra={**joint.extra, **higher},
        )
