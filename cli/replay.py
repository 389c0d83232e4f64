"""`piragua replay`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from ..executor import Executor
from ..frontend.files import load
from .arrays import read_arrays, write_arrays
from .output import show_table

_SHOWN = 4  # elements


def replay(
    program: Annotated[Path, Argument(help="A Paddle model (its .json, folder or prefix), or .pir text.")],
    feed: Annotated[Path | None, Option(help="An .npz with an array for each feed, by name.")] = None,
    out: Annotated[Path | None, Option(help="Write the results to this .npz, by fetch name.")] = None,
    fetch: Annotated[list[str] | None, Option(help="Only this fetch. May be repeated.")] = None,
    no_cinn: Annotated[bool, Option("--no-cinn", help="Run op by op, on library kernels.")] = False,
    threads: Annotated[int | None, Option(help="By default, the cores that this process may use.")] = None,
) -> None:
    """Run a saved program on saved feeds."""
    loaded, feeds = load(program), read_arrays(feed) if feed else {}
    names = fetch or loaded.fetch_names
    results = dict(zip(names, Executor(loaded, use_cinn=not no_cinn, threads=threads).run(feeds, names), strict=True))
    if out:
        write_arrays(out, results)
    rows = [(name, array.dtype, list(array.shape), _beginning(array)) for name, array in results.items()]
    show_table(["fetch", "dtype", "shape", "values"], rows)


def _beginning(array: np.ndarray) -> str:
    shown = [f"{value:.5g}" if isinstance(value, float) else str(value) for value in array.flat[:_SHOWN].tolist()]
    return ", ".join(shown + ["..."] * (array.size > _SHOWN))
