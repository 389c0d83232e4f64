"""Writes JIT instructions onto a tape, and notes the memory that the tape needs."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ....ir.core.operations import Operation, Value
from ....ir.core.weights import Weight
from ....ir.dialects import builtin
from ....ir.dims import Dim, Symbol
from ....kernels.jit.cpu.runtime.image import CpuVariant
from ....kernels.jit.cpu.runtime.tape import Address, BoundTape, Tape
from ....kernels.jit.variants import BroadcastPattern
from ...plan.instructions import Instruction
from ...plan.memory import ArenaPlan
from ...plan.schedule import Wave
from ...plan.sizes import Sizes
from ..kernel_step import KernelRun

Patterns = Mapping[Operation, BroadcastPattern]


class TapeWriter:
    """Its tape has dims among its words, and so serves all sizes at which the kernels have these patterns."""

    def __init__(self, run: KernelRun, patterns: Patterns, tape: Tape | None = None) -> None:
        self.tape, self.registers = tape or Tape(run.threads), run.registers
        self.addresses: dict[Value, Address] = {}  # of the values that are not in the register of their own number
        self.areas: dict[int, set[Dim]] = defaultdict(set)  # the sizes in bytes that each register's memory must hold
        self._run, self.patterns = run, patterns
        self._arenas: dict[int, ArenaPlan] = {}  # by register
        self._borrowed: dict[Operation, Address] = {}  # the scratch memory that lies in an arena

    def address_of(self, value: Value) -> Address:
        if value.made_by(builtin.parameter):
            return Address(np.require(self._weight(value).array(), requirements="A"), 0)
        return self.addresses.get(value) or Address(self.registers[value], 0)

    def use_arena(self, arena: ArenaPlan, instructions: Sequence[Instruction]) -> None:
        self._arenas[register := self.registers[arena]] = arena
        values = (
            value for each in instructions for value in (*each.inputs, *each.op.results) if value in arena.slot_of
        )
        self.addresses |= {
            value: Address(register, _slot_start(register, arena.slot_of[value]).dim) for value in values
        }
        borrowers = (each.op for each in instructions if each.op in arena.lent)
        self._borrowed |= {op: Address(register, _slot_start(register, arena.lent[op]).dim) for op in borrowers}

    def write_wave(self, wave: Wave) -> None:
        may_join = False
        for op in (instruction.op for instruction in wave):
            variant: CpuVariant = op.kernel.variant(self.patterns[op])
            is_simple = len(variant.launches) == 1 and not variant.scratch  # all kernels share one scratch area
            self.tape.append(variant, self.buffers_of(op, variant), op, joins=may_join and is_simple)
            may_join = is_simple

    def bind(self, sizes: Sizes) -> tuple[BoundTape, list[tuple[int, int]]]:
        """The tape at these sizes, and the bytes that each register's area then needs."""
        starts: dict[Symbol, int] = {}
        needs = {register: max(map(sizes.evaluate, each)) for register, each in self.areas.items()}
        for register, arena in self._arenas.items():
            *offsets, needs[register] = arena.offsets(sizes)
            starts |= {_slot_start(register, slot): offset for slot, offset in enumerate(offsets)}
        used = [(register, size) for register, size in needs.items() if self.tape.uses(register)]
        return self.tape.bind(sizes.with_symbols(starts).evaluate), used

    def buffers_of(self, op: Operation, variant: CpuVariant) -> dict[tuple[str, int], Address]:
        buffers = {("output", number): self.address_of(value) for number, value in enumerate(op.results)}
        read = {number for each in variant.launches for role, number in each.buffers if role in ("input", "weight")}
        only_packed = {packing.source for packing in variant.packings} - read  # the original may have been let go
        for number, value in enumerate(op.operands):
            if number not in only_packed:
                buffers["input", number] = buffers["weight", number] = self.address_of(value)
        for number, packing in enumerate(variant.packings):
            buffers["packed", number] = Address(packing.shared(self._weight(op.operands[packing.source])), 0)
        start = self._borrowed.get(op) or Address(self.registers["scratch"], 0)
        *offsets, end = variant.scratch_offsets(self._run.threads)
        buffers |= {("scratch", n): Address(start.base, start.offset + offset) for n, offset in enumerate(offsets)}
        if offsets and op not in self._borrowed:
            self.areas[self.registers["scratch"]].add(end)
        return buffers

    def _weight(self, value: Value) -> Weight:
        assert value.producer is not None
        return self._run.weights.data[value.producer["name"]]


@functools.lru_cache(maxsize=1 << 12)
def _slot_start(arena_register: int, slot: int) -> Symbol:
    return Symbol(f"slot {slot} of {arena_register}")
