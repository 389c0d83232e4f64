"""From loop IR to loaded code."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....ir.dims import Dim, Symbol, substitute
from ....ir.pass_manager import is_debugging
from ..loops import THREADS, Buffer, Kernel, Load, Nest
from . import machine
from .abi import buffers_of, render
from .assembly import Module
from .schedule import Schedule, Scheduler
from .tiling import Packing


@dataclass(frozen=True)
class Launch:
    """One nest. Its dims are the program's."""

    function: str
    buffers: Sequence[Buffer]
    units: Dim
    work: Dim


@dataclass(frozen=True)
class Variant:
    batch: Batch
    launches: Sequence[Launch]
    parameters: Sequence[Dim]
    scratch: Sequence[Dim]  # sizes in bytes, which may mention THREADS
    packings: Sequence[Packing]
    overwritable: Mapping[int, Sequence[int]]  # for each result, the operands that may share its memory

    def scratch_bytes(self, threads: int) -> list[Dim]:
        return [substitute(size, {THREADS: threads}) for size in self.scratch]


class Batch:
    """Kernels that go through LLVM together, and stay loaded together."""

    code: machine.NativeCode

    def __init__(self, target: machine.Target) -> None:
        self.target = target
        self._module = Module()
        self._names: dict[str, str] = {}  # of each distinct function, by its text

    def add(self, kernel: Kernel, parameters: Mapping[Symbol, Dim]) -> Variant:
        scheduler = Scheduler(kernel, self.target)
        schedules = list(scheduler.schedules())
        launches = [self._launch(schedule, parameters) for schedule in schedules]
        scratch = [substitute(buffer.size * buffer.dtype.itemsize, parameters) for buffer in kernel.scratch]
        overwritable = _overwritable(kernel.nests[0]) if len(kernel.nests) == len(schedules) == 1 else {}
        return Variant(self, launches, list(parameters.values()), scratch, scheduler.packings, overwritable)

    def _launch(self, schedule: Schedule, parameters: Mapping[Symbol, Dim]) -> Launch:
        if is_debugging("loops"):
            print(schedule, file=sys.stderr)
        buffers = buffers_of(schedule)
        module = render(schedule, buffers, list(parameters), self.target)
        (function,) = module.functions.values()
        function.name = self._names.setdefault(str(function), f"kernel{len(self._names)}")
        self._module.functions.setdefault(function.name, function)
        self._module.declarations.update(module.declarations)
        return Launch(
            function.name, buffers, substitute(schedule.units, parameters), substitute(schedule.work, parameters)
        )

    def load(self) -> None:
        if is_debugging("source"):
            print(self._module, file=sys.stderr)
        if self._module.functions:
            self.code = machine.load(self._module, self.target)
        self._module, self._names = Module(), {}


def _overwritable(nest: Nest) -> dict[int, list[int]]:
    """An operand that is read only at the offset being written. The renderer stores last, so no read comes after."""
    offsets: dict[Buffer, set[Dim]] = {}
    for node in nest.nodes():
        if isinstance(node, Load) and node.buffer.role == "input":
            offsets.setdefault(node.buffer, set()).add(node.dims[0])
    return {
        store.buffer.number: [
            buffer.number
            for buffer, read_at in offsets.items()
            if read_at == {store.dims[0]} and (buffer.dtype, buffer.size) == (store.dtype, store.buffer.size)
        ]
        for store in nest.stores
        if store.free == set(nest.loops)
    }
