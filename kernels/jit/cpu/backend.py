"""From loop IR to machine code."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from ....ir.dims import Dim, Symbol, substitute
from ....ir.dims.polynomial import split_linear
from ....ir.pass_manager import is_debugging
from ..loops import THREADS, Buffer, Kernel, Load, Nest
from . import machine
from .abi import buffers_of, render
from .assembly import Module
from .image import Launch, Variant, make_image
from .schedule import Schedule, Scheduler


class Batch:
    """Kernels that go through LLVM together, and stay loaded together."""

    def __init__(self, target: machine.Target) -> None:
        self._target, self._module = target, Module()
        self._variants: list[Variant] = []
        self._names: dict[str, str] = {}  # of each distinct function, by its text

    def add(self, kernel: Kernel, parameters: Mapping[Symbol, Dim]) -> None:
        scheduler = Scheduler(kernel, self._target)
        schedules = list(scheduler.schedules())
        launches = [self._launch(schedule, parameters) for schedule in schedules]
        sizes = (split_linear(buffer.size * buffer.dtype.itemsize, THREADS) for buffer in kernel.scratch)
        scratch = [(substitute(fixed, parameters), substitute(each, parameters)) for each, fixed in sizes]
        overwritable = _overwritable(kernel.nests[0]) if len(kernel.nests) == len(schedules) == 1 else []
        self._variants.append(Variant(launches, list(parameters.values()), scratch, scheduler.packings, overwritable))

    def _launch(self, schedule: Schedule, parameters: Mapping[Symbol, Dim]) -> Launch:
        if is_debugging("loops"):
            print(schedule, file=sys.stderr)
        buffers = buffers_of(schedule)
        module = render(schedule, buffers, list(parameters), self._target)
        (function,) = module.functions.values()
        function.name = self._names.setdefault(str(function), f"kernel{len(self._names)}")
        self._module.functions.setdefault(function.name, function)
        self._module.declarations.update(module.declarations)
        units, work = (substitute(dim, parameters) for dim in (schedule.units, schedule.work))
        return Launch(function.name, [(buffer.role, buffer.number) for buffer in buffers], units, work)

    def image(self) -> bytes:
        if is_debugging("source"):
            print(self._module, file=sys.stderr)
        return make_image(self._variants, machine.compile_object(str(self._module), self._target))


def _overwritable(nest: Nest) -> list[tuple[int, int]]:
    """An operand that is read only at the offset being written. The renderer stores last, so no read comes after."""
    offsets: dict[Buffer, set[Dim]] = {}
    for node in nest.nodes():
        if isinstance(node, Load) and node.buffer.role == "input":
            offsets.setdefault(node.buffer, set()).add(node.dims[0])
    return [
        (store.buffer.number, buffer.number)
        for store in nest.stores
        for buffer, read_at in offsets.items()
        if store.free == set(nest.loops) and read_at == {store.dims[0]}
        if (buffer.dtype, buffer.size) == (store.dtype, store.buffer.size)
    ]
