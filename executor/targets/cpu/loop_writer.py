"""Writes a `while` onto a tape, with the loops and branches inside it.

A value that is carried or yielded has a buffer of its own. A block *owns* the buffers that nothing outside it will read
again. Such a buffer is handed on by swapping two addresses, and may be written in place; any other must be copied.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ....ir.core.operations import Block, Operation, Value
from ....ir.dialects import cinn_op
from ....ir.dialects.pd_op.structure import control_flow
from ....kernels.jit.cpu.loop_function import LoopFunction, is_brief
from ....kernels.jit.cpu.runtime.tape import Address, Tape
from ...plan.block_plan import BlockPlan
from ...plan.instructions import bytes_of
from ...plan.schedule import Wave
from ..kernel_step import KernelRun
from .native_ops import is_constant
from .tape_writer import Patterns, TapeWriter


class LoopWriter(TapeWriter):
    def __init__(
        self, run: KernelRun, patterns: Patterns, plans: Mapping[Block, BlockPlan], tape: Tape | None = None
    ) -> None:
        super().__init__(run, patterns, tape)
        self._plans = plans
        self._function: LoopFunction | None = None  # while the body of a small loop is being written

    @property
    def _out(self) -> Tape | LoopFunction:
        return self._function or self.tape

    def write_wave(self, wave: Wave) -> None:
        if self._function is None:
            return super().write_wave(wave)
        for op in (instruction.op for instruction in wave):
            self._function.append(op, self.patterns[op], self.buffers_of(op, op.kernel.variant(self.patterns[op])))

    def write_outermost(self, loop: Operation) -> None:
        """Its operands and results are arrays that Python holds."""
        for result, carried in zip(loop.results, self._loop(loop, set()), strict=True):
            self.tape.copy(self.address_of(result), carried, bytes_of(result))

    def _buffer(self, key: object, like: Value) -> Address:
        self.areas[self.registers[key]].add(bytes_of(like))
        return Address(self.registers[key], 0)

    def _registers_of(self, values: Iterable[Value]) -> list[int]:
        return [base for base, _ in map(self.address_of, values) if isinstance(base, int)]

    def _block(self, block: Block, owned: set[int]) -> set[int]:
        """`owned` has the registers of the buffers that the block is given. Returns those that it has at its end."""
        plan, owned = self._plans[block], set(owned)
        in_arena = () if self._function else plan.arena.slot_of  # LLVM shares the registers of a function by itself
        if in_arena:
            self.use_arena(plan.arena, plan.instructions)
        for number, wave in enumerate(plan.waves):
            if wave[0].is_jit:
                results = (value for each in wave for value in each.op.results if value not in in_arena)
                owned.update(self._own(value, self._buffer(value, value)) for value in results)
                self.write_wave(wave)
            else:
                later = [value for wave in plan.waves[number + 1 :] for each in wave for value in each.inputs]
                dying = owned.difference(self._registers_of([*later, *block.yielded]))
                owned.update(map(self._own, wave[0].op.results, self._write(wave[0].op, dying)))
        return owned

    def _write(self, op: Operation, dying: set[int]) -> list[Address]:
        """For an op that is no kernel. Returns the buffers of its results, or none if they have none of their own."""
        if op.definition is cinn_op.reshape:
            self.addresses[op.result] = self.address_of(op.input)
        if op.definition is cinn_op.reshape or is_constant(op):
            return []
        writers = {control_flow.if_: self._branch, control_flow.while_: self._loop}
        return writers.get(op.definition, self._row_write)(op, dying)

    def _own(self, value: Value, buffer: Address) -> int:
        self.addresses[value] = buffer
        return int(buffer.base)

    def _copy(self, target: Address, value: Value) -> None:
        self._out.copy(target, self.address_of(value), bytes_of(value))

    def _swap(self, target: Address, source: Address, like: Value) -> None:
        self._out.swap(target, source)

    def _overwritable(self, op: Operation, dying: set[int]) -> Address:
        """A buffer that holds the op's first operand, and that may become its result."""
        x, *others = op.operands
        if {*self._registers_of([x])} & dying.difference(self._registers_of(others)):
            return self.address_of(x)
        self._copy(target := self._buffer(op.result, op.result), x)
        return target

    def _row_write(self, op: Operation, dying: set[int]) -> list[Address]:
        self._out.put_rows(op, target := self._overwritable(op, dying), *map(self.address_of, op.operands[1:]))
        return [target]

    def _branch(self, op: Operation, dying: set[int]) -> list[Address]:
        results, (if_true, if_false) = [self._buffer(result, result) for result in op.results], op.regions
        to_else = self._out.jump(unless=self.address_of(op.input))
        self._hand_over(op, results, if_true.yielded, self._block(if_true, dying))
        to_end = self._out.jump()
        self._out.land(to_else)
        self._hand_over(op, results, if_false.yielded, self._block(if_false, dying))
        self._out.land(to_end)
        return results

    def _loop(self, op: Operation, dying: set[int]) -> list[Address]:
        body = op.body
        carried = [self._buffer((op, number), value) for number, value in enumerate((op.input, *op.results))]
        self._hand_over(op, carried, op.operands, dying.difference(self._registers_of(body.captures())))
        top = self.tape.mark()
        to_end = self.tape.jump(unless=carried[0])
        self._function = function = LoopFunction(self.areas, carried) if self._is_small(op) else None
        owned = self._block(body, set(map(self._own, body.arguments, carried[1:])))
        self._hand_over(op, carried, body.yielded, owned)
        if function:
            self.tape.launch(function.finish())
            self._function = None
        self.tape.jump(to=top)
        self.tape.land(to_end)
        return carried[1:]

    def _is_small(self, loop: Operation) -> bool:
        """Only an innermost loop can be one function, since a pause must find the tape at a record."""
        ops = list(loop.body.walk())
        variants = (op.kernel.variant(self.patterns[op]) for op in ops if op.kernel)
        return all(op.definition is not control_flow.while_ for op in ops) and all(map(is_brief, variants))

    def _hand_over(self, op: Operation, targets: Sequence[Address], values: Sequence[Value], owned: set[int]) -> None:
        """Give all the targets their values at once: one that lies in another target waits in a spare buffer."""
        uses, waiting = Counter(self._registers_of(values)), []
        moves = [
            (target, value) for target, value in zip(targets, values, strict=True) if not self._lies_in(value, [target])
        ]
        for target, value in sorted(moves, key=lambda move: not self._lies_in(move[1], targets)):
            if self._lies_in(value, targets):
                waiting.append((target, spare := self._buffer((target.base, "spare"), value), value))
                target = spare
            if any(register in owned and uses[register] == 1 for register in self._registers_of([value])):
                self._swap(target, self.address_of(value), value)
            else:
                self._copy(target, value)
        for target, spare, value in waiting:
            self._swap(target, spare, value)

    def _lies_in(self, value: Value, buffers: Sequence[Address]) -> bool:
        return any(buffer.base in self._registers_of([value]) for buffer in buffers)
