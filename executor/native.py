"""Consecutive JIT instructions, replayed by one native call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..ir.core import Value
from ..ir.dialects import builtin
from ..ir.dims import Dim, Symbol
from ..ir.errors import KernelError
from ..kernels.jit import Address, NativeFrame, Tape, Variant, describe_failure
from ..scope import Scope
from ..scope.buffers import ALIGNMENT, Recycler, aligned_bytes
from .frame import Frame
from .instructions import Instruction, Registers
from .memory import ArenaPlan
from .schedule import Wave
from .sizes import Sizes, demands_of

_SCRATCH = "scratch"


class _Template(NamedTuple):
    """A tape for one broadcast pattern, whose words are still dims."""

    tape: Tape
    scratch_sizes: set[Dim]


class _Bound(NamedTuple):
    replay: Callable[[NativeFrame], int]
    outputs: list[tuple[int, Callable[[], np.ndarray]]]
    areas: list[tuple[int, int]]  # register and bytes
    tape: Tape


class NativeRun:
    def __init__(
        self, waves: Sequence[Wave], arena: ArenaPlan, registers: Registers, weights: Scope, threads: int
    ) -> None:
        self._waves, self._arena, self._registers, self._weights, self._threads = (
            waves,
            arena,
            registers,
            weights,
            threads,
        )
        self._instructions = instructions = [instruction for wave in waves for instruction in wave]
        made = [value for instruction in instructions for value in instruction.op.results]
        read = dict.fromkeys(value for instruction in instructions for value in instruction.inputs)
        outside = read.keys() - made - arena.slot_of.keys()
        self._inputs = [registers[value] for value in read if value in outside and not value.made_by(builtin.parameter)]
        self._outputs = [(value, Recycler()) for value in made if value not in arena.slot_of]
        freed = (value for instruction in instructions for value in instruction.frees)
        self._frees = [registers[value] for value in freed if value not in arena.slot_of]
        self._areas = registers[arena], registers[_SCRATCH]
        self._demands = demands_of(instruction.op for instruction in instructions)
        self._templates: dict[tuple[tuple[bool, ...], ...], _Template] = {}

    def __call__(self, frame: Frame) -> None:
        replay, outputs, areas, tape = frame.sizes.bound.get(self) or self._bind(frame.sizes)
        values = frame.values
        for register in self._inputs:
            flags = values[register].flags
            if not (flags.c_contiguous and flags.aligned):
                values[register] = values[register].copy()
        for register, make in outputs:
            values[register] = make()
        for register, size in areas:
            if register not in frame.areas or len(frame.areas[register]) < size:
                frame.areas[register] = aligned_bytes(size)
            values[register] = frame.areas[register]
        if frame.native is None:
            frame.native = NativeFrame(values)
        if status := replay(frame.native):
            problem, location = describe_failure(tape, status)
            raise KernelError(f"{problem}\n  in {location}")
        for register in self._frees:
            values[register] = None

    def _bind(self, sizes: Sizes) -> _Bound:
        sizes.check(self._demands)
        patterns = tuple(instruction.op.kernel.pattern(sizes.evaluate) for instruction in self._instructions)
        if patterns not in self._templates:
            self._templates[patterns] = self._template(patterns)
        tape, scratch_sizes = self._templates[patterns]
        *starts, arena_size = self._arena.offsets(sizes)
        placed = Sizes({**sizes.symbols, **{_slot_start(slot): start for slot, start in enumerate(starts)}})
        needs = arena_size, max(map(placed.evaluate, scratch_sizes), default=0)
        outputs = [
            (self._registers[value], recycler.maker(placed.concrete(value.shape), value.dtype))
            for value, recycler in self._outputs
        ]
        areas = [(register, size) for register, size in zip(self._areas, needs, strict=True) if size]
        bound = sizes.bound[self] = _Bound(tape.bind(placed.evaluate), outputs, areas, tape)
        return bound

    def _template(self, patterns: Sequence[tuple[bool, ...]]) -> _Template:
        template, pattern_of = (
            _Template(Tape(self._threads), set()),
            dict(zip(self._instructions, patterns, strict=True)),
        )
        for wave in self._waves:
            may_join = False
            for instruction in wave:
                variant: Variant = instruction.op.kernel.variant(pattern_of[instruction])
                is_simple = len(variant.launches) == 1 and not variant.scratch
                addresses = self._addresses(instruction, variant, template.scratch_sizes)
                template.tape.append(variant, addresses, instruction.op, beside_previous=may_join and is_simple)
                may_join = is_simple
        return template

    def _addresses(self, instruction: Instruction, variant: Variant, scratch_sizes: set[Dim]) -> list[Address]:
        """In the order of a kernel's buffers: operands, results, scratch, packed weights."""
        op = instruction.op
        addresses = [self._address(value) for value in (*op.operands, *op.results)]
        end: Dim = 0
        for size in variant.scratch_bytes(self._threads):
            addresses.append(Address(self._areas[1], end))
            end = end + (size // ALIGNMENT + 1) * ALIGNMENT
        scratch_sizes.add(end)
        packed = (op.kernel.packed(packing, self._weight(op.operands[packing.source])) for packing in variant.packings)
        return addresses + [Address(array, 0) for array in packed]

    def _address(self, value: Value) -> Address:
        if value in self._arena.slot_of:
            return Address(self._areas[0], _slot_start(self._arena.slot_of[value]).dim)
        return Address(self._weight(value) if value.made_by(builtin.parameter) else self._registers[value], 0)

    def _weight(self, value: Value) -> np.ndarray:
        assert value.producer is not None
        return self._weights[value.producer["name"]]


def _slot_start(slot: int) -> Symbol:
    return Symbol(f"slot {slot}")
