"""All that is worked out once for a block: its instructions, their graph, and where values live."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...ir.core.definition import Trait
from ...ir.core.operations import Block
from ...ir.forking import cached_property
from .graph import dependency_graph
from .instructions import Instruction, RegisterNumbers, instructions_of
from .memory import ArenaPlan, arena_candidates
from .schedule import form_waves

if TYPE_CHECKING:
    import networkx as nx


class BlockPlan:
    def __init__(self, block: Block, registers: RegisterNumbers, *, use_arena: bool = True) -> None:
        self.block = block
        self.kept = {value for op in block.ops if op.has(Trait.FETCH, Trait.TERMINATOR) for value in op.operands}
        self.only_fetched = self.kept - {value for op in block.ops if not op.has(Trait.FETCH) for value in op.reads()}
        instructions = instructions_of(block, registers)
        self.waves = form_waves(instructions)
        self.arena = ArenaPlan(self.waves, arena_candidates(instructions, self.kept) if use_arena else ())
        for instruction in instructions:
            self.arena.declare_slots(instruction)
        self._mark_last_uses()

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for wave in self.waves for instruction in wave]

    @cached_property
    def graph(self) -> nx.DiGraph:
        """The dependency graph, with the edges that sharing the arena's slots adds."""
        return dependency_graph(self.instructions)

    def _mark_last_uses(self) -> None:
        alive = {value for instruction in self.instructions for value in instruction.op.results} - self.kept
        for instruction in reversed(self.instructions):
            instruction.frees = [value for value in (*instruction.inputs, *instruction.op.results) if value in alive]
            alive.difference_update(instruction.frees)
