"""Finds the nests of a kernel that the pool can take as one job.

That spares a barrier, and has a border written by the thread that writes the rows beside it, and will read both.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..loops.analysis import accesses
from ..loops.nodes import Load, Store, StoreAt
from .schedule.strips import AnySchedule

_MOST_NESTS = 16  # since a replay cannot pause within a job


class _Uses(NamedTuple):
    """Buffers, by role and number. Plain stores to a result need nothing, since each nest has a part of its own."""

    written: set[tuple[str, int]]
    needed: set[tuple[str, int]]  # no other nest may write these meanwhile

    def clashes_with(self, other: _Uses) -> bool:
        return bool(self.written & other.needed or self.needed & other.written)


def in_jobs(schedules: Iterable[AnySchedule]) -> list[list[AnySchedule]]:
    jobs: list[list[AnySchedule]] = []
    current: list[_Uses] = []
    for schedule in schedules:
        uses = _uses_of(schedule)
        if not 0 < len(current) < _MOST_NESTS or any(map(uses.clashes_with, current)):
            jobs.append([])
            current = []
        jobs[-1].append(schedule)
        current.append(uses)
    return jobs


def _uses_of(schedule: AnySchedule) -> _Uses:
    nodes = accesses(store for stage in schedule.stages for store in stage.nest.stores)
    shared = [node for node in nodes if node.buffer.role != "local"]
    written = (node.buffer for node in shared if isinstance(node, Store))
    needed = (node.buffer for node in shared if isinstance(node, Load | StoreAt) or node.buffer.role != "output")
    return _Uses(*({(buffer.role, buffer.number) for buffer in each} for each in (written, needed)))
