"""`surefoot doctor`."""

from surefoot.cli.common import (
    Control,
    Decompose,
    Dt,
    Dtype,
    Floating,
    Ground,
    MissingMeshes,
    PackagePaths,
    Robot,
    SelfCollision,
    Unsupported,
    console,
    load_robot,
)
from surefoot.diagnosis.doctor import CHECKS, examine
from surefoot.simulation.simulator import Simulator


def doctor(
    robot: Robot,
    floating: Floating = None,
    ground: Ground = None,
    self_collision: SelfCollision = None,
    decompose: Decompose = False,
    control: Control = None,
    kp: float | None = None,
    kd: float | None = None,
    armature: float | None = None,
    dt: Dt = None,
    dtype: Dtype = "float32",
    missing_meshes: MissingMeshes = "error",
    unsupported: Unsupported = None,
    package_paths: PackagePaths = None,
) -> None:
    """Look for trouble in a robot, shake it, and say what to change."""
    model = load_robot(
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
        unsupported=unsupported,
        package_paths=package_paths,
    )
    findings = examine(Simulator(model, dt, dtype))
    for check in CHECKS:
        found = [str(finding) for finding in findings if finding.check == check]
        console.print("\n".join(found) or f"{check}: ok")
    console.print(f"\n{len(findings) or 'No'} finding{'' if len(findings) == 1 else 's'}.")
