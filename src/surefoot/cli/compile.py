"""`surefoot compile`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli.common import Dtype, Robot, console
from surefoot.cli.loading import load_robot, with_load_flags
from surefoot.compiler.cuda.layout import lower
from surefoot.compiler.cuda.ptx import ARCHITECTURES, to_ptx
from surefoot.files import check_destination, write_file
from surefoot.model.parameters import USER_PARAMETER
from surefoot.runtime.compilation import trace_kernel
from surefoot.runtime.launcher import NO_OVERRIDES
from surefoot.simulation import housekeeping
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import quantities
from surefoot.simulation.kernels.backward import backward
from surefoot.simulation.kernels.control import Recipe
from surefoot.simulation.kernels.forward import forward
from surefoot.simulation.queries import rigid_body
from surefoot.simulation.simulator import Simulator

_QUERIES = {
    "acceleration": rigid_body.SmoothAcceleration(),
    "inverse_dynamics": rigid_body.InverseDynamics(),
    "mass_matrix": rigid_body.MassMatrix(),
    "body_poses": rigid_body.BodyPoses(),
    "body_jacobian": rigid_body.PointJacobian(),
}
_HOUSEKEEPING = "mark_bad_state", "mark_crossed_limits", "mark_excess", "copy_unmarked", "add"


@with_load_flags
def compile(
    robot: Robot,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    arch: Annotated[str, typer.Option(metavar="|".join(ARCHITECTURES))] = "sm_90",
    dtype: Dtype = "float32",
    *,
    loading: dict[str, Any],
) -> None:
    """Write a robot's GPU kernels as PTX. It needs no GPU."""
    engine = Simulator(load_robot(robot, **loading), dtype=dtype).engine
    kernels = _kernels(engine)
    paths = {name: check_destination(out / f"{name}.ptx", "PTX kernel") for name in kernels}
    for name, (kernel, *options) in kernels.items():
        program, _ = trace_kernel(engine.precision, kernel, *options)
        write_file(paths[name], "PTX kernel", to_ptx(lower(program)[0], arch).encode())
        console.print(paths[name])


def _kernels(engine: Engine) -> dict[str, tuple[Any, ...]]:
    """By name, each kernel and its options, for calls without `outputs` and `forces`."""
    features = engine.features(NO_OVERRIDES)
    recipe = Recipe(features, (), (), engine.functions)
    return {
        "forward": (forward, recipe),
        "backward": (backward, recipe, False),
        "backward_with_parameters": (backward, recipe, True),
        **{name: (quantities.evaluate, features, each) for name, each in _QUERIES.items()},
        **{name: (getattr(housekeeping, name),) for name in _HOUSEKEEPING},
        "mark_faults": (housekeeping.mark_faults, USER_PARAMETER),
    }
