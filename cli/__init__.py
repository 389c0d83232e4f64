"""The `piragua` command."""

import io
import sys
from typing import Annotated

import typer

from ..ir.errors import AccuracyError, Error
from ..ir.text.versions import RELEASE
from .commands.batch import batch
from .commands.bench import bench
from .commands.convert import convert
from .commands.demo import demo
from .commands.inspect import inspect
from .commands.opt import opt
from .commands.replay import replay
from .report.output import BAD_INPUT, MISMATCH, explanation, report

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (replay, inspect, opt, bench, batch, convert, demo):
    app.command()(_command)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"piragua {RELEASE}")
        raise typer.Exit


@app.callback()
def _piragua(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compile tensor programs into fused kernels, and run them.

    The exit status is 0, or 1 if results do not match, or 2 for bad input.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a program's names need not fit the terminal's encoding
    try:
        app(prog_name="piragua")
    except (Error, OSError, MemoryError) as error:
        report(explanation(error))
        sys.exit(MISMATCH if isinstance(error, AccuracyError) else BAD_INPUT)
