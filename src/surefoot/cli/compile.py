"""`surefoot compile`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli.common import Dtype, Robot, console
from surefoot.cli.loading import load_robot, with_load_flags
from surefoot.compiler.cuda.ptx import ARCHITECTURES
from surefoot.diagnosis.ptx_files import kernels_as_ptx
from surefoot.files import check_destination, write_file
from surefoot.simulation.simulator import Simulator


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
    model = load_robot(robot, **loading)
    kernels = kernels_as_ptx(Simulator(model, dtype=dtype).engine, arch)
    paths = {name: check_destination(out / f"{name}.ptx", "PTX kernel") for name in kernels}
    for name, ptx in kernels.items():
        write_file(paths[name], "PTX kernel", ptx().encode())
        console.print(paths[name])
