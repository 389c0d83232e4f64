"""Writes tapes for the runtime to replay. `abi.py` has their layout."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .....ir.core.operations import Operation
from .....ir.dims import Dim, Expr, ceil_divide, substitute, symbols_in
from ...failures import failure_in
from .abi import CODE_BITS, PAUSED, THREADS, FrameWord, HeaderWord, RecordWord
from .image import CpuVariant
from .moves import COPY_UNIT, sizes_of_row_write
from .native_code import NativeCode
from .pool import shared_pool

_CYCLES_TO_PAUSE = 1 << 28  # a tenth of a second or so
_FALSE = np.zeros((), bool)
_UNITS_FOR_A_THREAD = 4
_MOST_PIECES = 1 << 14


class Address(NamedTuple):
    base: int | np.ndarray  # the register that holds the array, or an array that never changes
    offset: Dim  # in bytes


class TapeFunction(NamedTuple):
    """Machine code that stands for several instructions, and runs on one thread."""

    code: NativeCode
    name: str
    buffers: Sequence[Address]
    parameters: Sequence[Dim]
    work: Dim
    ops: Sequence[Operation]  # by their tags


class NativeFrame:
    """The runtime's view of a list of arrays, which it must not outlive."""

    def __init__(self, values: list[Any]) -> None:
        self.words = np.zeros(FrameWord.POINTERS + len(values), np.int64)
        self.words[FrameWord.VALUES] = id(values)
        self.pointer = ctypes.c_void_p(self.words.ctypes.data)


class BoundTape(NamedTuple):
    """`replay(pointer, frame.pointer)` runs it, and returns a status that is zero if all went well."""

    replay: Callable[[ctypes.c_void_p, ctypes.c_void_p], int]
    pointer: ctypes.c_void_p
    words: np.ndarray


