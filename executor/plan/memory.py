"""Plans the arena.

A value that only JIT kernels touch lives in a slot of its block's arena; any other is an array of its own. Values take
turns in a slot, which is as large as the largest of them, so one plan serves every shape. A slot is a variable that its
instructions read and write, so the dependency graph orders those turns.
"""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Collection, Sequence

from ...ir.core.operations import Operation, Value
from ...ir.dims import Dim, Symbol, estimate, symbols_in
from ...scope.buffers import ALIGNMENT
from .instructions import Instruction, bytes_of
from .schedule import Wave
from .sizes import Sizes

# Slots whose addresses differ by a multiple of 4 KB would share cache sets, and make loads wait on unrelated stores.
_STAGGER = 5 * ALIGNMENT


class ArenaPlan:
    def __init__(self, waves: Sequence[Wave], candidates: Collection[Value]) -> None:
        self.slot_of: dict[Value, int] = {}
        self.lent: dict[Operation, int] = {}  # the slot that a kernel has as its scratch memory
        self._tenants: list[set[Dim]] = []  # the sizes in bytes of each slot's values
        self._free: list[tuple[int, int]] = []  # estimated size and slot, sorted
        uses = Counter(value for wave in waves for instruction in wave for value in instruction.inputs)
        for wave in waves:
            for instruction in wave:
                self._lend_slot(instruction)
                self._assign(instruction, candidates, dying={value for value in instruction.inputs if uses[value] == 1})
            uses.subtract(value for instruction in wave for value in instruction.inputs)
            self._release(wave, uses)

    def _assign(self, instruction: Instruction, candidates: Collection[Value], dying: set[Value]) -> None:
        op = instruction.op
        for number, result in enumerate(op.results):
            if result in candidates:
                donors = [op.operands[position] for position in op.kernel.may_overwrite(number)]
                donor = next((value for value in donors if value in dying and value in self.slot_of), None)
                dying.discard(donor)
                self.slot_of[result] = self.slot_of[donor] if donor else self._take_slot(estimate(bytes_of(result)))
                self._tenants[self.slot_of[result]].add(bytes_of(result))

    def _lend_slot(self, instruction: Instruction) -> None:
        """Only one that is large enough and follows the same sizes, since the kernels that get none share one area."""
        if not self._free or not instruction.is_jit or (size := instruction.op.kernel.bytes_to_borrow) == 0:
            return
        for entry in self._free[bisect.bisect_left(self._free, (estimate(size), 0)) :]:
            if symbols_in(size) in map(symbols_in, self._tenants[slot := entry[1]]):
                self._free.remove(entry)
                self._tenants[slot].add(size)
                self.lent[instruction.op] = slot
                return

    def _take_slot(self, size: int) -> int:
        """The smallest free slot that is large enough, or else the largest, which then grows."""
        if not self._free:
            self._tenants.append(set())
            return len(self._tenants) - 1
        return self._free.pop(min(bisect.bisect_left(self._free, (size, 0)), len(self._free) - 1))[1]

    def _release(self, wave: Wave, uses: Counter[Value]) -> None:
        results = [value for instruction in wave for value in instruction.op.results if value in self.slot_of]
        touched = [*results, *(value for instruction in wave for value in instruction.inputs if value in self.slot_of)]
        in_use = {self.slot_of[value] for value in results if uses[value]}
        lent = {self.lent[instruction.op] for instruction in wave if instruction.op in self.lent}
        for slot in (lent | {self.slot_of[value] for value in touched if not uses[value]}) - in_use:
            bisect.insort(self._free, (max(map(estimate, self._tenants[slot])), slot))

    def declare_slots(self, instruction: Instruction) -> None:
        for names, values in [(instruction.reads, instruction.inputs), (instruction.writes, instruction.op.results)]:
            names.update(f"slot {self.slot_of[value]}" for value in values if value in self.slot_of)
        if instruction.op in self.lent:
            instruction.writes.add(f"slot {self.lent[instruction.op]}")

    def offsets(self, sizes: Sizes) -> list[int]:
        """Where each slot starts, and last where the arena ends."""
        largest = (max(map(sizes.evaluate, tenants)) for tenants in self._tenants)
        return list(itertools.accumulate((-(-size // ALIGNMENT) * ALIGNMENT + _STAGGER for size in largest), initial=0))


def arena_candidates(instructions: Sequence[Instruction], kept: Collection[Value]) -> set[Value]:
    """Values that Python never sees, and whose sizes are known on entering the block."""
    late: set[Symbol] = {symbol for instruction in instructions for symbol in instruction.op.symbols}
    seen_by_python = {value for instruction in instructions if not instruction.is_jit for value in instruction.inputs}
    made = (value for instruction in instructions if instruction.is_jit for value in instruction.op.results)
    return {value for value in made if late.isdisjoint(symbols_in(bytes_of(value)))} - seen_by_python - set(kept)
