"""What commands show: tables for people, JSON for scripts, and progress and errors on standard error.

Rich is imported where it is used, since a script that asks for JSON never needs it.
"""

from __future__ import annotations

import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...ir.progress import no_compile_progress

if TYPE_CHECKING:
    from rich.console import Console

MISMATCH, BAD_INPUT = 1, 2  # exit statuses

_UNBOUNDED = 10_000  # columns: in a pipe a row is one line, for grep


def printable(text: object) -> str:
    """A name from a file must not reach a terminal as a control sequence."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def explanation(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"there is not enough memory. {error}".strip() if isinstance(error, MemoryError) else str(error)


def report(message: str) -> None:
    print("piragua:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def byte_text(count: float) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 4)
    return f"{count / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{count:.0f} B"


def time_text(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.{2 if seconds * scale < 10 else 1}f} {unit}"


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` aligns its column to the right."""
    from rich import box
    from rich.table import Column, Table

    columns = (
        Column(heading.removeprefix(">"), justify="right" if heading.startswith(">") else "left", overflow="fold")
        for heading in headings
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    _console(width=None if sys.stdout.isatty() else _UNBOUNDED).print(table, "", sep="")


def show_json(document: Any) -> None:
    print(json.dumps(_strict(document), indent=2))


def _strict(node: Any) -> Any:
    """JSON has no NaN or infinity, so they become strings."""
    if isinstance(node, dict):
        return {key: _strict(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return list(map(_strict, node))
    return str(node) if isinstance(node, float) and not math.isfinite(node) else node


def prints_aside() -> contextlib.AbstractContextManager[object]:
    """Sends what a program's `print` ops, or Ray, may say to standard error, where it cannot spoil a table or JSON."""
    return contextlib.redirect_stdout(sys.stderr)


@contextlib.contextmanager
def progress(activity: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """On a terminal, a spinner, or with a `total` a bar that the yielded function advances."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import progress as rich

    bar = [rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()]
    columns = [rich.SpinnerColumn("line"), activity, *(bar if total else [rich.TimeElapsedColumn()])]
    console = _console(file=sys.stderr)
    shown = rich.Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=5)
    with shown, no_compile_progress():
        task = shown.add_task(activity, total=total)
        yield lambda: shown.advance(task)


def _console(**options: Any) -> Console:
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, **options)  # names from a program stay text
