"""A whole `while` in which sizes change. It returns to Python only to double a buffer."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ....ir.analysis.broadcasts import dynamic_broadcasts
from ....ir.core.operations import Operation, Value
from ....ir.core.types import INT64, ArrayType, size_of
from ....ir.dims import symbols_in
from ....ir.errors import ShapeError
from ....kernels.jit.cpu.runtime.abi import FrameWord
from ....kernels.jit.cpu.runtime.calculator import PrefixWord
from ....kernels.jit.cpu.runtime.tape import NativeFrame
from ....kernels.jit.variants import BroadcastPattern
from ....kernels.library.structure.tensor_array import TensorArray
from ....scope.buffers import ALIGNMENT, Area
from ...plan.demands import WrongGuess
from ...plan.sizes import Sizes, SizesCache, SymbolBinder
from ..frame import Step
from ..kernel_step import KernelRun
from .changing_writer import ARRAY_HEAD, ArrayWord, ChangingLoopWriter
from .frame import CpuFrame
from .loop_step import LoopStep
from .native_ops import late_symbols
from .tape_writer import Patterns, TapeWriter


class ChangingLoopStep(LoopStep):
    """The loop has no effects and leaves its operands as they are. So where the tape gives up, Python starts again."""

    def __init__(self, run: KernelRun, stepwise: Step) -> None:
        loop = run.waves[0][0].op
        self._late, self._bind_symbols = late_symbols(loop), SymbolBinder(loop.symbols, loop.results, SizesCache())
        super().__init__(run, stepwise)
        self.demands = {demand: at for demand, at in self.demands.items() if self._late.isdisjoint(demand.symbols)}
        self.constants = [op for op in self.constants if self._late.isdisjoint(op.needed_symbols())]
        self._tensor_arrays = [value for value in self.inputs if isinstance(value.type, ArrayType)]
        self.maybe_views = list({*self.maybe_views} - {self.registers[value] for value in self._tensor_arrays})
        self.outputs = []

    def __call__(self, frame: CpuFrame) -> None:
        try:
            results = self._results(frame)
        except (ShapeError, WrongGuess, MemoryError, OverflowError):
            results = None
        if results is None:
            return self.stepwise(frame)
        frame.sizes = self._bind_symbols(frame.sizes, results)
        for value, result in zip(self.loop.results, results, strict=True):
            frame.values[self.registers[value]] = result
        for register in self.frees:
            frame.values[register] = None

    def _results(self, frame: CpuFrame) -> list[np.ndarray | TensorArray] | None:
        bound = frame.sizes.bound.get(self) or self.bind(frame.sizes)
        writer: ChangingLoopWriter = bound.writer  # pyright: ignore[reportAssignmentType]
        self.prepare(frame, bound)
        for value in self._tensor_arrays:
            if (packed := _packed(frame.values[self.registers[value]])) is None:
                return None
            frame.values[self.registers[value, "packed"]] = packed
        buffers, native = _GrowingBuffers(frame, writer.growing), NativeFrame(frame.values)
        if (value_of := writer.tape.run(bound.tape, native, buffers.grow)) is None:
            return None
        sizes = frame.sizes.with_symbols({symbol: value_of(symbol) for symbol in self.loop.symbols})
        addresses = (native.words[FrameWord.POINTERS + int(each.base)] for each in writer.results)
        results = [
            _unpacked(buffers.at(address), value, sizes)
            for address, value in zip(addresses, self.loop.results, strict=True)
        ]
        buffers.note_needs()
        return results

    def pattern_of(self, op: Operation, sizes: Sizes) -> BroadcastPattern:
        return tuple(
            self._late.isdisjoint(symbols_in(size) | symbols_in(target)) and sizes.evaluate(size - target) != 0
            for size, target in dynamic_broadcasts(op.body)
        )

    def written(self, patterns: Patterns) -> TapeWriter:
        return ChangingLoopWriter(self.run, patterns, self.plans, self.loop)


class _GrowingBuffers:
    """The frame's areas, by the addresses that the tape knows them by. It swaps those among its registers."""

    def __init__(self, frame: CpuFrame, registers: Iterable[int]) -> None:
        self._areas: dict[int, Area] = {}
        for register in registers:
            frame.values[register] = self.at(self._lent(frame.areas[register], ALIGNMENT))

    def _lent(self, area: Area, size: int) -> int:
        memory = area.at_least(ALIGNMENT + size)
        memory[:ALIGNMENT].view(INT64)[[PrefixWord.CAPACITY, PrefixWord.MOST_NEEDED]] = len(memory) - ALIGNMENT, 0
        self._areas[address := memory.ctypes.data + ALIGNMENT] = area
        return address

    def at(self, address: int) -> np.ndarray:
        return self._areas[address].memory[ALIGNMENT:]

    def grow(self, address: int, size: int) -> int:
        old = self.at(address)
        address = self._lent(self._areas.pop(address), max(size, 2 * len(old)))
        self.at(address)[: len(old)] = old
        return address

    def note_needs(self) -> None:
        """Or the areas would be trimmed, and have to grow again."""
        for area in self._areas.values():
            area.at_least(ALIGNMENT + int(area.memory[:ALIGNMENT].view(INT64)[PrefixWord.MOST_NEEDED]))


def _packed(array: TensorArray) -> np.ndarray | None:
    """Returns None unless its tensors have one shape."""
    if any(tensor is None or tensor.shape != array[0].shape for tensor in array):
        return None
    head = np.zeros(ARRAY_HEAD // 8, INT64)
    if array:
        head[: ArrayWord.SHAPE + array[0].ndim] = len(array), array[0].nbytes, *array[0].shape
    return np.concatenate([part.ravel().view(np.uint8) for part in (head, *array)])


def _unpacked(memory: np.ndarray, like: Value, sizes: Sizes) -> np.ndarray | TensorArray:
    def copied(start: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        return memory[start : start + int(size_of(shape)) * dtype.itemsize].view(dtype).reshape(shape).copy()

    if not isinstance(like.type, ArrayType):
        return copied(0, sizes.concrete(like.shape), like.dtype)
    length, _, *shape = copied(0, (ArrayWord.SHAPE + len(like.type.sizes),), INT64).tolist()
    if not length or like.type.dtype is None:
        return ()
    tensors = copied(ARRAY_HEAD, (length, *shape), like.type.dtype)
    return tuple(tensors[number, ...] for number in range(length))
