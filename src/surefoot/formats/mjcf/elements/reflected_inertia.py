"""The inertia that a force meets in the reference pose, from which a file may derive gains."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from surefoot.checks import Floats
from surefoot.errors import ModelError
from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.mass_properties import NEGLIGIBLE
from surefoot.model.analysis.inverse_mass import Mobility
from surefoot.model.builder.scene import draft
from surefoot.model.model import Model


class _ReflectedInertia:
    """Nothing is computed until it is asked for, since few files need it."""

    def __init__(self, reading: Reading) -> None:
        self._builder = reading.builder

    def of_joint(self, joint: str) -> float:
        """A free joint's is from the mean of the mobilities of its slides and its turns."""
        first, is_free = self._first_dof[joint], self._builder.parts.joints[joint].type == "free"
        return 1 / max(
            float(self._of_dofs[first : first + (6 if is_free else 1)].mean()), NEGLIGIBLE
        )

    @cached_property
    def _model(self) -> Model:
        return draft(self._builder)

    @cached_property
    def _first_dof(self) -> dict[str, int]:
        return dict(zip(self._model.joint_names, self._model.joint_v_start.tolist(), strict=True))

    @cached_property
    def _of_dofs(self) -> Floats:
        return self._mobility.of_dofs()

    @cached_property
    def _mobility(self) -> Mobility:
        try:
            return Mobility(self._model)
        except np.linalg.LinAlgError:
            raise ModelError("no gain follows from a mass matrix that is singular") from None


def tune_springs(reading: Reading, tree: Tree) -> None:
    """`springdamper` is a time constant and a damping ratio, in the place of two coefficients."""
    joints, inertia = reading.parts.joints, _ReflectedInertia(reading)
    for each in tree.joints:
        time, ratio = each.attributes.numbers("springdamper", 2, (0, 0)).tolist()
        if min(time, ratio) <= 0 or each.name not in joints or not reading.has_passive_forces:
            continue
        mass, joint = inertia.of_joint(each.name), joints[each.name]
        # Only the linear terms are replaced, and a negative one of the file's is among these.
        higher = {n: x * [0, 1, 1] for n, x in joint.extra.items() if n.endswith("_polynomial")}
        joints[each.name] = replace(
            joint,
            stiffness=mass / max((time * ratio) ** 2, NEGLIGIBLE) * reading.is_on("spring"),
            damping=2 * mass / max(time, NEGLIGIBLE) * reading.is_on("damper"),
            extra={**joint.extra, **higher},
        )
