"""Consecutive JIT instructions, replayed by one native call."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....ir.core.operations import Operation
from ....kernels.jit.cpu.runtime.tape import BoundTape, NativeFrame
from ....kernels.jit.variants import BroadcastPattern
from ....scope.buffers import Recycler
from ...plan.sizes import Sizes
from ..kernel_step import KernelRun, KernelStep
from .frame import CpuFrame
from .tape_writer import Patterns, TapeWriter


class _Bound(NamedTuple):
    tape: BoundTape
    arrays: list[tuple[int, Callable[[], np.ndarray]]]  # the registers to fill for each run, and how
    areas: list[tuple[int, int]]  # register and bytes
    writer: TapeWriter


class TapeStep(KernelStep):
    def __init__(self, run: KernelRun) -> None:
        super().__init__(run)
        self.run = run
        self.outputs = [(value, self.registers[value], Recycler()) for value in self.results]
        run.recyclers.extend(recycler for *_, recycler in self.outputs)
        self._kernels = [op for each in self.instructions for op in each.op.walk() if op.kernel]
        self._writers: dict[tuple[BroadcastPattern, ...], TapeWriter] = {}
        self._writer_for(tuple(op.kernel.usual_pattern for op in self._kernels))

    def __call__(self, frame: CpuFrame) -> None:
        bound = frame.sizes.bound.get(self) or self.bind(frame.sizes)
        try:
            self.prepare(frame, bound)
        except MemoryError as error:
            raise self.out_of_memory(frame.sizes, error) from None
        self.replay(frame, bound)

    def prepare(self, frame: CpuFrame, bound: _Bound) -> None:
        values = frame.values
        for register in self.maybe_views:
            flags = values[register].flags
            if not (flags.c_contiguous and flags.aligned):
                values[register] = values[register].copy()
        for register, make in bound.arrays:
            values[register] = make()
        for register, size in bound.areas:
            values[register] = frame.areas[register].at_least(size)

    def replay(self, frame: CpuFrame, bound: _Bound) -> None:
        if (native := frame.native) is None:
            native = frame.native = NativeFrame(frame.values)
        replay, pointer, _ = bound.tape
        if status := replay(pointer, native.pointer):
            bound.writer.tape.see_through(status, bound.tape, native)
        for register in self.frees:
            frame.values[register] = None

    def bind(self, sizes: Sizes) -> _Bound:
        sizes.check(self.demands)
        writer = self._writer_for(tuple(self.pattern_of(op, sizes) for op in self._kernels))
        tape, areas = writer.bind(sizes)
        bound = sizes.bound[self] = _Bound(tape, self.arrays_at(sizes), areas, writer)
        return bound

    def pattern_of(self, op: Operation, sizes: Sizes) -> BroadcastPattern:
        return op.kernel.pattern(sizes.evaluate)

    def arrays_at(self, sizes: Sizes) -> list[tuple[int, Callable[[], np.ndarray]]]:
        return [
            (register, recycler.maker(sizes.concrete(each.shape), each.dtype))
            for each, register, recycler in self.outputs
        ]

    def written(self, patterns: Patterns) -> TapeWriter:
        writer = TapeWriter(self.run, patterns)
        writer.use_arena(self.arena, self.instructions)
        for wave in self.run.waves:
            writer.write_wave(wave)
        return writer

    def _writer_for(self, patterns: tuple[BroadcastPattern, ...]) -> TapeWriter:
        if patterns not in self._writers:
            writer = self.written(dict(zip(self._kernels, patterns, strict=True)))
            writer.tape.finish()
            self._writers.setdefault(patterns, writer)
        return self._writers[patterns]
