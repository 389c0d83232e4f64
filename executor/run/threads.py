"""How many threads this process can keep busy."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from ...ir.errors import Error

MOST_THREADS = 256
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def thread_count(requested: int | None) -> int:
    if requested is None:
        return min(usable_cores(), MOST_THREADS)
    if not isinstance(requested, int) or not 1 <= requested <= MOST_THREADS:
        raise Error(f"threads must be a number from 1 to {MOST_THREADS}, not {requested!r}")
    return requested


def usable_cores() -> int:
    """The cores in the affinity mask, or fewer under a container's quota: more threads would only be throttled."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min([cores, *map(math.floor, _quotas())]), 1)


def _quotas() -> Iterator[float]:
    """The quotas of this process's control group and each above it, in cgroup version 2 or 1."""
    groups = [Path("/")]
    with contextlib.suppress(OSError):
        groups += [Path(line.split(":", 2)[-1]) for line in _OWN_GROUPS.read_text().splitlines()]
    for group in {parent.relative_to("/") for own in groups for parent in (own, *own.parents)}:
        unified, legacy = _ALL_GROUPS / group, _ALL_GROUPS / "cpu" / group
        for files in ([unified / "cpu.max"], [legacy / "cpu.cfs_quota_us", legacy / "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    yield quota / period
