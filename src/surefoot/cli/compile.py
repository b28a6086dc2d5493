"""`surefoot compile`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli.common import (
    Decompose,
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
from surefoot.compiler.cuda.ptx import ARCHITECTURES
from surefoot.diagnosis.ptx_files import kernels_as_ptx
from surefoot.files import check_destination, write_file
from surefoot.simulation.simulator import Simulator


def compile(
    robot: Robot,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    arch: Annotated[str, typer.Option(metavar="|".join(ARCHITECTURES))] = "sm_90",
    floating: Floating = None,
    ground: Ground = None,
    self_collision: SelfCollision = None,
    decompose: Decompose = False,
    dtype: Dtype = "float32",
    missing_meshes: MissingMeshes = "error",
    unsupported: Unsupported = None,
    package_paths: PackagePaths = None,
) -> None:
    """Write a robot's GPU kernels as PTX. It needs no GPU."""
    model = load_robot(
        robot,
        floating=floating,
        ground=ground,
        self_collision=self_collision,
        decompose=decompose,
        missing_meshes=missing_meshes,
        unsupported=unsupported,
        package_paths=package_paths,
    )
    kernels = kernels_as_ptx(Simulator(model, dtype=dtype).engine, arch)
    paths = {name: check_destination(out / f"{name}.ptx", "PTX kernel") for name in kernels}
    for name, ptx in kernels.items():
        write_file(paths[name], "PTX kernel", ptx().encode())
        console.print(paths[name])
