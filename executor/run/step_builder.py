"""Turns a block's plan into the steps that a run takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...ir.core.definition import Trait
from ...ir.core.operations import Block
from ...ir.core.weights import Weights
from ...ir.dialects import builtin
from ...ir.dialects.pd_op.structure import control_flow
from ...ir.errors import CompilerError
from ...scope import Scope
from ...scope.buffers import Recycler
from ..plan.block_plan import BlockPlan
from ..plan.instructions import Instruction, RegisterNumbers
from ..plan.schedule import Wave
from ..plan.sizes import SizesCache
from ..targets.frame import Frame, Step
from ..targets.kernel_step import KernelRun
from ..targets.target import Target
from .nan_check import checked_for_nan
from .profile import Profile
from .rng import KeyGenerator
from .steps import Branch, Draw, GetVariable, LibraryCall, Loop, Region, SetVariable


@dataclass
class StepBuilder:
    scope: Scope
    weights: Weights
    generator: KeyGenerator
    threads: int
    target: Target
    profile: Profile | None
    check_nan: bool
    registers: RegisterNumbers = field(default_factory=RegisterNumbers)
    cache: SizesCache = field(default_factory=SizesCache)
    tags: Iterator[int] = field(default_factory=itertools.count)
    recyclers: list[Recycler] = field(default_factory=list)

    def plan(self, block: Block) -> BlockPlan:
        return BlockPlan(block, self.registers, use_arena=not self.check_nan)  # the check must see every value

    def steps(self, plan: BlockPlan) -> Iterator[Step]:
        for run in self._runs(plan):
            instructions = [instruction for wave in run for instruction in wave]
            inputs, first = (value for instruction in instructions for value in instruction.inputs), instructions[0]
            yield from self.target.steps_before_reading(inputs, self.registers)
            yield self._observed(self._step(run, plan), first)

    @property
    def _is_watched(self) -> bool:
        """Then instructions run one at a time, inside loops too."""
        return self.profile is not None or self.check_nan

    def _runs(self, plan: BlockPlan) -> Iterator[list[Wave]]:
        """The instructions of each step."""
        # A fetch has nothing to do until the run ends, and must not break a run of kernels in two.
        waves = [wave for wave in plan.waves if not wave[0].op.has(Trait.INTERFACE)]
        for is_one_step, group in itertools.groupby(waves, lambda wave: wave[0].is_jit and not self._is_watched):
            run = list(group)
            yield from [run] if is_one_step else ([[instruction]] for wave in run for instruction in wave)

    def _observed(self, step: Step, instruction: Instruction) -> Step:
        if self._is_watched:
            step = _drained(step)
        step = step if self.profile is None else self.profile.timed(step, instruction)
        return checked_for_nan(step, instruction, self.registers) if self.check_nan else step

    def _step(self, waves: Sequence[Wave], plan: BlockPlan) -> Step:
        run = KernelRun(waves, plan.arena, self.registers, self.weights, self.threads, self.tags, self.recyclers)
        if (first := waves[0][0]).is_jit:
            return self.target.kernel_step(run)
        step = self._python_step(first, plan)
        is_native = not self._is_watched and self.target.follows_natively(first.op)
        return self.target.loop_step(run, step) if is_native else step

    def _python_step(self, instruction: Instruction, plan: BlockPlan) -> Step:
        op, common = instruction.op, (instruction, self.registers, self.cache)
        if op.place is None:
            raise CompilerError(f"{op.name} is not a kernel: lower the program first, or give it to an Executor")
        if op.definition in (builtin.get_variable, builtin.set_variable):
            return (GetVariable if op.definition is builtin.get_variable else SetVariable)(*common, self.scope)
        if op.definition in (control_flow.if_, control_flow.while_):
            return (Branch if op.definition is control_flow.if_ else Loop)(*common, *map(self._region, op.regions))
        if instruction.is_copy:
            return self.target.copy_step(instruction, plan, self.registers)
        return Draw(*common, self.generator) if op.has(Trait.RANDOM) else LibraryCall(*common)

    def _region(self, block: Block) -> Region:
        steps = [*self.steps(self.plan(block)), *self.target.steps_before_reading(block.yielded, self.registers)]
        return Region(block, steps, self.registers)


def _drained(step: Step) -> Step:
    def run(frame: Frame) -> None:
        step(frame)
        frame.drain()

    return run
