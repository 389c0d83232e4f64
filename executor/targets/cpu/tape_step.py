"""Consecutive JIT instructions, replayed by one native call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....ir.core.operations import Value
from ....ir.dialects import builtin
from ....ir.dims import Dim, Symbol
from ....kernels.jit.cpu.runtime.image import CpuVariant
from ....kernels.jit.cpu.runtime.tape import Address, NativeFrame, Tape
from ....kernels.jit.variants import BroadcastPattern
from ....scope.buffers import ALIGNMENT, Recycler, aligned_bytes
from ...plan.instructions import Instruction
from ...plan.sizes import Sizes
from ..kernel_step import KernelRun, KernelStep
from .frame import CpuFrame


class _Template(NamedTuple):
    """A tape with dims among its words, for one broadcast pattern of each kernel."""

    tape: Tape
    scratch_sizes: set[Dim]


class _Bound(NamedTuple):
    replay: Callable[[Any, Any], int]
    legs: list[Any]
    words: list[np.ndarray]
    outputs: list[tuple[int, Callable[[], np.ndarray]]]
    areas: list[tuple[int, int]]  # register and bytes
    tape: Tape


class TapeStep(KernelStep):
    def __init__(self, run: KernelRun) -> None:
        super().__init__(run)
        self._waves, self._weights, self._threads = run.waves, run.weights, run.threads
        self._outputs = [(value, self.registers[value], Recycler()) for value in self.results]
        self._templates: dict[tuple[BroadcastPattern, ...], _Template] = {}
        self._template(tuple(instruction.op.kernel.usual_pattern for instruction in self.instructions))

    def __call__(self, frame: CpuFrame) -> None:
        replay, legs, _, outputs, areas, tape = frame.sizes.bound.get(self) or self._bind(frame.sizes)
        values = frame.values
        try:
            for register in self.maybe_views:
                flags = values[register].flags
                if not (flags.c_contiguous and flags.aligned):
                    values[register] = values[register].copy()
            for register, make in outputs:
                values[register] = make()
            for register, size in areas:
                if register not in frame.areas or len(frame.areas[register]) < size:
                    frame.areas[register] = aligned_bytes(size)
                values[register] = frame.areas[register]
        except MemoryError as error:
            raise self.out_of_memory(frame.sizes, error) from None
        if frame.native is None:
            frame.native = NativeFrame(values)
        for leg in legs:
            if status := replay(leg, frame.native.pointer):
                raise tape.failure(status)
        for register in self.frees:
            values[register] = None

    def _bind(self, sizes: Sizes) -> _Bound:
        sizes.check(self.demands)
        tape, scratch_sizes = self._template(
            tuple(each.op.kernel.pattern(sizes.evaluate) for each in self.instructions)
        )
        *starts, arena_size = self.arena.offsets(sizes)
        placed = sizes.with_symbols({_slot_start(slot): start for slot, start in enumerate(starts)})
        outputs = [
            (register, recycler.maker(sizes.concrete(value.shape), value.dtype))
            for value, register, recycler in self._outputs
        ]
        needs = {self.arena_register: arena_size, self.scratch_register: max(map(sizes.evaluate, scratch_sizes))}
        areas = [(register, size) for register, size in needs.items() if size]
        bound = sizes.bound[self] = _Bound(*tape.bind(placed.evaluate), outputs, areas, tape)
        return bound

    def _template(self, patterns: tuple[BroadcastPattern, ...]) -> _Template:
        if patterns in self._templates:
            return self._templates[patterns]
        template, pattern_of = (
            _Template(Tape(self._threads), set()),
            dict(zip(self.instructions, patterns, strict=True)),
        )
        for wave in self._waves:
            may_join = False
            for instruction in wave:
                variant: CpuVariant = instruction.op.kernel.variant(pattern_of[instruction])
                is_simple = len(variant.launches) == 1 and not variant.scratch  # all kernels share one scratch area
                addresses = self._addresses(instruction, variant, template.scratch_sizes)
                template.tape.append(variant, addresses, instruction.op, joins=may_join and is_simple)
                may_join = is_simple
        template.tape.finish()
        return self._templates.setdefault(patterns, template)

    def _addresses(
        self, instruction: Instruction, variant: CpuVariant, scratch_sizes: set[Dim]
    ) -> dict[tuple[str, int], Address]:
        op = instruction.op
        addresses = {("output", number): self._address(value) for number, value in enumerate(op.results)}
        for number, value in enumerate(op.operands):
            addresses["input", number] = addresses["weight", number] = self._address(value)
        for number, packing in enumerate(variant.packings):
            addresses["packed", number] = Address(packing.shared(self._weight(op.operands[packing.source])), 0)
        end: Dim = 0
        for number, (fixed, for_each_thread) in enumerate(variant.scratch):
            addresses["scratch", number] = Address(self.scratch_register, end)
            end = end + ((fixed + for_each_thread * self._threads) // ALIGNMENT + 1) * ALIGNMENT
        scratch_sizes.add(end)
        return addresses

    def _address(self, value: Value) -> Address:
        if value in self.arena.slot_of:
            return Address(self.arena_register, _slot_start(self.arena.slot_of[value]).dim)
        return Address(self._weight(value) if value.made_by(builtin.parameter) else self.registers[value], 0)

    def _weight(self, value: Value) -> np.ndarray:
        assert value.producer is not None
        return self._weights[value.producer["name"]]


def _slot_start(slot: int) -> Symbol:
    return Symbol(f"slot {slot}")