class Tape:
    """Built once, with dims among its words. Binding evaluates each distinct dim, and does no more."""

    def __init__(self, threads: int) -> None:
        self._pool, self._threads = shared_pool(), threads
        self._pool.reserve(threads)
        self._records: list[list[Dim]] = []
        self._registers: dict[int, None] = {}
        self._ops: list[Operation] = []
        self._in_use: list[object] = []  # what the words point into

    def append(
        self, variant: CpuVariant, addresses: Mapping[tuple[str, int], Address], op: Operation, *, joins: bool
    ) -> None:
        """`addresses` are by each buffer's role and number. A kernel that `joins` may run beside the one before it."""
        for number, launch in enumerate(variant.launches):
            assert variant.code is not None
            if launch.joins if number else joins:
                self._records[-1][RecordWord.JOINS_NEXT] = 1
            buffers = [addresses[role, number] for role, number in launch.buffers]
            arguments = [
                substitute(x, {THREADS: self._threads}) if THREADS in symbols_in(x) else x for x in launch.arguments
            ]
            self._record(variant.code.address(launch.function), buffers, arguments, launch.units, launch.work)
        self._ops.append(op)
        self._in_use.append(variant)

    def launch(self, function: TapeFunction) -> None:
        self._record(function.code.address(function.name), function.buffers, function.parameters, 1, function.work)
        self._ops += function.ops
        self._in_use.append(function)

    def swap(self, first: Address, second: Address) -> None:
        """Both are the starts of registers' arrays, which are of one size."""
        self._record(self._pool.moves["swap"], [first, second])

    def copy(self, target: Address, source: Address, size: Dim) -> None:
        self._record(self._pool.moves["copy"], [target, source], [size], ceil_divide(size, COPY_UNIT), size // 8)

    def put_rows(self, op: Operation, target: Address, indices: Address, updates: Address) -> None:
        """Does a `scatter` that overwrites, in `target`, which holds its input."""
        count, _, row_bytes = sizes = sizes_of_row_write(op)
        self._record(self._pool.moves["put_rows"], [target, indices, updates], sizes, 1, count * row_bytes // 8)
        self._ops.append(op)

    @property
    def position(self) -> int:
        """The number of the next record."""
        return len(self._records)

    def mark(self) -> int:
        """A place for a later jump to come back to."""
        return self.position

    def jump(self, unless: Address | None = None, to: int = 0) -> int:
        """Returns the number of its own record, so that `land` can aim a jump that goes forward."""
        self._record(0, [unless or Address(_FALSE, 0)], [to])
        return self.position - 1

    def land(self, jump: int) -> None:
        self._records[jump][-1] = self.position

    def _record(
        self, function: int, buffers: Sequence[Address], parameters: Sequence[Dim] = (), units: Dim = 1, work: Dim = 0
    ) -> None:
        arguments = [*(word for buffer in buffers for word in self._words_of(buffer)), *parameters]
        self._records.append(
            [RecordWord.ARGUMENTS + len(arguments), function, units, work, 0, len(self._ops), 0, *arguments]
        )

    def _words_of(self, address: Address) -> tuple[Dim, Dim]:
        if isinstance(address.base, np.ndarray):
            self._in_use.append(address.base)
            return FrameWord.ZERO, address.base.ctypes.data + address.offset
        self._registers[address.base] = None
        return FrameWord.POINTERS + address.base, address.offset

    def uses(self, register: int) -> bool:
        return register in self._registers

    @property
    def _header_length(self) -> int:
        return HeaderWord.REGISTERS + len(self._registers)

    def _appendix(self) -> list[Dim]:
        """Words that follow the last record."""
        return []

    def finish(self) -> None:
        start, appendix = self._header_length, self._appendix()
        body = [word for record in self._records for word in record]
        words = [self._pool.address, self._threads, start, start + len(body), _CYCLES_TO_PAUSE, *self._registers, *body]
        words += appendix
        self._starts = np.cumsum([start, *map(len, self._records)])
        self._jumps = [number for number, record in enumerate(self._records) if record[RecordWord.FUNCTION] == 0]
        holes = {position: word for position, word in enumerate(words) if isinstance(word, Expr)}
        numbers = {dim: number for number, dim in enumerate(dict.fromkeys(holes.values()))}
        self._dims = list(numbers)
        self._holes, self._fillers = (
            np.array(list(holes), np.intp),
            np.array([numbers[d] for d in holes.values()], np.intp),
        )
        self._words = np.array([0 if position in holes else word for position, word in enumerate(words)], np.int64)

    def bind(self, evaluate: Callable[[Dim], int]) -> BoundTape:
        words = self._words.copy()
        words[self._holes] = np.array([evaluate(dim) for dim in self._dims], np.int64)[self._fillers]
        words, starts = self._cut(words)
        for jump in self._jumps:  # each names a record by its number until here, where the words have their last places
            words[starts[jump + 1] - 1] = starts[words[starts[jump + 1] - 1]]
        return BoundTape(self._pool.replay, ctypes.c_void_p(words.ctypes.data), words)

    def _cut(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The words with no record that is too long to wait for, and where each of the old records starts."""
        if words[self._starts[:-1] + RecordWord.WORK].max(initial=0) > 2 * _CYCLES_TO_PAUSE:
            return _with_short_records(*np.split(words, self._starts[:-1]))
        return words, self._starts

    def see_through(self, status: int, bound: BoundTape, frame: NativeFrame) -> None:
        """Take up a replay that has returned this status. It pauses now and then, so that Python can handle signals."""
        while status == PAUSED:
            status = self._pool.resume(bound.pointer, frame.pointer)
        if status:
            tag, code = divmod(status, 1 << CODE_BITS)
            raise failure_in(self._ops[tag], code - 1)


def _with_short_records(header: np.ndarray, *records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A replay can pause only between records. Returns the words, and where each of the old records now starts."""
    cut = [np.concatenate(list(_pieces(record, int(header[HeaderWord.THREADS])))) for record in records]
    words = np.concatenate([header, *cut])
    words[HeaderWord.END] = len(words)
    return words, np.cumsum([len(header), *map(len, cut)])


def _pieces(record: np.ndarray, threads: int) -> Iterator[np.ndarray]:
    """A long launch is cut into ranges of its units, each with enough of them to keep the threads busy."""
    units, work = int(record[RecordWord.UNITS]), int(record[RecordWord.WORK])
    count = max(min(work // _CYCLES_TO_PAUSE, units // (_UNITS_FOR_A_THREAD * threads), _MOST_PIECES), 1)
    for first, stop in itertools.pairwise(units * number // count for number in range(count + 1)):
        piece = record.copy()
        piece[[RecordWord.FIRST_UNIT, RecordWord.UNITS, RecordWord.WORK]] = first, stop - first, work // count
        piece[RecordWord.JOINS_NEXT] *= stop == units
        yield piece
