"""Works out sizes on a tape, for a loop in which they change.

A calculation is a record that runs a few instructions on the tape's own words: the *cells* that follow the last record,
and the parameters of the records ahead. An instruction is an opcode, a target and two operands. Those three are
positions from the first cell, except where an opcode's comment names a buffer, which is a position in the frame.
"""

from __future__ import annotations

import enum
import functools

import numpy as np

from ..llvm_builder import BOOL, I32, I64, POINTER, U8, Cell, Module, Register, select
from .abi import GIVES_UP, WANTS_MEMORY, FrameWord, RecordWord
from .native_code import NativeCode, load_module
from .records import argument_of, define_launched

INSTRUCTION_WORDS = 4


class Opcode(enum.IntEnum):
    ADD = 0
    MULTIPLY = 1
    DIVIDE = 2  # rounds down
    LEAST = 3
    GREATEST = 4
    BROADCAST = 5
    MOVE_IF_NEGATIVE = 6  # the second operand, if the first is; else the target stays
    REQUIRE = 7  # that the first operand is at most the second
    RESERVE = 8  # the first operand is a buffer, which must hold as many bytes as the second says
    LOAD = 9  # the first operand is a buffer, and the second an offset in it
    LOAD_INT32 = 10
    STORE = 11  # the same, and the target is what is stored


class CalculationWord(enum.IntEnum):
    """The arguments of its record. The last three are positions from the first cell."""

    CELLS = 0  # from the record
    FIRST = 1
    END = 2
    NEXT = 3  # which is not the first when it goes on after a wait for memory


class PrefixWord(enum.IntEnum):
    """What stands before a buffer that may grow, and so travels with it when addresses are swapped."""

    CAPACITY = -1
    MOST_NEEDED = -2


@functools.cache
def calculator() -> NativeCode:
    _Calculator(module := Module()).write()
    return load_module(module)


class _Calculator:
    def __init__(self, module: Module) -> None:
        self._function = define_launched(module, "calculate")
        self._record, self._frame, *_ = self._function.parameters
        self._cells = self._record.offset(argument_of(self._record, CalculationWord.CELLS))
        self._next = self._record.offset(RecordWord.ARGUMENTS + CalculationWord.NEXT)

    def write(self) -> None:
        function, position = self._function, Cell(self._next.load())
        with function.forever():
            with function.when(position.get() >= argument_of(self._record, CalculationWord.END)):
                self._next.store(argument_of(self._record, CalculationWord.FIRST))
                function.leave()
            self._next.store(position.get())
            opcode, *places = (self._cells.offset(position.get() + word).load() for word in range(INSTRUCTION_WORDS))
            position.set(position.get() + INSTRUCTION_WORDS)
            for each in Opcode:
                with function.when(opcode.equal(each)):
                    (self._arithmetic if each < Opcode.RESERVE else self._access)(each, *places)

    def _stop(self, status: int, condition: Register) -> None:
        with self._function.when(condition):
            self._frame.offset(FrameWord.NEXT_RECORD).store(self._record)
            self._frame.offset(FrameWord.STATUS).store(self._function.constant(status, I64))
            self._function.leave()

    def _arithmetic(self, opcode: Opcode, *places: Register) -> None:
        target = self._cells.offset(places[0])
        first, second = (self._cells.offset(place).load() for place in places[1:])
        match opcode:
            case Opcode.ADD | Opcode.MULTIPLY:
                target.store(self._exactly("sadd" if opcode == Opcode.ADD else "smul", first, second))
            case Opcode.DIVIDE:
                self._stop(GIVES_UP, second < 1)
                target.store(((first ^ (sign := first >> 63)) / second) ^ sign)
            case Opcode.LEAST | Opcode.GREATEST:
                target.store(select(first < second if opcode == Opcode.LEAST else first > second, first, second))
            case Opcode.BROADCAST:
                self._stop(GIVES_UP, first.not_equal(1) & second.not_equal(1) & first.not_equal(second))
                target.store(select(first.equal(1), second, first))
            case Opcode.MOVE_IF_NEGATIVE:
                target.store(select(first < 0, second, target.load()))
            case _:
                self._stop(GIVES_UP, first > second)

    def _exactly(self, name: str, first: Register, second: Register) -> Register:
        callee, function = f"llvm.{name}.with.overflow.i64", self._function
        function.module.declarations[callee] = f"declare {{i64, i1}} @{callee}(i64, i64)"
        pair = function.emit(f"call {{i64, i1}} @{callee}({first}, {second})", I64).text
        self._stop(GIVES_UP, function.emit(f"extractvalue {{i64, i1}} {pair}, 1", BOOL))
        return function.emit(f"extractvalue {{i64, i1}} {pair}, 0", I64)

    def _access(self, opcode: Opcode, target: Register, buffer: Register, place: Register) -> None:
        start, number = self._frame.offset(buffer).load(POINTER), self._cells.offset(place).load()
        if opcode == Opcode.RESERVE:
            self._stop(WANTS_MEMORY, number > start.offset(PrefixWord.CAPACITY).load())
            most = start.offset(PrefixWord.MOST_NEEDED)
            most.store(select(number > most.load(), number, most.load()))
        elif opcode == Opcode.STORE:
            self._function.statement(f"store {self._cells.offset(target).load()}, {start.offset(number, U8)}, align 1")
        else:
            dtype: np.dtype = I64 if opcode == Opcode.LOAD else I32
            self._cells.offset(target).store(start.offset(number, U8).load(dtype).convert(I64))
