"""Writes onto a tape a `while` in which sizes change, or which holds tensor arrays.

Each buffer is reserved just before it is written, and Python doubles one that proves too small. The tape guesses that
sizes which meet in a broadcast are equal, and that an array's tensors have one shape. It gives up where a guess or a
constraint fails.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ....ir import dims
from ....ir.analysis.broadcasts import dynamic_broadcasts
from ....ir.core import limits
from ....ir.core.operations import Block, Operation, Value
from ....ir.core.types import INT64, ArrayType, TensorType, size_of
from ....ir.dialects import builtin
from ....ir.dialects.pd_op.structure import control_flow, tensor_array
from ....ir.dims import Dim, Symbol
from ....kernels.jit.cpu.runtime.changing_tape import ChangingTape
from ....kernels.jit.cpu.runtime.image import CpuVariant
from ....kernels.jit.cpu.runtime.tape import Address, BoundTape
from ....scope.buffers import ALIGNMENT
from ...plan.block_plan import BlockPlan
from ...plan.demands import SizeLimit, demands_of
from ...plan.instructions import Instruction, bytes_of
from ...plan.memory import ArenaPlan
from ...plan.schedule import Wave
from ...plan.sizes import Sizes
from ..kernel_step import KernelRun
from .loop_writer import LoopWriter
from .native_ops import ARRAY_READS, MOST_ARRAY_AXES, changes_sizes, is_constant, late_symbols
from .tape_writer import Patterns


class ArrayWord(enum.IntEnum):
    """A tensor array on a tape is one buffer: these words, and then the tensors in turn."""

    LENGTH = 0
    TENSOR_BYTES = 1
    SHAPE = 2


ARRAY_HEAD = 8 * (ArrayWord.SHAPE + MOST_ARRAY_AXES)  # bytes


class ChangingLoopWriter(LoopWriter):
    tape: ChangingTape

    def __init__(self, run: KernelRun, patterns: Patterns, plans: Mapping[Block, BlockPlan], loop: Operation) -> None:
        super().__init__(run, patterns, plans, ChangingTape(run.threads, late_symbols(loop)))
        self.growing: dict[int, None] = {}  # the registers of the buffers that are reserved
        arrays = (value for value in loop.reads() if isinstance(value.type, ArrayType))
        self.addresses |= {value: Address(self.registers[value, "packed"], 0) for value in arrays}
        self.results = self._loop(loop, set())  # which Python copies, since only then are their sizes known
        self._demand([loop])

    def bind(self, sizes: Sizes) -> tuple[BoundTape, list[tuple[int, int]]]:
        return self.tape.bind(sizes.evaluate), []

    def _reserve(self, buffer: Address, size: Dim) -> None:
        self.growing[int(buffer.base)] = None
        self.tape.reserve(buffer, size)

    def _buffer(self, key: object, like: Value) -> Address:
        return Address(self.registers[key], 0) if isinstance(like.type, ArrayType) else super()._buffer(key, like)

    def use_arena(self, arena: ArenaPlan, instructions: Sequence[Instruction]) -> None:
        tenants: dict[int, list[Value]] = defaultdict(list)
        for value, slot in arena.slot_of.items():
            tenants[slot].append(value)
        end: Dim = 0
        for values in tenants.values():
            self.addresses |= dict.fromkeys(values, Address(self.registers[arena], end))
            end = end + (dims.maximum(*map(bytes_of, values)) // ALIGNMENT + 1) * ALIGNMENT
        self._reserve(Address(self.registers[arena], 0), end)

    def write_wave(self, wave: Wave) -> None:
        self.tape.calculate()  # nothing may come between the kernels of a wave
        for op in (instruction.op for instruction in wave):
            self._demand([op])
            for size, target in dynamic_broadcasts(op.body):
                if self.tape.is_late(size) or self.tape.is_late(target):
                    self._require_equal(size, target)
            for value in (value for value in op.results if self.address_of(value).base == self.registers[value]):
                self._reserve(self.address_of(value), bytes_of(value))
        super().write_wave(wave)

    def buffers_of(self, op: Operation, variant: CpuVariant) -> dict[tuple[str, int], Address]:
        buffers = super().buffers_of(op, variant)
        for size in self.areas.pop(self.registers["scratch"], ()):
            self._reserve(Address(self.registers["scratch"], 0), size)
        return buffers

    def _demand(self, ops: Iterable[Operation]) -> None:
        """Python has checked those that are not late."""
        for demand in (each for each in demands_of(ops) if not self.tape.late.isdisjoint(each.symbols)):
            if isinstance(demand, SizeLimit):
                size = size_of(dims.maximum(size, 1) for size in demand.shape) * demand.itemsize
                self.tape.require(size, limits.TENSOR_BYTES.most)
            elif demand.relation == "be at most":
                self.tape.require(demand.left, demand.right)
            elif demand.relation == "equal":
                self._require_equal(demand.left, demand.right)
            else:
                gaps = (dims.maximum(demand.left - size, size - demand.left) for size in (1, demand.right))
                self.tape.require(dims.minimum(*gaps), 0)

    def _require_equal(self, first: Dim, second: Dim) -> None:
        self.tape.require(first, second)
        self.tape.require(second, first)

    def _bytes_in(self, value: Value, address: Address) -> Dim:
        if isinstance(value.type, TensorType):
            return bytes_of(value)
        return ARRAY_HEAD + self._word(address, ArrayWord.LENGTH) * self._word(address, ArrayWord.TENSOR_BYTES)

    def _copy(self, target: Address, value: Value) -> None:
        self._reserve(target, size := self._bytes_in(value, self.address_of(value)))
        self._out.copy(target, self.address_of(value), size)

    def _swap(self, target: Address, source: Address, like: Value) -> None:
        """A loop that is one function writes to the buffer that it gets in return, with no reservation between."""
        self._reserve(target, bytes_of(like) if self._function else 0)
        super()._swap(target, source, like)

    def _hand_over(self, op: Operation, targets: Sequence[Address], values: Sequence[Value], owned: set[int]) -> None:
        super()._hand_over(op, targets, values, owned)
        self._define(op, zip(reversed(op.results), reversed(values), strict=False))  # a loop's condition is no result

    def _define(self, op: Operation, pairs: Iterable[tuple[Value, Value]]) -> None:
        """Gives the op's symbols the sizes of the values that become its results."""
        tensors = ((result, value) for result, value in pairs if isinstance(result.type, TensorType))
        sizes = {own: size for result, value in tensors for own, size in zip(result.shape, value.shape, strict=True)}
        if op.symbols:
            self.tape.assign({symbol: sizes[symbol.dim] for symbol in op.symbols})

    def _is_small(self, loop: Operation) -> bool:
        has_own_constants = any(is_constant(op) and self._is_late(op) for op in loop.body.walk())
        return not changes_sizes(loop) and not has_own_constants and super()._is_small(loop)

    def _is_late(self, op: Operation) -> bool:
        return not self.tape.late.isdisjoint(op.needed_symbols())

    def _write(self, op: Operation, dying: set[int]) -> list[Address]:
        writers: dict[object, Callable[[Operation, set[int]], list[Address]]] = {
            builtin.read_dims: self._read_dims,
            builtin.name_dims: self._name_dims,
            tensor_array.create_array: self._create_array,
            tensor_array.array_length: self._array_length,
            tensor_array.array_write: self._array_write,
            **dict.fromkeys(ARRAY_READS, self._array_read),
        }
        is_flow = op.definition in (control_flow.if_, control_flow.while_)
        self._demand([] if op.symbols or is_flow else [op])
        usual = self._integers if is_constant(op) and self._is_late(op) else super()._write
        results = writers.get(op.definition, usual)(op, dying)
        self._demand([op] if op.symbols or is_flow else [])
        return results

    def _holding(self, result: Value, numbers: Sequence[Dim], itemsize: int) -> list[Address]:
        self._reserve(buffer := self._buffer(result, result), len(numbers) * itemsize + 8)
        for position, number in enumerate(numbers):
            self.tape.store(Address(buffer.base, position * itemsize), number)
        return [buffer]

    def _integers(self, op: Operation, dying: set[int]) -> list[Address]:
        assert op.result.contents is not None
        return self._holding(op.result, list(op.result.contents.flat), op.result.dtype.itemsize)

    def _element(self, value: Value, position: int = 0) -> Dim:
        base, offset = self.address_of(value)
        return self.tape.load(Address(base, offset + position * value.dtype.itemsize), value.dtype)

    def _read_dims(self, op: Operation, dying: set[int]) -> list[Address]:
        self.tape.assign({symbol: self._element(op.input, number) for number, symbol in enumerate(op.symbols)})
        return self._integers(op, dying)

    def _name_dims(self, op: Operation, dying: set[int]) -> list[Address]:
        self._define(op, [(op.result, op.input)])
        self.addresses[op.result] = self.address_of(op.input)
        return []

    def _word(self, array: Address, word: int) -> Dim:
        return self.tape.load(Address(array.base, 8 * word), INT64)

    def _create_array(self, op: Operation, dying: set[int]) -> list[Address]:
        return self._holding(op.result, [0] * (ARRAY_HEAD // 8), 8)

    def _array_length(self, op: Operation, dying: set[int]) -> list[Address]:
        return self._holding(op.result, [self._word(self.address_of(op.input), ArrayWord.LENGTH)], 8)

    def _array_write(self, op: Operation, dying: set[int]) -> list[Address]:
        (_, tensor, position), array = op.operands, self._overwritable(op, dying)
        length, index, size = self._word(array, ArrayWord.LENGTH), self._element(position), bytes_of(tensor)
        self.tape.require(0, index)
        self.tape.require(index, length)
        for word, own in enumerate(tensor.shape, ArrayWord.SHAPE):
            self._require_equal(dims.select(length - 1, self._word(array, word), own), own)
        self._reserve(array, ARRAY_HEAD + (index + 1) * size)
        for word, number in enumerate([dims.maximum(length, index + 1), size, *tensor.shape]):
            self.tape.store(Address(array.base, 8 * word), number)
        self.tape.copy(Address(array.base, ARRAY_HEAD + index * size), self.address_of(tensor), size)
        return [array]

    def _array_read(self, op: Operation, dying: set[int]) -> list[Address]:
        array, index, result = self.address_of(op.input), self._element(op.operands[1]), op.result
        length = self._word(array, ArrayWord.LENGTH)
        index = dims.select(index, index, index + length)
        self.tape.require(0, index)
        self.tape.require(index + 1, length)
        sizes = [(own, self._word(array, word)) for word, own in enumerate(result.shape, ArrayWord.SHAPE)]
        unknown: dict[Symbol, Dim] = {symbol: dict(sizes)[symbol.dim] for symbol in op.symbols}
        self.tape.assign(unknown)
        for own, size in sizes:
            self._require_equal(own, size)
        self._reserve(buffer := self._buffer(result, result), bytes_of(result))
        self.tape.copy(buffer, Address(array.base, ARRAY_HEAD + index * bytes_of(result)), bytes_of(result))
        return [buffer]
