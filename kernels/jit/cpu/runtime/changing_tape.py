"""A tape with *late* symbols, which get their values during the replay. Calculations fill in what depends on them."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .....ir.dims import Atom, Dim, FloorDivision, Symbol, symbols_in
from .....ir.dims.extrema import Broadcast, Maximum, Minimum, Select
from .....ir.dims.polynomial import terms_of, total
from .abi import GIVES_UP, PAUSED, WANTS_MEMORY, FrameWord, RecordWord
from .calculator import INSTRUCTION_WORDS, CalculationWord, Opcode, calculator
from .tape import Address, BoundTape, NativeFrame, Tape

_OPCODES: dict[type, Opcode] = {
    FloorDivision: Opcode.DIVIDE,
    Minimum: Opcode.LEAST,
    Maximum: Opcode.GREATEST,
    Broadcast: Opcode.BROADCAST,
}


class _Hole(NamedTuple):
    """A word of a record."""

    record: int
    word: int


class _Instruction(NamedTuple):
    opcode: Opcode
    target: int | _Hole
    first: int
    second: int


class ChangingTape(Tape):
    def __init__(self, threads: int, late: Iterable[Symbol]) -> None:
        super().__init__(threads)
        self.late = set(late)
        self._cells: list[Dim] = []
        self._cell_of: dict[Dim, int] = {}  # of each late symbol, and of each dim that is known before the replay
        self._calculations: dict[int, list[_Instruction]] = {}  # by record
        self._open: list[_Instruction] | None = None  # the one that runs before the next record, whatever the path
        self._known: dict[Dim, int] = {}  # what that has worked out

    def is_late(self, dim: Dim) -> bool:
        return not self.late.isdisjoint(symbols_in(dim))

    def calculate(self) -> list[_Instruction]:
        """Returns the calculation that is open, and starts one if none is."""
        if self._open is None:
            self._open, self._known = self._calculations.setdefault(self.position, []), {}
            super()._record(calculator().address("calculate"), [], [0] * len(CalculationWord))
        return self._open

    def require(self, smaller: Dim, larger: Dim) -> None:
        """The replay gives up here unless the first is at most the second."""
        self._emit(Opcode.REQUIRE, self._value(smaller), self._value(larger), 0)

    def reserve(self, buffer: Address, size: Dim) -> None:
        self._emit(Opcode.RESERVE, int(self._words_of(buffer)[0]), self._value(size), 0)

    def assign(self, values: Mapping[Symbol, Dim]) -> None:
        """All at once, after the records so far."""
        self._open = None
        copies = [self._emit(Opcode.ADD, self._value(dim), self._value(0)) for dim in values.values()]
        for symbol, copy in zip(values, copies, strict=True):
            self._emit(Opcode.ADD, copy, self._value(0), self._value(symbol.dim))
        self._known = {}

    def load(self, address: Address, dtype: np.dtype) -> Dim:
        """A new late symbol, for the integer that is there after the records so far."""
        self.late.add(symbol := Symbol(f"loaded {len(self.late)}", signed=True))
        self._access(Opcode.LOAD if dtype.itemsize == 8 else Opcode.LOAD_INT32, address, symbol.dim)
        return symbol.dim

    def store(self, address: Address, value: Dim) -> None:
        """Writes eight bytes, the lowest first."""
        self._access(Opcode.STORE, address, value)

    def _access(self, opcode: Opcode, address: Address, dim: Dim) -> None:
        if self.position - 1 not in self._calculations:  # a kernel may have yet to write there, or to read
            self._open = None
        base, offset = self._words_of(address)
        self._emit(opcode, int(base), self._value(offset), self._value(dim))

    def swap(self, first: Address, second: Address) -> None:
        super().swap(first, second)
        self._open = None

    def jump(self, unless: Address | None = None, to: int = 0) -> int:
        jump, self._open = super().jump(unless, to), None
        return jump

    def land(self, jump: int) -> None:
        super().land(jump)
        self._open = None

    def mark(self) -> int:
        self._open = None
        return super().mark()

    def _record(
        self, function: int, buffers: Sequence[Address], parameters: Sequence[Dim] = (), units: Dim = 1, work: Dim = 0
    ) -> None:
        if any(map(self.is_late, [*(buffer.offset for buffer in buffers), *parameters, units, work])):
            self.calculate()
        super()._record(function, buffers, parameters, units, work)
        for number, word in enumerate(record := self._records[-1]):
            if self.is_late(word):
                self._emit(Opcode.ADD, self._value(word), self._value(0), _Hole(self.position - 1, number))
                record[number] = 0

    def _new_cell(self, initial: Dim = 0) -> int:
        self._cells.append(initial)
        return len(self._cells) - 1

    def _emit(self, opcode: Opcode, first: int, second: int, target: int | _Hole | None = None) -> int:
        """Returns the target, which is a new cell unless it is given."""
        target = self._new_cell() if target is None else target
        self.calculate().append(_Instruction(opcode, target, first, second))
        return target if isinstance(target, int) else 0

    def _value(self, dim: Dim) -> int:
        """The cell that holds `dim`."""
        self.calculate()
        if isinstance(dim, int) and not -(1 << 63) <= dim < 1 << 63:
            return self._emit(Opcode.REQUIRE, self._value(1), self._value(0))  # no cell can hold it
        if not self.is_late(dim) or (not isinstance(dim, int) and dim.atom in self.late):
            if dim not in self._cell_of:
                self._cell_of[dim] = self._new_cell(0 if self.is_late(dim) else dim)
            return self._cell_of[dim]
        if dim not in self._known:
            self._known[dim] = self._sum(dim) if isinstance(dim, int) or dim.atom is None else self._function(dim.atom)
        return self._known[dim]

    def _folded(self, opcode: Opcode, operands: Iterable[int]) -> int:
        return functools.reduce(functools.partial(self._emit, opcode), operands)

    def _sum(self, dim: Dim) -> int:
        terms, products = terms_of(dim), []
        for monomial, coefficient in terms.items():
            if late := [atom.dim for atom in monomial if self.is_late(atom.dim)]:
                early = total([(tuple(atom for atom in monomial if not self.is_late(atom.dim)), coefficient)])
                products.append(self._folded(Opcode.MULTIPLY, map(self._value, late if early == 1 else [early, *late])))
        rest = total(term for term in terms.items() if not self.is_late(total([term])))
        return self._folded(Opcode.ADD, products if rest == 0 else [*products, self._value(rest)])

    def _function(self, atom: Atom) -> int:
        operands = list(map(self._value, atom.operands))
        if not isinstance(atom, Select):
            return self._folded(_OPCODES[type(atom)], operands)
        usual = self._emit(Opcode.ADD, operands[1], self._value(0))
        return self._emit(Opcode.MOVE_IF_NEGATIVE, operands[0], operands[2], usual)

    def _appendix(self) -> list[Dim]:
        """The cells, and then the instructions."""
        *starts, self._first_cell = itertools.accumulate(map(len, self._records), initial=self._header_length)
        words = list(self._cells)
        for record, instructions in self._calculations.items():
            first, end = len(words), len(words) + INSTRUCTION_WORDS * len(instructions)
            self._records[record][RecordWord.ARGUMENTS :] = self._first_cell - starts[record], first, end, first
            for opcode, target, *operands in instructions:
                place = starts[target.record] + target.word - self._first_cell if isinstance(target, _Hole) else target
                words += [opcode, place, *operands]
        return words

    def _cut(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Calculations know where each word is, so records stay whole."""
        return words, self._starts

    def run(
        self, bound: BoundTape, frame: NativeFrame, grow: Callable[[int, int], int]
    ) -> Callable[[Symbol], int] | None:
        """Returns the last value of each late symbol, or None if it gave up.

        `grow(address, size)` returns the address of a larger buffer with the same contents.
        """
        words = bound.words.copy()  # since it writes to them, and other threads may be running the same
        pointer, cells = ctypes.c_void_p(words.ctypes.data), words[self._first_cell :]
        status = bound.replay(pointer, frame.pointer)
        while status in (PAUSED, WANTS_MEMORY):
            if status == WANTS_MEMORY:
                record = (frame.words[FrameWord.NEXT_RECORD] - words.ctypes.data) // words.itemsize
                waiting = words[record + RecordWord.ARGUMENTS + CalculationWord.NEXT]
                *_, buffer, size = cells[waiting : waiting + INSTRUCTION_WORDS]
                frame.words[[buffer, FrameWord.STATUS]] = grow(int(frame.words[buffer]), int(cells[size])), 0
            status = self._pool.resume(pointer, frame.pointer)
        if status == GIVES_UP:
            return None
        self.see_through(status, bound, frame)
        return lambda symbol: int(cells[self._cell_of[symbol.dim]])
