"""The entry point."""

import io
import sys
import warnings

import typer

from surefoot.cli.compile import compile
from surefoot.cli.doctor import doctor
from surefoot.cli.evaluate import evaluate
from surefoot.cli.export import export
from surefoot.cli.inspect import inspect
from surefoot.cli.replay import replay
from surefoot.cli.run import run
from surefoot.cli.selfcheck import selfcheck
from surefoot.cli.train import train
from surefoot.cli.view import view
from surefoot.errors import SurefootError

app = typer.Typer(
    help="A differentiable robot simulator.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(train)
app.command("eval")(evaluate)
for command in (export, view, run, inspect, doctor, replay, selfcheck, compile):
    app.command()(command)


def main() -> None:
    """Run a command. An error that the user can fix is printed as one line, with no traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a pipe's encoding lacks most symbols
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="surefoot")
    except SurefootError as error:
        sys.exit(f"error: {error}")
    except MemoryError as error:
        sys.exit(f"error: out of memory; use fewer worlds or seconds. {error}")
