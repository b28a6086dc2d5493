"""What an actuator drives: one dof of a joint, or a fixed tendon."""

from typing import NamedTuple

import numpy as np

from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.reading import Reading
from surefoot.model.builder.parts import Parts
from surefoot.model.types import JOINT_COORDINATES

TARGETS = ("joint", "jointinparent", "tendon", "site", "cranksite", "body")


class Transmission(NamedTuple):
    kind: str  # "joint" or "tendon"
    name: str
    dof: int | None  # of a ball or free joint
    gear: float

    def moments(self, parts: Parts) -> dict[tuple[str, int | None], float]:
        """The force on each joint and dof, for a unit force of the actuator."""
        if self.kind == "joint":
            return {(self.name, self.dof): self.gear}
        return {(name, None): self.gear * x for name, x in parts.tendons[self.name].joints.items()}


def read_transmission(reading: Reading, actuator: Attributes) -> Transmission:
    targets = [target for target in TARGETS if actuator.has(target)]
    if len(targets) != 1:
        raise actuator.error(f"needs exactly one of {', '.join(TARGETS)}")
    (target,), gear = targets, actuator.leading("gear", (1, 0, 0, 0, 0, 0))
    if target not in TARGETS[:3]:
        raise UnsupportedError(f"a {target} transmission is not supported")
    kind = "tendon" if target == "tendon" else "joint"
    name = reading.names.referred(actuator, target, kind)
    if kind == "tendon" or (count := JOINT_COORDINATES[reading.parts.joints[name].type].v) == 1:
        return Transmission(kind, name, None, float(gear[0]))
    dof = int(np.abs(gear[:count]).argmax())
    if np.count_nonzero(gear[:count]) > 1:
        raise UnsupportedError("a gear along several axes of a joint is not supported")
    if target == "jointinparent" and dof >= count - 3:
        raise UnsupportedError("jointinparent is not supported for a joint that turns freely")
    return Transmission(kind, name, dof, float(gear[dof]))
