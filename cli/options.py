"""Arguments and options that mean the same in every command that has them, and their checks."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..ir import Program
from ..ir.errors import NotFoundError, WriteError

PROGRAM = Argument(
    metavar="PROGRAM", help="A Paddle model (its folder, prefix, .json or .pdmodel), a .piragua file, or .pir text."
)
ProgramPath = Annotated[Path, PROGRAM]
FeedFiles = Annotated[
    list[str] | None,
    Option(
        "--feed",
        metavar="FILE",
        help="An .npz or .safetensors with arrays by feed name, or NAME=FILE.npy. May be repeated.",
    ),
]
Random = Annotated[bool, Option("--random", help="Draw the feeds that are not given: normal floats, integers 0 or 1.")]
FeedShapes = Annotated[
    list[str] | None,
    Option("--shape", metavar="NAME=SIZES", help="A feed's shape, as in x=1,3,48,320. May be repeated."),
]
Seed = Annotated[int | None, Option("--seed", metavar="N", min=0, help="For random feeds and ops.  [default: 0]")]
Fetch = Annotated[list[str] | None, Option("--fetch", metavar="NAME", help="Only this fetch. May be repeated.")]
Place = Annotated[str, Option("--place", metavar="PLACE", help="cpu, or gpu:N.")]
NoCinn = Annotated[bool, Option("--no-cinn", help="Fuse nothing: run op by op, on library kernels.")]
Threads = Annotated[
    int | None, Option("--threads", metavar="N", help="Threads for fused kernels.  [default: the usable cores]")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object, for scripts.")]


def chosen_fetches(program: Program, names: Sequence[str] | None) -> list[str]:
    known = program.fetch_names
    if unknown := [name for name in names or () if name not in known]:
        raise NotFoundError(f"there is no fetch {unknown[0]!r}; there are: {', '.join(known) or 'none'}")
    return list(dict.fromkeys(names or known))


def check_destination(path: Path | None, *suffixes: str) -> None:
    """Refuse a bad output path before the work, which may be long. With no `suffixes`, any name will do."""
    if path is None:
        return
    if suffixes and path.suffix.lower() not in suffixes:
        raise WriteError(f"{path}: the name of this file must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise WriteError(f"{path} cannot be written: {path.parent} is not a folder that can be written to")
