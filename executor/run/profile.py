"""Times a run, instruction by instruction."""

from __future__ import annotations

import json
import os
import statistics
import threading
import time
from collections import defaultdict, deque
from pathlib import Path
from typing import NamedTuple

from ..plan.instructions import Instruction, bytes_of
from ..targets.frame import Frame, Step

_MOST_EVENTS = 200_000
_SOURCES_IN_TABLE = 4


class Event(NamedTuple):
    instruction: Instruction
    thread: int
    start: float
    seconds: float
    bytes: int  # of its operands and results


class Profile:
    """The latest instructions that ran. `print` it for a table."""

    def __init__(self) -> None:
        self.events: deque[Event] = deque(maxlen=_MOST_EVENTS)

    def timed(self, step: Step, instruction: Instruction) -> Step:
        traffic = sum(map(bytes_of, (*instruction.inputs, *instruction.op.results)))

        def run(frame: Frame) -> None:
            start = time.perf_counter()
            step(frame)
            seconds = time.perf_counter() - start
            self.events.append(
                Event(instruction, threading.get_native_id(), start, seconds, frame.sizes.evaluate(traffic))
            )

        return run

    def clear(self) -> None:
        self.events.clear()

    def __str__(self) -> str:
        """Slowest first. A time is the median of the instruction's calls, so that the first one does not count."""
        calls: dict[Instruction, list[Event]] = defaultdict(list)
        for event in list(self.events):
            calls[event.instruction].append(event)
        medians = {key: statistics.median(event.seconds for event in events) for key, events in calls.items()}
        # The time of an `if` or a `while` is that of the instructions inside it, which have rows of their own.
        spent = {key: medians[key] * len(calls[key]) for key in calls if key.is_jit or not key.op.regions}
        lines = [
            f"{'#':>5} {'share':>6} {'calls':>6} {'median us':>10} {'bytes':>12} {'GB/s':>7}  results <- source ops"
        ]
        for key in sorted(spent, key=spent.__getitem__, reverse=True):
            share, size = spent[key] / sum(spent.values()), calls[key][-1].bytes
            numbers = f"{share:>6.1%} {len(calls[key]):>6} {medians[key] * 1e6:>10.1f} {size:>12,}"
            lines.append(f"{key.number:>5} {numbers} {size / medians[key] / 1e9:>7.1f}  {_summary(key)}")
        return "\n".join(lines)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a Chrome trace, which Perfetto opens."""
        events = [
            {
                **{"name": _title(event.instruction), "cat": event.instruction.name, "ph": "X"},
                **{"pid": os.getpid(), "tid": event.thread, "ts": event.start * 1e6, "dur": event.seconds * 1e6},
                "args": {"bytes": event.bytes, "source ops": event.instruction.sources},
            }
            for event in list(self.events)
        ]
        Path(path).write_text(json.dumps({"traceEvents": events}), encoding="utf-8")


def _title(instruction: Instruction) -> str:
    names = instruction.source_names
    return ", ".join(names[:_SOURCES_IN_TABLE] + ["..."] * (len(names) > _SOURCES_IN_TABLE))


def _summary(instruction: Instruction) -> str:
    return f"{', '.join(str(result.type.on(None)) for result in instruction.op.results)} <- {_title(instruction)}"
