"""`surefoot inspect`."""

import itertools
import warnings
from collections import Counter
from functools import partial
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray
from rich.table import Table

from surefoot.cli.common import Robot, console
from surefoot.cli.loading import load_robot, with_load_flags
from surefoot.errors import FileError, SurefootWarning
from surefoot.model.analysis.actuators import greatest_forces
from surefoot.model.model import Model
from surefoot.model.types import CONTROLS


@with_load_flags
def inspect(
    robot: Robot,
    unsupported: Annotated[
        str | None,
        typer.Option(
            metavar="error|skip",
            help="What to do about a force or a part that cannot be simulated.",
            show_default="show the rest",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse what needs a repair.")] = False,
    *,
    loading: dict[str, Any],
) -> None:
    """Show the tree, masses, limits and import report of a robot, or of a saved .npz model."""
    read = partial(load_robot, robot, **loading, strict=strict)
    refusal = None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).* was repaired: ", SurefootWarning)  # listed below
        try:
            model = read(unsupported=unsupported)
        except FileError as error:
            if unsupported or strict or "--unsupported skip" not in str(error):
                raise
            model, refusal = read(unsupported="skip"), error
    console.print(
        f"{model.name}: {model.body_mass.sum():.5g} kg, {model.nbody - 1} bodies, "
        f"{model.nshape} shapes, nq {model.nq}, nv {model.nv}, nu {model.nu}"
    )
    if not console.is_terminal:
        console.width = 400  # a pipe or a file takes whole rows
    optional = _deformables(model), _actuators(model), _constraints(model), _springs(model)
    for table in (_bodies(model), _joints(model), *(each for each in optional if each.rows)):
        console.print()
        console.print(table, soft_wrap=False)
    for what in ("tendon", "sensor", "keyframe"):
        if names := getattr(model, f"{what}_names"):
            console.print(f"\n{what.capitalize()}s: {', '.join(names)}")
    console.print("\nImport report" + ("" if model.report else ": nothing to report"))
    for entry in model.report:
        console.print(f"  {entry}")
    if refusal:
        console.print(f"\nOther commands refuse this file: {refusal}")


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _bodies(model: Model) -> Table:
    table = _table("Body", "Joint", "Mass (kg)", "Shapes")
    depths = [0]
    for parent in model.body_parent[1:]:
        depths.append(depths[parent] + 1)
    is_listed = ~_is_deformable(model)
    for body, name in itertools.compress(enumerate(model.body_names), is_listed):
        shapes = Counter(model.shape_types[k] for k in np.flatnonzero(model.shape_body == body))
        joints = [model.joint_types[k] for k in np.flatnonzero(model.joint_body == body)]
        joint, mass = ", ".join(joints) or "fixed", f"{model.body_mass[body]:.4g}"
        kinds = ", ".join(kind if n == 1 else f"{kind} × {n}" for kind, n in shapes.items())
        table.add_row(" " * depths[body] + name, joint if body else "", mass if body else "", kinds)
    return table


def _joints(model: Model) -> Table:
    table = _table("Joint", "Type", "q", "v", "Lower", "Upper", "Effort", "Speed")
    actuators = {model.actuator_dof[k]: k for k in np.flatnonzero(_on_one_dof(model))}
    efforts = greatest_forces(model)
    starts = zip(model.joint_q_start, model.joint_v_start, strict=True)
    rows = zip(model.joint_names, model.joint_types, starts, strict=True)
    for name, kind, (q, dof) in itertools.compress(rows, ~_is_deformable(model)[model.joint_body]):
        limits = [model.joint_lower[dof], model.joint_upper[dof]]
        if (actuator := actuators.get(dof)) is not None:
            gear = abs(float(model.actuator_gear[actuator])) or 1
            limits += [gear * efforts[actuator], model.actuator_velocity_limit[actuator] / gear]
        cells = (f"{limit:.4g}" if np.isfinite(limit) else "none" for limit in limits)
        table.add_row(name, kind, str(q), str(dof), *cells)
    return table


def _is_deformable(model: Model) -> NDArray[np.bool]:
    """For each body, whether it is a vertex or a segment, and carries no other."""
    is_mesh = np.array(model.deformable_types, str)[model.vertex_deformable] != "cable"
    own = np.setdiff1d(np.r_[model.vertex_body[is_mesh], model.segment_body], model.body_parent)
    return np.isin(np.arange(model.nbody), own)


def _deformables(model: Model) -> Table:
    table = _table("Deformable", "Type", "Vertices", "Young (Pa)", "Poisson", "Density (kg/m³)")
    counts = np.bincount(model.vertex_deformable, minlength=model.ndeformable)
    for k, name in enumerate(model.deformable_names):
        material = (getattr(model, f"deformable_{x}")[k] for x in ("young", "poisson", "density"))
        table.add_row(
            name, model.deformable_types[k], str(counts[k]), *(f"{x:.4g}" for x in material)
        )
    return table


def _actuators(model: Model) -> Table:
    """The actuators that the table of joints does not describe in full."""
    table = _table("Actuator", "Type", "Drives", "Gear", "Controls", "Force")
    for k, force in enumerate(greatest_forces(model)):
        gear, (lower, upper) = model.actuator_gear[k], model.actuator_ctrl_limits[k]
        is_plain = _on_one_dof(model)[k] and model.actuator_types[k] in CONTROLS and gear == 1
        if not is_plain or np.isfinite([lower, upper]).any():
            numbers = f"{gear:.4g}", f"{lower:.4g} to {upper:.4g}", f"{force:.4g}"
            table.add_row(
                model.actuator_names[k], model.actuator_types[k], _driven(model, k), *numbers
            )
    return table


def _on_one_dof(model: Model) -> NDArray[np.bool]:
    is_direct = np.array(model.actuator_transmission, str) == "direct"
    return np.asarray(is_direct & (model.actuator_dof >= 0))


def _driven(model: Model, actuator: int) -> str:
    if (dof := model.actuator_dof[actuator]) >= 0:
        return str(model.joint_names[model.dof_joint[dof]])
    parts = {
        "tendon": model.actuator_tendon[actuator],
        "site": model.actuator_sites[actuator, 0],
        "body": model.actuator_body[actuator],
    }
    named = (f"{x} {getattr(model, f'{x}_names')[k]}" for x, k in parts.items() if k >= 0)
    return next(named, "")


def _constraints(model: Model) -> Table:
    table = _table("Constraint", "Type", "Of", "To", "Stiffness")
    for k, kind in enumerate(model.constraint_types):
        names = getattr(model, f"{kind}_names", model.body_names)
        members = (names[each] if each >= 0 else "" for each in model.constraint_members[k])
        table.add_row(
            model.constraint_names[k], kind, *members, f"{model.constraint_stiffness[k]:.3g}"
        )
    return table


def _springs(model: Model) -> Table:
    table = _table("Spring", "From", "To", "Length (m)", "Stiffness (N/m)", "Damping (N s/m)")
    values = np.c_[model.spring_length, model.spring_stiffness, model.spring_damping]
    for spring, bodies in enumerate(model.spring_bodies):
        ends = (model.body_names[body] for body in bodies)
        table.add_row(str(spring), *ends, *(f"{value:.4g}" for value in values[spring]))
    return table
