"""How a function that the tape launches reads its record. `abi.py` has the layout."""

from __future__ import annotations

from ..llvm_builder import I64, POINTER, Function, Module, Register
from .abi import CODE_BITS, FrameWord, RecordWord


def define_launched(module: Module, name: str) -> Function:
    """`name(record, frame, first unit, end unit, worker)`."""
    return module.define(name, [POINTER, POINTER, I64, I64, I64])


def argument_of(record: Register, number: int) -> Register:
    """Each buffer takes two numbers, and the parameters follow."""
    return record.offset(RecordWord.ARGUMENTS + number).load()


def buffer_of(record: Register, frame: Register, number: int) -> Register:
    address = frame.offset(argument_of(record, 2 * number)).load() + argument_of(record, 2 * number + 1)
    return record.function.emit(f"inttoptr {address} to ptr", POINTER)


def report_failure(record: Register, frame: Register, code: int, later_tags: int = 0) -> None:
    """A function that stands for several instructions has a tag for each, of which its record holds the first."""
    tag = record.offset(RecordWord.TAG).load() + later_tags
    frame.offset(FrameWord.STATUS).store((tag << CODE_BITS) + (code + 1))
