"""Compiles the body of a small loop to one function, in which scalars stay in registers from trip to trip.

It takes the same calls as a tape does. On a tape each of them costs a launch, which is far more than a few scalars do.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping, Sequence

from ....ir.core.operations import Operation
from ....ir.dims import Dim
from ..loops.lowering import lower
from ..variants import BroadcastPattern
from . import processor
from .codegen.context import Context
from .codegen.entry import buffers_of, local_buffers
from .codegen.renderer import Renderer
from .llvm_builder import I64, POINTER, U8, Module, Register
from .runtime.abi import WORKER
from .runtime.image import CpuVariant
from .runtime.moves import copy_bytes, put_rows, sizes_of_row_write
from .runtime.native_code import load_module
from .runtime.records import argument_of, buffer_of, define_launched, report_failure
from .runtime.tape import Address, TapeFunction
from .schedule.schedule import Schedule
from .schedule.scheduler import Scheduler

_MOST_CYCLES = 2048  # of one kernel; beside more, a launch costs little
_MOST_LOCAL_BYTES = 256
_CYCLES_IN_ONE_CALL = 1 << 20  # then the function returns to the tape, which may have to pause


def is_brief(variant: CpuVariant) -> bool:
    are_short = all(isinstance(launch.work, int) and launch.work <= _MOST_CYCLES for launch in variant.launches)
    return are_short and not variant.scratch and not variant.packings


class LoopFunction:
    def __init__(self, areas: Mapping[int, Collection[Dim]], carried: Sequence[Address]) -> None:
        """`areas` has the sizes of buffers by register, and gains the body's. `carried` starts with the condition."""
        self._outer = areas.keys() - {int(each.base) for each in carried}
        self._areas, self._carried, self._module = areas, carried, Module()
        self._function = function = define_launched(self._module, "loop")
        self._record, self._frame, *_, self._worker = function.parameters
        self._locals: dict[int, Register] = {}  # the small buffers, on the stack, by register
        self._pointers: dict[object, tuple[Address, Register]] = {}  # a variable for the address of each other buffer
        self._parameters: dict[Dim, Register] = {}
        self._ops: list[Operation] = []
        self._labels: list[str] = []
        self._work: Dim = 1
        # Which buffers the body needs is known only at its end, so the code that fetches them is written last.
        self._prologue, self._top, self._trips = function.new_label(), function.new_label(), function.allocate("i64")
        function.go_to(self._prologue)
        function.fall_into(self._top)

    def append(self, op: Operation, pattern: BroadcastPattern, addresses: Mapping[tuple[str, int], Address]) -> None:
        kernel, parameters = op.kernel.request(pattern).lowered(lower)
        integers = {WORKER: self._worker} | {symbol: self._integer(dim) for symbol, dim in parameters.items()}
        for schedule in Scheduler(kernel, processor.host()).schedules():
            assert isinstance(schedule, Schedule)  # strips need scratch memory
            pointers = {each: self._pointer(addresses[each.role, each.number]) for each in buffers_of(schedule)}
            renderer = Renderer(
                schedule, pointers | local_buffers(schedule, self._function), self._fail, processor.host()
            )
            context = Context(self._function, dict(integers))
            renderer.nest(context, context.integer(0), context.integer(schedule.units))
        self._work += sum(launch.work for launch in op.kernel.variant(pattern).launches)
        self._ops.append(op)

    def swap(self, first: Address, second: Address) -> None:
        """What `second` is left with is never read, so a small buffer is only copied."""
        if (size := self._local_size(first)) is not None:
            return self.copy(first, second, size)
        variables = self._variable(first), self._variable(second)
        for variable, address in zip(variables, [each.load(POINTER) for each in reversed(variables)], strict=True):
            variable.store(address)

    def copy(self, target: Address, source: Address, size: Dim) -> None:
        copy_bytes(self._pointer(target), self._pointer(source), self._integer(size))
        self._work += size // 8

    def put_rows(self, op: Operation, *buffers: Address) -> None:
        count, _, row_bytes = sizes = sizes_of_row_write(op)
        put_rows(list(map(self._pointer, buffers)), list(map(self._integer, sizes)), lambda: self._fail(0))
        self._work += count * row_bytes // 8
        self._ops.append(op)

    def jump(self, unless: Address | None = None) -> int:
        """Forward, to where `land` is called with the number that this returns."""
        self._labels.append(label := self._function.new_label())
        with contextlib.nullcontext() if unless is None else self._function.when(~self._is_true(unless)):
            self._function.go_to(label)
        return len(self._labels) - 1

    def land(self, jump: int) -> None:
        self._function.fall_into(self._labels[jump])

    def finish(self) -> TapeFunction:
        function, kept = self._function, [each for each in self._carried if self._local_size(each) is not None]
        self._trips.store(left := self._trips.load() - 1)
        with function.when(self._is_true(self._carried[0]) & (left > 0)):
            function.go_to(self._top)
        self._write_epilogue(kept)
        self._write_prologue(kept, _CYCLES_IN_ONE_CALL // self._work)
        code = load_module(self._module, is_joined=True)
        buffers = [address for address, _ in self._pointers.values()]
        return TapeFunction(code, function.name, buffers, list(self._parameters), _CYCLES_IN_ONE_CALL, self._ops)

    def _write_epilogue(self, kept: Sequence[Address]) -> None:
        for each in kept:
            copy_bytes(
                self._variable(each).load(POINTER), self._pointer(each), self._integer(self._local_size(each) or 0)
            )
        for number, (address, variable) in enumerate(self._pointers.values()):
            if self._is_own(address):  # it may have been swapped
                self._frame.offset(argument_of(self._record, 2 * number)).store(variable.load(POINTER))
        self._function.leave()

    def _write_prologue(self, kept: Sequence[Address], trips: Dim) -> None:
        self._function.fall_into(self._prologue)
        if not isinstance(trips, int):
            self._parameters.setdefault(trips, self._function.allocate("i64"))
        for number, (_, variable) in enumerate(self._pointers.values()):
            variable.store(buffer_of(self._record, self._frame, number))
        for number, variable in enumerate(self._parameters.values(), 2 * len(self._pointers)):
            variable.store(argument_of(self._record, number))
        for each in kept:
            copy_bytes(
                self._pointer(each), self._variable(each).load(POINTER), self._integer(self._local_size(each) or 0)
            )
        self._trips.store(self._integer(trips))
        self._function.go_to(self._top)

    def _fail(self, code: int) -> None:
        report_failure(self._record, self._frame, code, len(self._ops))
        self._function.leave()

    def _is_true(self, address: Address) -> Register:
        return self._pointer(address).load(U8).not_equal(0)

    def _is_own(self, address: Address) -> bool:
        return isinstance(address.base, int) and address.base in self._areas and address.base not in self._outer

    def _local_size(self, address: Address) -> int | None:
        """The bytes in a buffer that is small enough for the stack, or None for any other."""
        size, *_ = self._areas[int(address.base)] if self._is_own(address) else [None]
        return size if isinstance(size, int) and size <= _MOST_LOCAL_BYTES else None

    def _pointer(self, address: Address) -> Register:
        if (size := self._local_size(address)) is None:
            return self._variable(address).load(POINTER)
        if address.base not in self._locals:
            self._locals[int(address.base)] = self._function.allocate(f"[{size} x i8], align 64")
        return self._locals[int(address.base)]

    def _variable(self, address: Address) -> Register:
        key = address.base if isinstance(address.base, int) else ("array", id(address.base))
        if key not in self._pointers:
            self._pointers[key] = address, self._function.allocate("ptr")
        return self._pointers[key][1]

    def _integer(self, dim: Dim) -> Register:
        if isinstance(dim, int):
            return self._function.constant(dim, I64)
        if dim not in self._parameters:
            self._parameters[dim] = self._function.allocate("i64")
        return self._parameters[dim].load()
