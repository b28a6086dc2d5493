"""`surefoot run`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from surefoot.cli.common import (
    CameraName,
    Control,
    DeviceName,
    Dt,
    Dtype,
    Robot,
    Threads,
    Video,
    console,
)
from surefoot.cli.loading import load_robot, unwarned_advice, with_load_flags
from surefoot.compiler import Cuda
from surefoot.diagnosis.trial import run_trial
from surefoot.diagnosis.video import filming_camera, save_video, stride, video_path
from surefoot.files import check_destination
from surefoot.model.analysis.actuators import motors, start_of, with_servos
from surefoot.simulation.simulator import Simulator

_SWING, _KEYFRAME_SWING = 0.3, 0.03  # rad; a biped stays up only very near its keyframe


@with_load_flags
def run(
    robot: Robot,
    control: Control = None,
    worlds: Annotated[int, typer.Option(help="How many copies to simulate.")] = 64,
    seconds: Annotated[float, typer.Option(help="Simulated time.")] = 1.0,
    grad: Annotated[
        bool, typer.Option("--grad", help="Differentiate the sum of the final q by the controls.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Save the arrays.")] = None,
    video: Video = None,
    camera: CameraName = None,
    dt: Dt = None,
    dtype: Dtype = "float32",
    device: DeviceName = "cpu",
    threads: Threads = None,
    seed: Annotated[int, typer.Option(help="Chooses the random targets.")] = 0,
    swing: Annotated[
        float | None,
        typer.Option(
            help="How far the targets stray, in rad.",
            show_default=f"{_SWING}, or {_KEYFRAME_SWING} from a keyframe",
        ),
    ] = None,
    *,
    loading: dict[str, Any],
) -> None:
    """Simulate a robot whose servos follow random targets near its first keyframe."""
    out = out and check_destination(out, "run")
    film = video and video_path(video)
    model = load_robot(robot, **loading, control=control)
    view = filming_camera(model, video, camera)
    if swing is None:
        swing = _KEYFRAME_SWING if model.keyframe_names else _SWING
    driven = (model if control else with_servos(model)).replace(default_q=start_of(model).q)
    sim = Simulator(driven, dt, dtype, device, threads)
    trial = run_trial(sim, worlds, seconds, seed, swing, with_gradient=grad)
    steps = len(trial.arrays["time"]) * trial.substeps

    def timing(taken: float) -> str:
        return f"{worlds * steps / taken:,.0f} steps/s ({taken:.3f} s)"

    notes = unwarned_advice(model)
    console.print(f"model     {model.name}: nq {model.nq}, nv {model.nv}, nu {model.nu}{notes}")
    start = f"keyframe {model.keyframe_names[0]!r}" if model.keyframe_names else "the default pose"
    if not control and (count := motors(model).sum()):
        start += f", with {count} motor(s) driven as position servos"
    console.print(f"start     {start}")
    console.print(f"work      {worlds} worlds × {steps} steps of {1000 * sim.dt:g} ms")
    if isinstance(gpu := sim.engine.device, Cuda):
        console.print(f"device    {gpu}, {sim.dtype}, {gpu.driver}")
    else:
        lanes = f"{sim.lanes} SIMD lanes"
        console.print(f"device    cpu, {sim.dtype}, {lanes}, {sim.threads} thread(s)")
    console.print(f"start-up  {trial.seconds['compile']:.2f} s to compile or load the kernels")
    console.print(f"forward   {timing(trial.seconds['forward'])}")
    if grad:
        norms = np.linalg.norm(trial.arrays["grad_ctrl"].astype(float), axis=(0, 2))
        console.print(f"backward  {timing(trial.seconds['backward'])}")
        console.print(f"gradient  median norm {np.median(norms):.4g}, largest {norms.max():.4g}")
    console.print(f"flagged   {np.count_nonzero(trial.arrays['status'])} worlds")
    console.print(f"digest    {trial.digest}")
    if out:
        trial.save(out)
        console.print(f"saved     {out}")
    if film:
        every = stride(period := sim.dt * trial.substeps)
        pictures = (sim.render(sim.state(q=q), camera=view) for q in trial.arrays["q"][::every, 0])
        save_video(film, pictures, 1 / (every * period))
        console.print(f"filmed    {film}")
