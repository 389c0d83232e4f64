"""From loop IR to machine code."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from ....ir.debugging import is_debugging
from ....ir.dims import Dim, Symbol, substitute
from ....ir.dims.polynomial import split_linear
from ..loops.analysis import overwritable
from ..loops.chains import StripKernel, lower_in_strips
from ..loops.nodes import argument
from ..variants import Request
from .codegen.entry import buffers_of, render
from .jobs import in_jobs
from .llvm_builder import Module
from .processor import Processor
from .runtime import native_code
from .runtime.abi import THREADS
from .runtime.image import CpuVariant, Image, NestFunction
from .schedule.quantization.ranges import with_range_ends, without_range_ends
from .schedule.schedule import Schedule
from .schedule.scheduler import Scheduler
from .schedule.sharing import general_fill
from .schedule.strips import AnySchedule, share_strips


class Batch:
    """Kernels that are compiled together. Nests with the same code share a function."""

    def __init__(self, requests: Sequence[Request], host: Processor) -> None:
        self._requests, self._host = requests, host
        self._variants: list[CpuVariant] = []
        self._modules: dict[str, Module] = {}  # of one function each, by its name

    def image(self) -> Image:
        modules = self._render()
        if is_debugging("source"):
            print(_joined(modules := list(modules)), file=sys.stderr)
        object_files = native_code.compile_objects(map(str, modules), self._host)
        return Image(self._variants, dict(zip(self._modules, object_files, strict=True)))

    def source_file(self) -> str:
        return str(_joined(self._render()))

    def _render(self) -> Iterator[Module]:
        """A kernel at a time, so that LLVM can start on its functions."""
        for request in self._requests:
            known = len(self._modules)
            self._add(request)
            yield from list(self._modules.values())[known:]

    def _add(self, request: Request) -> None:
        body, watched = without_range_ends(request.source.body)
        kernel, parameters = request._replace(source=request.source._replace(body=body)).lowered(lower_in_strips)
        scheduler = Scheduler(kernel, self._host)
        schedules = list(scheduler.schedules())
        shared = share_strips(kernel, cast(list[Schedule], schedules)) if isinstance(kernel, StripKernel) else schedules
        shared = with_range_ends(shared, watched, kernel, self._host.vector_bytes // 4)
        launches = [
            self._launch(schedule, parameters | ({THREADS: THREADS.dim} if watched else {}), joins=number > 0)
            for job in in_jobs(shared)
            for number, schedule in enumerate(job)
        ]
        sizes = (split_linear(buffer.size * buffer.dtype.itemsize, THREADS) for buffer in kernel.scratch)
        scratch = [(substitute(fixed, parameters), substitute(each, parameters)) for each, fixed in sizes]
        is_one_pass = len(kernel.nests) == len(schedules) == 1 and isinstance(schedules[0], Schedule)
        in_place = overwritable(kernel.nests[0]) if is_one_pass else []
        self._variants.append(CpuVariant(launches, scratch, scheduler.packings, in_place))

    def _launch(self, schedule: AnySchedule, parameters: Mapping[Symbol, Dim], *, joins: bool) -> NestFunction:
        if is_debugging("loops"):
            print(schedule, file=sys.stderr)
        if isinstance(schedule, Schedule) and (fill := general_fill(schedule)):
            schedule, arguments = fill
            parameters = {argument(number): substitute(dim, parameters) for number, dim in enumerate(arguments)}
        buffers = buffers_of(schedule)
        module = render(schedule, buffers, list(parameters), self._host)
        name = module.name_after_code("kernel")
        self._modules |= module.callees | {name: module}
        units, work = (substitute(dim, parameters) for dim in (schedule.units, schedule.work))
        roles = [(buffer.role, buffer.number) for buffer in buffers]
        return NestFunction(name, list(module.callees), roles, list(parameters.values()), units, work, joins)


def _joined(modules: Iterable[Module]) -> Module:
    whole = Module()
    for module in modules:
        whole.functions.update(module.functions)
        whole.declarations.update(module.declarations)
    whole.declarations = {name: text for name, text in whole.declarations.items() if name not in whole.functions}
    return whole
