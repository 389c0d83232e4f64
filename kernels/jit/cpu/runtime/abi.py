"""The words that Python, the runtime and the kernels exchange. All are 64 bits wide.

A tape lists launches. It starts with the header below and the registers whose arrays it uses, and then has a record for
each launch: the fields below, a base and a byte offset for each of the kernel's buffers, and the kernel's parameters.
A base is a position in the frame: that of a register's data pointer, or that of a zero, for an absolute address.

A record with no function is a jump. Its one buffer is a boolean, and where that is false the replay goes on at the word
which its one parameter names.
"""

from __future__ import annotations

import enum

from .....ir.dims import Symbol

WORKER = Symbol("worker")  # the number of the thread, below THREADS
THREADS = Symbol("number of threads")  # no dim of a program can have this name

CODE_BITS = 24  # a status is a record's tag, shifted by this, plus the number of the failing op, plus 1
PAUSED = -1  # the status of a replay that has done its share of work, and can be resumed
WANTS_MEMORY = -2  # of one that can be resumed once a buffer has grown
GIVES_UP = -3  # of one whose sizes are not as its tape assumes


class HeaderWord(enum.IntEnum):
    POOL = 0
    THREADS = 1
    RECORDS = 2
    END = 3
    CYCLES_TO_PAUSE = 4
    REGISTERS = 5


class RecordWord(enum.IntEnum):
    LENGTH = 0
    FUNCTION = 1
    UNITS = 2
    WORK = 3
    JOINS_NEXT = 4  # whether the next record may run at the same time
    TAG = 5
    FIRST_UNIT = 6
    ARGUMENTS = 7


class FrameWord(enum.IntEnum):
    ZERO = 0
    STATUS = 1
    VALUES = 2  # the Python list of the running call's arrays
    NEXT_RECORD = 3  # of a paused replay
    POINTERS = 4
