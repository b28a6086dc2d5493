"""`surefoot doctor`."""

from typing import Any

from surefoot.cli.common import Control, Dt, Dtype, Robot, console
from surefoot.cli.loading import load_robot, with_load_flags
from surefoot.diagnosis.doctor import CHECKS, examine
from surefoot.simulation.simulator import Simulator


@with_load_flags
def doctor(
    robot: Robot,
    control: Control = None,
    kp: float | None = None,
    kd: float | None = None,
    armature: float | None = None,
    dt: Dt = None,
    dtype: Dtype = "float32",
    *,
    loading: dict[str, Any],
) -> None:
    """Look for trouble in a robot, shake it, and say what to change."""
    control = control or ("position" if kp is not None else None)
    model = load_robot(robot, **loading, control=control, kp=kp, kd=kd, armature=armature)
    findings = examine(Simulator(model, dt, dtype))
    for check in CHECKS:
        found = [str(finding) for finding in findings if finding.check == check]
        console.print("\n".join(found) or f"{check}: ok")
    console.print(f"\n{len(findings) or 'No'} finding{'' if len(findings) == 1 else 's'}.")
