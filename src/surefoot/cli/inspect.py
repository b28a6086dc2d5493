"""`surefoot inspect`."""

import numpy as np
from rich.table import Table

from surefoot.cli.common import Floating, Ground, MissingMeshes, Robot, console
from surefoot.formats.loading import load
from surefoot.model.model import Model


def inspect(
    robot: Robot,
    floating: Floating = None,
    ground: Ground = False,
    missing_meshes: MissingMeshes = "error",
) -> None:
    """Show a robot's tree, masses, limits and import report."""
    model = load(robot, floating=floating, ground=ground, missing_meshes=missing_meshes)
    console.print(
        f"{model.name}: {model.body_mass.sum():.5g} kg, {model.nbody - 1} bodies, "
        f"{model.nshape} shapes, nq {model.nq}, nv {model.nv}, nu {model.nu}"
    )
    if not console.is_terminal:
        console.width = 400  # a pipe or a file takes whole rows
    for table in (_bodies(model), _joints(model)):
        console.print()
        console.print(table, soft_wrap=False)
    console.print("\nImport report" + ("" if model.report else ": nothing to report"))
    for entry in model.report:
        console.print(f"  {entry}")


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _bodies(model: Model) -> Table:
    table = _table("Body", "Joint", "Mass (kg)", "Shapes")
    joint_types = dict(zip(model.joint_body, model.joint_types, strict=True))
    depths = [0]
    for parent in model.body_parent[1:]:
        depths.append(depths[parent] + 1)
    for body, name in enumerate(model.body_names):
        shapes = (model.shape_types[shape] for shape in np.flatnonzero(model.shape_body == body))
        joint, mass = joint_types.get(body, "fixed"), f"{model.body_mass[body]:.4g}"
        table.add_row(
            " " * depths[body] + name,
            joint if body else "",
            mass if body else "",
            ", ".join(shapes),
        )
    return table


def _joints(model: Model) -> Table:
    table = _table("Joint", "Type", "q", "v", "Lower", "Upper", "Effort", "Speed")
    actuators = {dof: actuator for actuator, dof in enumerate(model.actuator_dof)}
    starts = zip(model.joint_q_start, model.joint_v_start, strict=True)
    for name, kind, (q, dof) in zip(model.joint_names, model.joint_types, starts, strict=True):
        limits = [model.joint_lower[dof], model.joint_upper[dof]]
        if (actuator := actuators.get(dof)) is not None:
            limits += [model.actuator_effort[actuator], model.actuator_velocity_limit[actuator]]
        cells = (f"{limit:.4g}" if np.isfinite(limit) else "none" for limit in limits)
        table.add_row(name, kind, str(q), str(dof), *cells)
    return table
