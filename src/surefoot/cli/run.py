"""`surefoot run`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from surefoot.cli.common import (
    Decompose,
    DeviceName,
    Dt,
    Dtype,
    Floating,
    Ground,
    MissingMeshes,
    PackagePaths,
    Robot,
    SelfCollision,
    Threads,
    Video,
    console,
)
from surefoot.compiler import Cuda
from surefoot.diagnosis.trial import run_trial
from surefoot.diagnosis.video import save_run, video_path
from surefoot.errors import FileError
from surefoot.formats.loading import load
from surefoot.model.report import advice_to_inspect
from surefoot.simulation.simulator import Simulator


def run(
    robot: Robot,
    floating: Floating = None,
    ground: Ground = None,
    self_collision: SelfCollision = None,
    decompose: Decompose = False,
    worlds: Annotated[int, typer.Option(help="How many copies to simulate.")] = 64,
    seconds: Annotated[float, typer.Option(help="Simulated time.")] = 1.0,
    grad: Annotated[
        bool, typer.Option("--grad", help="Differentiate the sum of the final q by the controls.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Save the arrays.")] = None,
    video: Video = None,
    dt: Dt = 0.005,
    dtype: Dtype = "float32",
    device: DeviceName = "cpu",
    threads: Threads = None,
    seed: Annotated[int, typer.Option(help="Of the random targets.")] = 0,
    missing_meshes: MissingMeshes = "error",
    package_paths: PackagePaths = None,
) -> None:
    """Simulate a robot whose servos follow random targets near its default pose."""
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise FileError(f"--out must name a file in a folder that exists, not {out}")
    film = video and video_path(video)
    model = load(
        robot,
        floating=floating,
        ground=ground,
        self_collision=self_collision,
        decompose=decompose,
        control="position",
        missing_meshes=missing_meshes,
        package_paths=package_paths or (),
    )
    sim = Simulator(model, dt, dtype, device, threads)
    trial = run_trial(sim, worlds, seconds, seed, with_gradient=grad)

    def timing(taken: float) -> str:
        return f"{worlds * trial.steps / taken:,.0f} steps/s ({taken:.3f} s)"

    notes = advice_to_inspect(model.report)
    console.print(f"model     {model.name}: nq {model.nq}, nv {model.nv}, nu {model.nu}{notes}")
    console.print(f"work      {worlds} worlds × {trial.steps} steps of {1000 * dt:g} ms")
    if isinstance(gpu := sim.engine.device, Cuda):
        console.print(f"device    {gpu}, {sim.dtype}, {gpu.driver}")
    else:
        lanes = f"{sim.lanes} SIMD lanes"
        console.print(f"device    cpu, {sim.dtype}, {lanes}, {sim.threads} thread(s)")
    console.print(f"start-up  {trial.compile_seconds:.2f} s to compile or load the kernels")
    console.print(f"forward   {timing(trial.forward_seconds)}")
    if trial.backward_seconds is not None:
        norms = np.linalg.norm(trial.arrays["grad_ctrl"].astype(float), axis=(0, 2))
        console.print(f"backward  {timing(trial.backward_seconds)}")
        console.print(f"gradient  median norm {np.median(norms):.4g}, largest {norms.max():.4g}")
    console.print(f"flagged   {np.count_nonzero(trial.arrays['status'])} worlds")
    console.print(f"digest    {trial.digest}")
    if out:
        trial.save(out)
        console.print(f"saved     {out}")
    if film:
        save_run(film, sim, trial.arrays["q"][:, 0], trial.arrays["time"][0])
        console.print(f"filmed    {film}")
