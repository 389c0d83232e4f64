"""Chooses one order from those that the graph allows."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from ...ir.core.builder import Program
from ...ir.core.definition import Trait
from ...ir.core.operations import Block, Value
from ...ir.dims import estimate
from .graph import dependencies, must_keep_order
from .instructions import Instruction, RegisterNumbers, bytes_of, instructions_of

_SMALL_BYTES = 1 << 17  # an instruction that writes less is not worth ordering by memory, and may not fill the pool
_WIDEST_WAVE = 16

Wave = list[Instruction]


def _bytes(values: Sequence[Value]) -> int:
    return sum(estimate(bytes_of(value)) for value in values)


def schedule_ops(program: Program) -> None:
    """Put the ops of a kernel program in the order in which they are to run."""
    holders = (op for op in program.block.walk() if not op.has(Trait.ISOLATED))
    for block in [program.block, *(region for op in holders for region in op.regions)]:
        _schedule_block(block)


def _schedule_block(block: Block) -> None:
    """Feeds and fetches keep their own order, which is part of the program's interface."""
    order = choose_order(instructions_of(block, RegisterNumbers()))
    interface = [op for op in block.ops if op.has(Trait.INTERFACE)]
    kernels = [instruction.op for instruction in order if not instruction.op.has(Trait.INTERFACE)]
    block.ops = [*(op for op in interface if op.results), *kernels, *(op for op in interface if not op.results)]


def choose_order(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Whatever hardly adds to the live memory goes first, and among those the start of the longest remaining path.

    When every ready instruction would take memory, the earliest in the program goes: programs are mostly written depth
    first, which finishes one branch before it opens the next.
    """
    followers: dict[Instruction, list[Instruction]] = defaultdict(list)
    for earlier, later, _ in dependencies(instructions):
        followers[earlier].append(later)
    path_length: dict[Instruction, int] = {}
    for instruction in reversed(instructions):
        path_length[instruction] = 1 + max((path_length[later] for later in followers[instruction]), default=0)
    readers: dict[Value, set[Instruction]] = defaultdict(set)
    for instruction in instructions:
        for value in instruction.inputs:
            readers[value].add(instruction)
    made_here = {value for instruction in instructions for value in instruction.op.results}
    waiting_for = Counter(later for own in followers.values() for later in own)
    ready: list[tuple[int, int, int, Instruction]] = []

    def offer(instruction: Instruction) -> None:
        freed = [value for value in instruction.inputs if value in made_here and len(readers[value]) == 1]
        grows = _bytes(instruction.op.results) - _bytes(freed) > _SMALL_BYTES
        heapq.heappush(ready, (0 if grows else -path_length[instruction], instruction.number, len(order), instruction))

    order: dict[Instruction, None] = {}
    for instruction in instructions:
        if not waiting_for[instruction]:
            offer(instruction)
    while ready:
        if (instruction := heapq.heappop(ready)[-1]) in order:
            continue
        order[instruction] = None
        changed = set(followers[instruction])
        for later in changed:
            waiting_for[later] -= 1
        for value in instruction.inputs:
            readers[value].discard(instruction)
            changed |= readers[value] if len(readers[value]) == 1 else set()
        for other in changed:
            if not waiting_for[other]:
                offer(other)
    return list(order)


def form_waves(order: Sequence[Instruction]) -> list[Wave]:
    """Runs of small kernels that do not depend on each other: the pool takes such a run as one job."""
    waves: list[Wave] = []
    for instruction in order:
        wave = waves[-1] if waves else []
        is_independent = len(wave) < _WIDEST_WAVE and not any(must_keep_order(other, instruction) for other in wave)
        if wave and is_independent and _is_small_kernel(instruction) and _is_small_kernel(wave[0]):
            wave.append(instruction)
        else:
            waves.append([instruction])
    return waves


def _is_small_kernel(instruction: Instruction) -> bool:
    return instruction.is_jit and _bytes(instruction.op.results) <= _SMALL_BYTES
