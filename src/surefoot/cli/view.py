"""`surefoot view`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cli.common import Control, Dt, MovedTask, console, only_given
from surefoot.cli.loading import load_options, naming_flags, unwarned_advice, with_load_flags
from surefoot.errors import ArgumentError
from surefoot.files import check_destination, with_suffix


@with_load_flags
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
    usd: Annotated[
        Path | None,
        typer.Option(metavar="FILE.usd", help="Write an animated USD stage, and exit."),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            help="How long to simulate a robot or a policy for that file.", show_default="5"
        ),
    ] = None,
    world: Annotated[int | None, typer.Option(show_default="the first flagged, or 0")] = None,
    collision: Annotated[
        bool, typer.Option("--collision", help="Draw collision shapes instead of visuals.")
    ] = False,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(show_default="8080, or any that is free")] = None,
    robot: Annotated[
        str | None, typer.Option(help="The robot of a run of version 1, which lacks its model.")
    ] = None,
    task: MovedTask = None,
    dt: Dt = None,
    control: Control = None,
    *,
    loading: dict[str, Any],
) -> None:
    """Watch a robot, a run, a failure or a policy in the browser."""
    from surefoot.view.live_robot import LiveRobot  # which imports viser
    from surefoot.view.opening import open_source
    from surefoot.view.page import record_page
    from surefoot.view.player import Player
    from surefoot.view.server import LOOPBACK
    from surefoot.view.viewer import Viewer

    if html and usd:
        raise ArgumentError("give --html or --usd, and not both")
    file = html and check_destination(with_suffix("--html", html, ".html"), "page")
    if usd:
        from surefoot.view.usd_stage import check_stage_path, save_stage  # which imports pxr

        file = check_stage_path(usd)
    for option in only_given(host=host, port=port) if file else ():
        raise ArgumentError(f"--{option} has no meaning with --{'usd' if usd else 'html'}")
    if seconds is not None and not file:
        raise ArgumentError("--seconds has no meaning without --html or --usd")
    options = load_options(**loading, control=control)
    with naming_flags(), console.status("loading"):
        opened = open_source(source, only_given(dt=dt, robot=robot, task=task), options)
    if isinstance(opened, LiveRobot) and (advice := unwarned_advice(opened.model)):
        console.print(f"Loaded {opened.model.name}{advice}.")
    with console.status("compiling"):
        player = Player(opened, world)
    shapes = "collision" if collision else "visual"
    if file:
        if usd:
            save_stage(file, opened.model, player.record(seconds), opened.period, shapes)
        else:
            record_page(player, shapes, seconds).save(file)
        console.print(f"Saved {file}")
        return
    viewer = Viewer(player, shapes, LOOPBACK if host is None else host, port)
    if host not in (None, LOOPBACK, "::1", "localhost"):
        console.print(f"Anyone who can reach {host} can watch and use the controls.")
    console.print(f"Open {viewer.url} in a browser. Ctrl+C stops the viewer.")
    viewer.wait()
