"""From loop IR to machine code."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

from ....ir.debugging import is_debugging
from ....ir.dims import Dim, Symbol, substitute
from ....ir.dims.polynomial import split_linear
from ..cache import cached
from ..loops.analysis import overwritable
from ..loops.chains import StripKernel, lower_in_strips
from ..loops.nests import LoopKernel
from ..loops.nodes import THREADS
from ..variants import Request
from . import processor
from .codegen.entry import buffers_of, render
from .llvm_builder import Module
from .processor import Processor
from .runtime import native_code
from .runtime.image import CpuVariant, NestFunction, load_image, make_image
from .schedule.schedule import Schedule
from .schedule.scheduler import Scheduler
from .schedule.strips import StripSchedule, share_strips


def compile_variants(requests: Sequence[Request]) -> list[CpuVariant]:
    host = processor.host()

    def image() -> bytes:
        return _Batch(requests, host).image()

    recipe = repr([host, *((request.source.text, request.pattern) for request in requests)])
    return load_image(image() if is_debugging("loops") or is_debugging("source") else cached(recipe, image))


def source_file(requests: Sequence[Request]) -> str:
    """LLVM IR for the host."""
    return str(_Batch(requests, processor.host()).module)


class _Batch:
    """Kernels that go through LLVM together, and stay loaded together."""

    def __init__(self, requests: Sequence[Request], host: Processor) -> None:
        self._host, self.module = host, Module()
        self._variants: list[CpuVariant] = []
        self._names: dict[str, str] = {}  # of each distinct function, by its text
        for request in requests:
            self._add(*request.lowered(lower_in_strips))

    def _add(self, kernel: LoopKernel, parameters: Mapping[Symbol, Dim]) -> None:
        scheduler = Scheduler(kernel, self._host)
        schedules = list(scheduler.schedules())
        shared = share_strips(kernel, schedules) if isinstance(kernel, StripKernel) else schedules
        launches = [self._launch(schedule, parameters) for schedule in shared]
        sizes = (split_linear(buffer.size * buffer.dtype.itemsize, THREADS) for buffer in kernel.scratch)
        scratch = [(substitute(fixed, parameters), substitute(each, parameters)) for each, fixed in sizes]
        in_place = overwritable(kernel.nests[0]) if len(kernel.nests) == len(schedules) == 1 else []
        self._variants.append(CpuVariant(launches, list(parameters.values()), scratch, scheduler.packings, in_place))

    def _launch(self, schedule: Schedule | StripSchedule, parameters: Mapping[Symbol, Dim]) -> NestFunction:
        if is_debugging("loops"):
            print(schedule, file=sys.stderr)
        buffers = buffers_of(schedule)
        module = render(schedule, buffers, list(parameters), self._host)
        (function,) = module.functions.values()
        function.name = self._names.setdefault(str(function), f"kernel{len(self._names)}")
        self.module.functions.setdefault(function.name, function)
        self.module.declarations.update(module.declarations)
        units, work = (substitute(dim, parameters) for dim in (schedule.units, schedule.work))
        return NestFunction(function.name, [(buffer.role, buffer.number) for buffer in buffers], units, work)

    def image(self) -> bytes:
        if is_debugging("source"):
            print(self.module, file=sys.stderr)
        return make_image(self._variants, native_code.compile_object(str(self.module), self._host))
