"""Writes tapes for the runtime to replay. `abi.py` has their layout."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .....ir.core.operations import Operation
from .....ir.dims import Dim, Expr
from .....ir.errors import KernelError
from ...failures import failure_in
from .abi import CODE_BITS, FrameWord, HeaderWord, RecordWord
from .image import CpuVariant
from .pool import shared_pool

_LEG_CYCLES = 1 << 29  # a tenth of a second or so
_UNITS_FOR_A_THREAD = 4
_MOST_PIECES = 1 << 14


class Address(NamedTuple):
    base: int | np.ndarray  # the register that holds the array, or an array that never changes
    offset: Dim  # in bytes


class NativeFrame:
    """The runtime's view of a list of arrays, which it must not outlive."""

    def __init__(self, values: list[Any]) -> None:
        self._words = np.zeros(FrameWord.POINTERS + len(values), np.int64)
        self._words[FrameWord.VALUES] = id(values)
        self.pointer = ctypes.c_void_p(self._words.ctypes.data)


class BoundTape(NamedTuple):
    """`replay(leg, frame.pointer)` runs a leg, and returns a status that is zero if all went well.

    Python handles no signal while a leg runs, so a long tape has many legs.
    """

    replay: Callable[[ctypes.c_void_p, ctypes.c_void_p], int]
    legs: list[ctypes.c_void_p]
    words: list[np.ndarray]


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
        if joins:
            self._records[-1][RecordWord.JOINS_NEXT] = 1
        for launch in variant.launches:
            assert variant.code is not None
            places = [word for role, number in launch.buffers for word in self._words_of(addresses[role, number])]
            fields = [variant.code.address(launch.function), launch.units, launch.work, 0, len(self._ops), 0]
            arguments = [*places, *variant.parameters]
            self._records.append([RecordWord.ARGUMENTS + len(arguments), *fields, *arguments])
        self._ops.append(op)
        self._in_use.append(variant)

    def _words_of(self, address: Address) -> tuple[Dim, Dim]:
        if isinstance(address.base, np.ndarray):
            self._in_use.append(address.base)
            return FrameWord.ZERO, address.base.ctypes.data + address.offset
        self._registers[address.base] = None
        return FrameWord.POINTERS + address.base, address.offset

    def finish(self) -> None:
        start = HeaderWord.REGISTERS + len(self._registers)
        body = [word for record in self._records for word in record]
        words = [self._pool.address, self._threads, start, start + len(body), *self._registers, *body]
        self._starts = np.cumsum([start, *map(len, self._records)])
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
        is_short = words[self._starts[:-1] + RecordWord.WORK].sum(dtype=float) <= _LEG_CYCLES
        legs = [words] if is_short else list(_legs(*np.split(words, self._starts[:-1])))
        return BoundTape(self._pool.replay, [ctypes.c_void_p(leg.ctypes.data) for leg in legs], legs)

    def failure(self, status: int) -> KernelError:
        tag, code = divmod(status, 1 << CODE_BITS)
        return failure_in(self._ops[tag], code - 1)


def _legs(header: np.ndarray, *records: np.ndarray) -> Iterator[np.ndarray]:
    """Tapes that each do about `_LEG_CYCLES` of the work."""
    leg, work = [], 0
    pieces = [piece for record in records for piece in _pieces(record, int(header[HeaderWord.THREADS]))]
    for number, piece in enumerate(pieces, 1):
        leg.append(piece)
        if (work := work + int(piece[RecordWord.WORK])) >= _LEG_CYCLES or number == len(pieces):
            piece[RecordWord.JOINS_NEXT] = 0
            words = np.concatenate([header, *leg])
            words[HeaderWord.END] = len(words)
            yield words
            leg, work = [], 0


def _pieces(record: np.ndarray, threads: int) -> Iterator[np.ndarray]:
    """A long launch is cut into ranges of its units, each with enough of them to keep the threads busy."""
    units, work = int(record[RecordWord.UNITS]), int(record[RecordWord.WORK])
    count = max(min(work // _LEG_CYCLES, units // (_UNITS_FOR_A_THREAD * threads), _MOST_PIECES), 1)
    for first, stop in itertools.pairwise(units * number // count for number in range(count + 1)):
        piece = record.copy()
        piece[[RecordWord.FIRST_UNIT, RecordWord.UNITS, RecordWord.WORK]] = first, stop - first, work // count
        yield piece
