"""`surefoot doctor`."""

from typing import Annotated

import typer

from surefoot.cli.common import (
    Decompose,
    Dt,
    Dtype,
    Floating,
    Ground,
    MissingMeshes,
    PackagePaths,
    Robot,
    SelfCollision,
    console,
)
from surefoot.diagnosis.doctor import CHECKS, examine
from surefoot.formats.loading import load
from surefoot.simulation.simulator import Simulator


def doctor(
    robot: Robot,
    floating: Floating = None,
    ground: Ground = None,
    self_collision: SelfCollision = None,
    decompose: Decompose = False,
    control: Annotated[str | None, typer.Option(metavar="torque|position|velocity")] = None,
    kp: float | None = None,
    kd: float | None = None,
    armature: float | None = None,
    dt: Dt = 0.005,
    dtype: Dtype = "float32",
    missing_meshes: MissingMeshes = "error",
    package_paths: PackagePaths = None,
) -> None:
    """Look for trouble in a robot, shake it, and say what to change."""
    model = load(
        robot,
        floating=floating,
        ground=ground,
        self_collision=self_collision,
        decompose=decompose,
        control=control or ("position" if kp is not None else None),
        kp=kp,
        kd=kd,
        armature=armature,
        missing_meshes=missing_meshes,
        package_paths=package_paths or (),
    )
    findings = examine(Simulator(model, dt, dtype))
    for check in CHECKS:
        found = [str(finding) for finding in findings if finding.check == check]
        console.print("\n".join(found) or f"{check}: ok")
    console.print(f"\n{len(findings) or 'No'} finding{'' if len(findings) == 1 else 's'}.")
