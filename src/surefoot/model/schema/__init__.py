"""One declaration for each table of a model. `Table` lists what a declaration can say.

Checking, packing, merging, overriding, saving and the manual's lists all follow from these, so a
new parameter is one more line in this package. Name it after its part, as `joint_drag`, and the
builder's `add_joint` takes it as `drag=`.

Units are those of a rotational dof. A sliding one has m for rad, and N for N m.
"""

# ruff: noqa: RUF009 (each call below returns a dataclass field)

from dataclasses import dataclass, fields

from surefoot.checks import Floats
from surefoot.model.report import ReportEntry
from surefoot.model.schema.actuators import ActuatorTables
from surefoot.model.schema.bodies import BodyTables
from surefoot.model.schema.declarations import Strings, reals, strings
from surefoot.model.schema.deformables import DeformableTables
from surefoot.model.schema.mechanisms import MechanismTables
from surefoot.model.schema.sensors import SensorTables
from surefoot.model.schema.shapes import ShapeTables
from surefoot.model.table import Table
from surefoot.model.visuals import Visual


@dataclass(frozen=True, eq=False, repr=False)
class Tables(
    DeformableTables, SensorTables, MechanismTables, ShapeTables, ActuatorTables, BodyTables
):
    """The fields of `Model`. Those of the last base come first."""

    keyframe_names: Strings = strings("nkeyframe", "In the order added")
    keyframe_q: Floats = reals("nkeyframe, nq", "", "Positions", default=None)
    keyframe_v: Floats = reals("nkeyframe, nv", "", "Velocities")
    keyframe_ctrl: Floats = reals("nkeyframe, nu", "", "Controls")
    keyframe_act: Floats = reals("nkeyframe, na", "", "Actuator states")
    keyframe_mocap: Floats = reals(
        "nkeyframe, nmocap, 7", "", "Each mocap body's position and quaternion", default=None
    )

    report: tuple[ReportEntry, ...] = ()
    visuals: tuple[Visual, ...] = ()


SCHEMA: dict[str, Table] = {x.name: x.metadata["table"] for x in fields(Tables) if x.metadata}
