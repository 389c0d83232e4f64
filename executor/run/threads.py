"""How many threads this process can keep busy."""

from __future__ import annotations

from ...ir.errors import Error
from ...ir.operating_system import usable_cores

MOST_THREADS = 256


def thread_count(requested: int | None) -> int:
    if requested is None:
        return min(usable_cores(), MOST_THREADS)
    if not isinstance(requested, int) or not 1 <= requested <= MOST_THREADS:
        raise Error(f"threads must be a number from 1 to {MOST_THREADS}, not {requested!r}")
    return requested
