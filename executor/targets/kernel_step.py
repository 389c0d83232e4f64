"""What the targets share in running consecutive JIT instructions as one step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...ir.core.operations import Value
from ...ir.core.weights import Weights
from ...ir.dialects import builtin
from ...ir.errors import KernelError
from ...scope.buffers import Recycler
from ..plan.demands import demands_of
from ..plan.instructions import Instruction, RegisterNumbers, bytes_of
from ..plan.memory import ArenaPlan
from ..plan.schedule import Wave
from ..plan.sizes import Sizes


class KernelRun(NamedTuple):
    """Consecutive JIT instructions, and what they need of their executor."""

    waves: Sequence[Wave]
    arena: ArenaPlan
    registers: RegisterNumbers
    weights: Weights
    threads: int
    tags: Iterator[int]  # numbers that no other kernel of the program has
    recyclers: list[Recycler]  # a step adds its own, so that the executor can release their memory


class KernelStep:
    def __init__(self, run: KernelRun) -> None:
        self.arena, self.registers = run.arena, run.registers
        self.instructions = [instruction for wave in run.waves for instruction in wave]
        self.demands = demands_of(instruction.op for instruction in self.instructions)
        self.arena_register, self.scratch_register = run.registers[run.arena], run.registers["scratch"]
        # The values below are those that are arrays of their own, outside the arena.
        self.results = self._arrays(lambda instruction: instruction.op.results)
        made = set(self.results)
        self.inputs = [value for value in self._arrays(lambda instruction: instruction.inputs) if value not in made]
        self.maybe_views = [run.registers[value] for value in self.inputs if not value.made_by(builtin.parameter)]
        self.frees = [run.registers[value] for value in self._arrays(lambda instruction: instruction.frees)]

    def _arrays(self, values_of: Callable[[Instruction], Iterable[Value]]) -> list[Value]:
        values = dict.fromkeys(value for instruction in self.instructions for value in values_of(instruction))
        return [value for value in values if value not in self.arena.slot_of]

    def out_of_memory(self, sizes: Sizes, error: MemoryError) -> KernelError:
        """Kernels that run together get their memory together, so the one with the largest result is named."""
        results = [(value, instruction.op) for instruction in self.instructions for value in instruction.op.results]
        value, op = max(results, key=lambda each: sizes.evaluate(bytes_of(each[0])))
        wanted = f"{value.tensor.with_shape(sizes.concrete(value.shape))}, of {sizes.evaluate(bytes_of(value)):,} bytes"
        location = (op.body.yielded[op.results.index(value)].producer or op).location
        return KernelError(f"there is not enough memory for a result of {wanted} ({error})\n  in {location}")
