"""`surefoot train`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from surefoot.cli.common import (
    DeviceName,
    TaskOptions,
    Threads,
    Unsupported,
    console,
    only_given,
    parse_pairs,
    parse_value,
)


def train(
    task: Annotated[
        str,
        typer.Argument(
            metavar="TASK",
            help="A built-in task, such as quadruped, or module:Class or file.py:Class.",
        ),
    ],
    robot: Annotated[
        str | None, typer.Option(metavar="FILE", help="The robot's URDF or MJCF.")
    ] = None,
    pose: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,...", help="Angles at rest: every joint's, or one leg's of four."
        ),
    ] = None,
    terrain: Annotated[
        str | None,
        typer.Option(metavar="slope|steps|rough|soil", help="The ground.", show_default="flat"),
    ] = None,
    unsupported: Unsupported = None,
    algo: Annotated[str | None, typer.Option(metavar="shac|ppo", show_default="the task's")] = None,
    seed: Annotated[int | None, typer.Option(show_default="0")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", show_default="runs/TASK-ALGO-SEED")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from DIR's checkpoint.")] = False,
    samples: Annotated[
        float | None, typer.Option(help="The budget.", show_default="the task's")
    ] = None,
    worlds: Annotated[
        int | None, typer.Option(help="Over all ranks.", show_default="the task's")
    ] = None,
    option: TaskOptions = None,
    setting: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the trainer.")
    ] = None,
    device: DeviceName = "cpu",
    threads: Threads = None,
) -> None:
    """Train a policy for a task."""
    from surefoot import learn  # which imports PyTorch
    from surefoot.envs.registry import find_task

    angles = None if pose is None else parse_value(pose)
    options = only_given(robot=robot, pose=angles, terrain=terrain, unsupported=unsupported)
    options |= parse_pairs(option)
    settings = only_given(samples=samples, worlds=worlds) | parse_pairs(setting)
    name = re.sub(r"\W+", "-", task.rpartition(":")[2])
    out = out or Path("runs") / f"{name}-{algo or find_task(task).trainer}-{seed or 0}"
    try:
        with _ProgressBar() as bar:
            run = learn.train(
                task,
                out,
                algo=algo,
                seed=seed,
                options=options,
                settings=settings,
                resume=resume,
                device=device,
                threads=threads,
                on_progress=bar.show,
            )
    except KeyboardInterrupt:
        console.print("stopped   add --resume to go on from the last checkpoint")
        raise
    if os.environ.get("RANK", "0") == "0":
        last = run.history[-1]
        console.print(f"trained   {last['samples']:,} samples in {last['seconds']:.0f} s")
        console.print(f"saved     {out}; score it with: surefoot eval {out}")


class _ProgressBar(Progress):
    """Where the output is no terminal, it prints a line for each tenth of the run."""

    def __init__(self) -> None:
        times = TimeElapsedColumn(), TimeRemainingColumn()
        text = TextColumn("{task.description}", markup=False)
        super().__init__(
            BarColumn(), text, *times, console=console, transient=True, refresh_per_second=2
        )
        self.disable, self._tenths = not console.is_terminal, 0

    def show(self, run: Any, task: Any) -> None:
        last, total = run.history[-1] if run.history else {"samples": 0}, run.settings["samples"]
        if not self.tasks:
            resumed = f", resumed at {last['samples']:,}" if run.rounds_done else ""
            training = f"{run.algo}, seed {run.seed}, {total:,} samples{resumed}"
            for name, text in {**task.describe(), "training": training}.items():
                console.print(f"{name:10}{text}")
            self.add_task("compiling", total=total)
        if "reward" in last:
            text = f"{last['samples']:,} samples, reward {last['reward']:.2f}"
            self.update(self.task_ids[0], completed=last["samples"], description=text)
            if self.disable and (tenths := 10 * last["samples"] // total) > self._tenths:
                self._tenths = tenths
                console.print(f"{last['seconds']:7.0f} s {text}")
