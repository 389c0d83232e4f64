"""Finds the nests of a kernel that the pool can take as one job.

That spares a barrier, and has a border written by the thread that writes the rows beside it, and will read both.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..loops.nodes import Load, Store, StoreAt
from .schedule.strips import AnySchedule, StripSchedule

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
    stages = schedule.stages if isinstance(schedule, StripSchedule) else [schedule]
    nodes = (node for stage in stages for node in stage.nest.nodes())
    accesses = [node for node in nodes if isinstance(node, Load | Store) and node.buffer.role != "local"]
    written = (node.buffer for node in accesses if isinstance(node, Store))
    needed = (node.buffer for node in accesses if isinstance(node, Load | StoreAt) or node.buffer.role != "output")
    return _Uses(*({(buffer.role, buffer.number) for buffer in each} for each in (written, needed)))
