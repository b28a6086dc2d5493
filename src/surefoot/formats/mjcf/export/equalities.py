"""Write the equality constraints."""

from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from surefoot.formats.mjcf.export.bodies import qpos0
from surefoot.formats.mjcf.export.document import Document, softness, unless
from surefoot.geometry.pose import Pose
from surefoot.model.analysis.tendons import tendon_geometry
from surefoot.model.default_pose import frames


def add_equalities(document: Document) -> None:
    model = document.model
    poses = frames(model, qpos0(model))[0] if model.nconstraint else []
    for k, kind in enumerate(model.constraint_types):
        is_coupling = kind in ("joint", "tendon")
        document.add(
            "equality",
            kind,
            name=model.constraint_names[k],
            **_coupling(document, k) if is_coupling else _connection(document, k, poses),
            active=unless(bool(model.constraint_active[k]), True),
            **softness(model, "constraint", k),
        )


def _coupling(document: Document, k: int) -> dict[str, Any]:
    """MJCF's polynomial relates offsets from `qpos0`, and ours the positions."""
    model = document.model
    kind, members = model.constraint_types[k], model.constraint_members[k]
    origins = model.default_q[model.joint_q_start]
    if kind == "tendon":
        origins = tendon_geometry(model, qpos0(model))[0]
    own, driver = origins[members] * (members >= 0)
    law = Polynomial(model.constraint_coefficients[k])(Polynomial([driver, 1])) - own
    names = getattr(model, f"{kind}_names")
    ends = {f"{kind}{n}": names[each] for n, each in enumerate(members, 1) if each >= 0}
    return {**ends, "polycoef": np.r_[law.coef, [0] * 4][:5]}


def _connection(document: Document, k: int, poses: list[Pose]) -> dict[str, Any]:
    model, name = document.model, document.model.constraint_names[k]
    first, second = model.constraint_members[k]
    here, there = model.constraint_first_anchor[k], model.constraint_second_anchor[k]
    bodies = {"body1": model.body_names[first], "body2": model.body_names[second]}
    if model.constraint_types[k] == "weld":
        scale = unless(model.constraint_torque_scale[k], 1)
        pose = np.r_[here, model.constraint_rotation[k]]
        return {**bodies, "anchor": there, "relpose": pose, "torquescale": scale}
    if np.abs(poses[first].apply(here) - poses[second].apply(there)).max() < 1e-14:
        return {**bodies, "anchor": here}
    # Only sites can name two points that are apart at `qpos0`.
    return {
        "site1": document.new_site(first, f"{name}_1", here),
        "site2": document.new_site(second, f"{name}_2", there),
    }
