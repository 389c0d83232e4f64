"""The `piragua` command."""

import io
import sys

import typer

from ..ir.errors import Error
from .demo import demo
from .replay import replay

BAD_INPUT = 2

app = typer.Typer(
    help="Compile tensor programs into fused kernels, and run them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(replay)
app.command()(demo)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a program's names need not fit the terminal's encoding
    try:
        app(prog_name="piragua")
    except Error as error:
        print(f"piragua: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
