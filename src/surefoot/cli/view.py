"""`surefoot view`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli.common import (
    Decompose,
    Floating,
    Ground,
    MissingMeshes,
    MovedTask,
    PackagePaths,
    SelfCollision,
    console,
)
from surefoot.files import with_suffix


def view(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A robot, a saved model, a recorded run, a failure or a training folder.",
        ),
    ],
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page that plays offline, and exit."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(help="How long to simulate a robot or a policy for that page.")
    ] = 5.0,
    world: Annotated[int | None, typer.Option(show_default="the first flagged, or 0")] = None,
    collision: Annotated[
        bool, typer.Option("--collision", help="Draw collision shapes instead of visuals.")
    ] = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(show_default="8080, or any that is free")] = None,
    robot: Annotated[
        str | None, typer.Option(help="The robot of a run of version 1, which lacks its model.")
    ] = None,
    task: MovedTask = None,
    dt: Annotated[
        float | None, typer.Option(help="The length of a robot's step, in s.", show_default="0.005")
    ] = None,
    floating: Floating = None,
    ground: Ground = None,
    self_collision: SelfCollision = None,
    decompose: Decompose = False,
    missing_meshes: MissingMeshes = "error",
    package_paths: PackagePaths = None,
) -> None:
    """Watch a robot, a run, a failure or a policy in the browser."""
    from surefoot.view.opening import open_source  # which imports viser
    from surefoot.view.page import record_page
    from surefoot.view.player import Player
    from surefoot.view.viewer import Viewer

    file = html and with_suffix("--html", html, ".html")
    loading = _given(
        floating=floating,
        ground=ground,
        self_collision=self_collision,
        decompose=decompose or None,
        missing_meshes=None if missing_meshes == "error" else missing_meshes,
        package_paths=package_paths or None,
    )
    player = Player(open_source(source, _given(dt=dt, robot=robot, task=task), loading), world)
    shapes = "collision" if collision else "visual"
    if file:
        record_page(player, shapes, seconds).save(file)
        console.print(f"Saved {file}")
        return
    viewer = Viewer(player, shapes, host, port)
    if host not in ("127.0.0.1", "::1", "localhost"):
        console.print(f"Anyone who can reach {host} can watch and use the controls.")
    console.print(f"Open {viewer.url} in a browser. Ctrl+C stops the viewer.")
    viewer.wait()


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
