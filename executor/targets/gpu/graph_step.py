"""Consecutive JIT instructions on a GPU, replayed as one CUDA graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....ir.core.operations import Operation, Value
from ....kernels.jit.cuda.runtime.launching import card_of, load_all
from ....scope.streams import Streams
from ...plan.sizes import Sizes
from ..kernel_step import KernelRun, KernelStep
from .frame import GpuFrame

_VECTOR_BYTES = 16
_MOST_GRAPHS = 16  # for one set of shapes

Spot = tuple[int, int]  # the number of an array among those that the run touches, and an offset in bytes
Addresses = tuple[int, ...]  # of those arrays, then of the scratch memory and the status


class _Call(NamedTuple):
    kernel: Any
    inputs: list[Spot]
    outputs: list[Spot]
    tag: int


class _Bound(NamedTuple):
    calls: list[_Call]
    outputs: list[tuple[int, tuple[int, ...], np.dtype]]
    areas: list[tuple[int, int]]  # register and bytes
    suspects: dict[int, Operation]  # the kernels that can fail, by tag
    graphs: dict[Addresses, Any] | None  # None if there is only one launch


class GraphStep(KernelStep):
    def __init__(self, run: KernelRun, device: Any) -> None:
        super().__init__(run)
        self._device, self._areas = device, [self.arena_register, self.scratch_register]
        self._tags = [next(run.tags) for _ in self.instructions]  # by which a kernel that fails is known
        self._touched = [*(self.registers[value] for value in (*self.inputs, *self.results)), *self._areas]
        self._numbers = {register: number for number, register in enumerate(self._touched)}
        self._card = card_of(device)
        for kernel in (instruction.op.kernel for instruction in self.instructions):
            kernel.variant(kernel.usual_pattern).file.image(self._card.architecture, is_wide=False)

    def __call__(self, frame: GpuFrame) -> None:
        bound = frame.sizes.bound.get(self) or self._bind(frame.sizes)
        values, streams = frame.values, frame.streams
        try:
            self._prepare(values, bound, streams.cupy)
        except MemoryError as error:
            raise self.out_of_memory(frame.sizes, error) from None
        status = frame.status_address(bound.suspects) if bound.suspects else 0
        _replay(bound, (*(values[register].data.ptr for register in self._touched), status), streams)
        for register in self.frees:
            values[register] = None

    def _prepare(self, values: list[Any], bound: _Bound, cupy: Any) -> None:
        for register in self.maybe_views:
            if not values[register].flags.c_contiguous or values[register].data.ptr % _VECTOR_BYTES:
                values[register] = values[register].copy()
        for register, shape, dtype in bound.outputs:
            values[register] = cupy.empty(shape, dtype)
        for register, size in bound.areas:
            if values[register] is None or values[register].size < size:
                values[register] = cupy.empty(size, np.uint8)

    def _bind(self, sizes: Sizes) -> _Bound:
        sizes.check(self.demands)
        *starts, arena_size = self.arena.offsets(sizes)
        calls, suspects = [], {}
        for tag, op in zip(self._tags, (instruction.op for instruction in self.instructions), strict=True):
            variant = op.kernel.variant(op.kernel.pattern(sizes.evaluate))
            inputs, outputs = ([self._spot(value, starts) for value in side] for side in (op.operands, op.results))
            calls.append(_Call(variant.bind(sizes.evaluate, self._card), inputs, outputs, tag))
            suspects |= {tag: op} if calls[-1].kernel.may_fail else {}
        load_all([call.kernel for call in calls], self._device)
        outputs = [(self.registers[value], sizes.concrete(value.shape), value.dtype) for value in self.results]
        areas = list(zip(self._areas, [arena_size, max(call.kernel.scratch_bytes for call in calls)], strict=True))
        graphs = {} if sum(len(call.kernel.launches) for call in calls) > 1 else None
        bound = sizes.bound[self] = _Bound(calls, outputs, areas, suspects, graphs)
        return bound

    def _spot(self, value: Value, starts: Sequence[int]) -> Spot:
        if value in self.arena.slot_of:
            return self._numbers[self._areas[0]], starts[self.arena.slot_of[value]]
        return self._numbers[self.registers[value]], 0


def _replay(bound: _Bound, addresses: Addresses, streams: Streams) -> None:
    """A graph knows only addresses, so it serves whichever arrays have them now. CuPy's pool soon repeats itself.

    Capturing costs more than launching, and so waits until the same addresses come a second time.
    """
    graphs = bound.graphs
    graph = None if graphs is None else graphs.get(addresses)
    if graph is None and graphs is not None:
        graph = streams.captured(lambda: _launch(bound.calls, addresses)) if addresses in graphs else None
        if len(graphs) >= _MOST_GRAPHS and addresses not in graphs:
            graphs.clear()
        graphs[addresses] = graph
    if graph is None:
        _launch(bound.calls, addresses)
    else:
        graph.launch(streams.compute)


def _launch(calls: Sequence[_Call], addresses: Addresses) -> None:
    scratch, status = addresses[-2:]
    for kernel, *sides, tag in calls:
        inputs, outputs = ([addresses[number] + offset for number, offset in side] for side in sides)
        kernel.launch(inputs, outputs, scratch, status, tag)
