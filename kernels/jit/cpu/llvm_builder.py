"""Writes LLVM IR through Python's operators.

A `Register` is a scalar or a vector whose element type is a NumPy dtype, so that signedness travels with the value.
Python numbers take the type of the register they meet, and scalars are splatted to meet vectors. No instruction carries
a fast-math flag: LLVM may not reorder or contract anything, and a fused multiply-add happens only through `fma`.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....ir.core.types import kind_of

BOOL, U8, I32, I64, U64, F32, F64 = map(np.dtype, ["?", "u1", "i4", "i8", "u8", "f4", "f8"])
POINTER = np.dtype(object)

_FLOAT_NAMES = {2: "half", 4: "float", 8: "double"}
_ARITHMETIC = {  # instruction for floats, for signed and for unsigned integers
    "+": ("fadd", "add", "add"),
    "-": ("fsub", "sub", "sub"),
    "*": ("fmul", "mul", "mul"),
    "/": ("fdiv", "sdiv", "udiv"),
    "%": ("frem", "srem", "urem"),
    "&": ("", "and", "and"),
    "|": ("", "or", "or"),
    "^": ("", "xor", "xor"),
    "<<": ("", "shl", "shl"),
    ">>": ("", "ashr", "lshr"),
}
_COMPARISONS = {
    "==": ("fcmp oeq", "icmp eq", "icmp eq"),
    "!=": ("fcmp une", "icmp ne", "icmp ne"),
    "<": ("fcmp olt", "icmp slt", "icmp ult"),
    "<=": ("fcmp ole", "icmp sle", "icmp ule"),
    ">": ("fcmp ogt", "icmp sgt", "icmp ugt"),
    ">=": ("fcmp oge", "icmp sge", "icmp uge"),
}
_INSTRUCTIONS, _COLUMNS = _ARITHMETIC | _COMPARISONS, {"f": 0, "i": 1}


@functools.cache
def type_name(dtype: np.dtype, lanes: int = 1) -> str:
    if kind_of(dtype) == "f":
        element = _FLOAT_NAMES[dtype.itemsize]
    else:
        element = {"b": "i1", "O": "ptr"}.get(kind_of(dtype)) or f"i{dtype.itemsize * 8}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _literal(value: float, dtype: np.dtype) -> str:
    if kind_of(dtype) == "f":
        with np.errstate(over="ignore"):
            return "0x" + struct.pack(">d", dtype.type(value)).hex().upper()
    return str(bool(value)).lower() if dtype == BOOL else str(int(value))


@dataclass(eq=False, slots=True)
class Register:
    """An SSA value. Integer `/` and `%` truncate, as the machine's do."""

    function: Function
    text: str
    dtype: np.dtype
    lanes: int = 1
    number: float | None = None  # of every lane, if it is a constant
    depth: int = 0  # how many counted loops were open when it was made

    def __str__(self) -> str:
        return f"{type_name(self.dtype, self.lanes)} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("a register has no value yet: use `select` or `Function.when`")

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    @property
    def is_on_stack(self) -> bool:
        return self.text.startswith("%cell")

    @property
    def mangled_type(self) -> str:
        """The type as it is spelled in the name of an intrinsic."""
        element = f"f{self.dtype.itemsize * 8}" if kind_of(self.dtype) == "f" else type_name(self.dtype)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def like(self, value: float) -> Register:
        return self.function.constant(value, self.dtype, self.lanes)

    def splat(self, lanes: int) -> Register:
        if self.lanes == lanes:
            return self
        if self.number is not None:
            return self.function.constant(self.number, self.dtype, lanes)
        vector = type_name(self.dtype, lanes)
        return self.function.emit(f"insertelement {vector} poison, {self}, i32 0", self.dtype, lanes).shuffle(
            [0] * lanes
        )

    def shuffle(self, picks: Sequence[int], other: Register | None = None) -> Register:
        """The lanes numbered in `picks`; those of `other` are numbered after this register's own. -1 picks poison."""
        if len(picks) == 1 and other is None:
            return self.lane(picks[0])
        order = f"<{len(picks)} x i32> <{', '.join('i32 poison' if pick < 0 else f'i32 {pick}' for pick in picks)}>"
        return self.function.emit(
            f"shufflevector {self}, {other if other is not None else self}, {order}", self.dtype, len(picks)
        )

    def filled_out(self, lanes: int, filler: Register) -> Register:
        """So many lanes: its own, and then the first of `filler` in all the others."""
        return self if lanes == self.lanes else self.shuffle([min(lane, self.lanes) for lane in range(lanes)], filler)

    def pieces(self, lanes: int) -> list[Register]:
        """This register, cut into ones of so many lanes. Those beyond its end are poison."""
        if self.lanes in (1, lanes):
            return [self.splat(lanes)]
        cuts = (range(start, start + lanes) for start in range(0, self.lanes, lanes))
        return [self.shuffle([lane if lane < self.lanes else -1 for lane in cut]) for cut in cuts]

    def lane(self, number: Operand) -> Register:
        if self.lanes == 1:
            return self
        position = number if isinstance(number, Register) else f"i32 {number}"
        return self.function.emit(f"extractelement {self}, {position}", self.dtype)

    def with_lane(self, number: Operand, value: Register) -> Register:
        if self.lanes == 1:
            return value
        position = number if isinstance(number, Register) else f"i32 {number}"
        return self.function.emit(f"insertelement {self}, {value}, {position}", self.dtype, self.lanes)

    def any(self) -> Register:
        """Whether some lane of a boolean register is set."""
        if self.lanes == 1:
            return self
        return self.function.call(f"llvm.vector.reduce.or.{self.mangled_type}", [self], BOOL)

    def opaque(self) -> Register:
        """The same scalar, which LLVM can no longer see through, and so cannot compute again inside a loop."""
        return self.function.emit(f'call {self.type} asm "", "=r,0"({self}) nounwind memory(none)', self.dtype)

    def fenced(self) -> Register:
        """The same 32-bit lanes. LLVM does not merge or regroup the arithmetic before this with that after it."""
        floats = self if self.dtype == F32 else self.reinterpret(F32)
        fenced = self.function.call(f"llvm.arithmetic.fence.{floats.mangled_type}", [floats], F32, self.lanes)
        return fenced if self.dtype == F32 else fenced.reinterpret(self.dtype)

    def reinterpret(self, dtype: np.dtype) -> Register:
        """The same bits, as so many lanes of another type as they fill."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        if type_name(dtype, lanes) == self.type:
            return Register(self.function, self.text, dtype, lanes, None, self.depth)
        return self.function.emit(f"bitcast {self} to {type_name(dtype, lanes)}", dtype, lanes)

    def convert(self, dtype: np.dtype) -> Register:
        """The same number in another type. From float to integer it is poison unless the number fits."""
        source = self.dtype
        if source == dtype:
            return self
        if source.shape:
            return self.reinterpret(source.base).convert(dtype.base).reinterpret(dtype)
        if dtype == BOOL:
            return self.not_equal(0)
        if source.kind == "f" and kind_of(dtype) == "f":
            return self._cast("fpext" if dtype.itemsize > source.itemsize else "fptrunc", dtype)
        if source.kind == "f":
            return self._cast("fptosi" if kind_of(dtype) == "i" else "fptoui", dtype)
        if kind_of(dtype) == "f":
            return self._cast("sitofp" if source.kind == "i" else "uitofp", dtype)
        if source == BOOL or dtype.itemsize > source.itemsize:
            return self._cast("sext" if source.kind == "i" else "zext", dtype)
        return self._cast("trunc" if dtype.itemsize < source.itemsize else "bitcast", dtype)

    def _cast(self, instruction: str, dtype: np.dtype) -> Register:
        return self.function.emit(f"{instruction} {self} to {type_name(dtype, self.lanes)}", dtype, self.lanes)

    def offset(self, count: Operand, dtype: np.dtype = I64) -> Register:
        """This pointer, advanced by `count` elements of `dtype`. A vector of counts gives a vector of pointers."""
        if (count.number if isinstance(count, Register) and count.lanes == 1 else count) == 0:
            return self
        steps = count if isinstance(count, Register) else self.function.constant(count, I64)
        return self.function.emit(f"getelementptr {type_name(dtype)}, {self}, {steps}", POINTER, steps.lanes)

    def load(self, dtype: np.dtype = I64, lanes: int = 1) -> Register:
        return self.function.emit(f"load {type_name(dtype, lanes)}, {self}, align {dtype.base.itemsize}", dtype, lanes)

    def store(self, value: Register) -> None:
        self.function.statement(f"store {value}, {self}, align {value.dtype.itemsize}")

    def equal(self, other: Operand) -> Register:
        return _binary("==", self, other)

    def not_equal(self, other: Operand) -> Register:
        return _binary("!=", self, other)

    def __neg__(self) -> Register:
        return self.function.emit(f"fneg {self}", self.dtype, self.lanes) if kind_of(self.dtype) == "f" else 0 - self

    def __abs__(self) -> Register:
        return intrinsic("fabs", self) if kind_of(self.dtype) == "f" else select(self < 0, -self, self)

    def __invert__(self) -> Register:
        return self ^ -1

    def __add__(self, other: Operand) -> Register:
        return _binary("+", self, other)

    def __radd__(self, other: float) -> Register:
        return _binary("+", other, self)

    def __sub__(self, other: Operand) -> Register:
        return _binary("-", self, other)

    def __rsub__(self, other: float) -> Register:
        return _binary("-", other, self)

    def __mul__(self, other: Operand) -> Register:
        return _binary("*", self, other)

    def __rmul__(self, other: float) -> Register:
        return _binary("*", other, self)

    def __truediv__(self, other: Operand) -> Register:
        return _binary("/", self, other)

    def __rtruediv__(self, other: float) -> Register:
        return _binary("/", other, self)

    def __mod__(self, other: Operand) -> Register:
        return _binary("%", self, other)

    def __and__(self, other: Operand) -> Register:
        return _binary("&", self, other)

    def __or__(self, other: Operand) -> Register:
        return _binary("|", self, other)

    def __xor__(self, other: Operand) -> Register:
        return _binary("^", self, other)

    def __lshift__(self, other: Operand) -> Register:
        return _binary("<<", self, other)

    def __rshift__(self, other: Operand) -> Register:
        return _binary(">>", self, other)

    def __lt__(self, other: Operand) -> Register:
        return _binary("<", self, other)

    def __le__(self, other: Operand) -> Register:
        return _binary("<=", self, other)

    def __gt__(self, other: Operand) -> Register:
        return _binary(">", self, other)

    def __ge__(self, other: Operand) -> Register:
        return _binary(">=", self, other)


Operand = Register | float


def align(*operands: Operand, lanes: int = 1) -> list[Register]:
    """The operands as registers of one width, at least `lanes`."""
    registers = [operand for operand in operands if isinstance(operand, Register)]
    model, lanes = registers[0], max(lanes, *[register.lanes for register in registers])
    return [
        operand.splat(lanes) if isinstance(operand, Register) else model.function.constant(operand, model.dtype, lanes)
        for operand in operands
    ]


def joined(pieces: Sequence[Register], lanes: int) -> Register:
    """The first `lanes` lanes of these registers in a row, which are all of one width."""
    while len(pieces) > 1:
        pairs = itertools.zip_longest(pieces[::2], pieces[1::2])
        pieces = [first.shuffle(range(2 * first.lanes), second) for first, second in pairs]
    return pieces[0] if pieces[0].lanes == lanes else pieces[0].shuffle(range(lanes))


def _binary(symbol: str, first: Operand, second: Operand) -> Register:
    left, right = align(first, second)
    instruction = _INSTRUCTIONS[symbol][_COLUMNS.get(kind_of(left.dtype), 2)]
    dtype = BOOL if symbol in _COMPARISONS else left.dtype
    return left.function.emit(f"{instruction} {left}, {right.text}", dtype, left.lanes)


def select(condition: Register, if_true: Operand, if_false: Operand) -> Register:
    first, second = align(if_true, if_false, lanes=condition.lanes)
    condition = condition.splat(first.lanes)  # on a scalar condition LLVM would branch
    return first.function.emit(f"select {condition}, {first}, {second}", first.dtype, first.lanes)


def intrinsic(name: str, *operands: Operand) -> Register:
    """Call `llvm.NAME`, whose operands and result share one type."""
    registers = align(*operands)
    model = registers[0]
    return model.function.call(f"llvm.{name}.{model.mangled_type}", registers, model.dtype, model.lanes)


def fma(x: Operand, y: Operand, addend: Operand) -> Register:
    """`x * y + addend`, rounded once where the target has the instruction and twice where it has not."""
    return intrinsic("fmuladd", x, y, addend)


class Cell:
    """A mutable local, for values that cross a branch or a loop. LLVM turns it back into registers.

    Between blocks LLVM takes a vector apart into scalars unless its length is a power of two, so a cell holds pieces
    that are.
    """

    def __init__(self, initial: Register) -> None:
        self._dtype, self.lanes = initial.dtype, initial.lanes
        lowest_bit = self.lanes & -self.lanes
        self._piece = lowest_bit if lowest_bit >= 8 or lowest_bit == self.lanes else 8
        type = type_name(self._dtype, self._piece)
        self._addresses = [initial.function.allocate(type) for _ in range(0, self.lanes, self._piece)]
        self.set(initial)

    def get(self) -> Register:
        return joined([address.load(self._dtype, self._piece) for address in self._addresses], self.lanes)

    def set(self, value: Register) -> None:
        for address, piece in zip(self._addresses, value.splat(self.lanes).pieces(self._piece), strict=True):
            address.store(piece)


class OpenLoop(NamedTuple):
    """A counted loop whose body is being written."""

    position: int  # among the function's lines
    lines_before: list[str]
    invariants: dict[object, Register]  # what those lines compute


class Function:
    def __init__(self, module: Module, name: str, parameters: Sequence[np.dtype], result: np.dtype | None) -> None:
        self.module, self.name, self.result = module, name, result
        self.parameters = [Register(self, f"%p{number}", dtype) for number, dtype in enumerate(parameters)]
        self._allocations: list[str] = []
        self._lines: list[str] = []
        self._names_used = 0
        self.loops: list[OpenLoop] = []  # outermost first

    def __str__(self) -> str:
        result = "void" if self.result is None else type_name(self.result)
        header = f"define {result} @{self.name}({', '.join(map(str, self.parameters))}) #0 {{"
        ending = "ret void" if self.result is None else "unreachable"
        return "\n".join([header, *self._allocations, *self._lines, f"  {ending}", "}"])

    def _fresh(self, prefix: str) -> str:
        self._names_used += 1
        return f"{prefix}{self._names_used}"

    def statement(self, text: str) -> None:
        self._lines.append(f"  {text}")

    def emit(self, text: str, dtype: np.dtype, lanes: int = 1) -> Register:
        name = self._fresh("%v")
        self._lines.append(f"  {name} = {text}")
        return Register(self, name, dtype, lanes, None, len(self.loops))

    def allocate(self, type_text: str) -> Register:
        name = self._fresh("%cell")
        self._allocations.append(f"  {name} = alloca {type_text}")
        return Register(self, name, POINTER)

    def constant(self, value: float, dtype: np.dtype, lanes: int = 1) -> Register:
        literal = _literal(value, dtype)
        return Register(self, literal if lanes == 1 else f"splat ({type_name(dtype)} {literal})", dtype, lanes, value)

    def vector(self, values: Sequence[float], dtype: np.dtype) -> Register:
        if len(values) == 1:
            return self.constant(values[0], dtype)
        elements = ", ".join(f"{type_name(dtype)} {_literal(value, dtype)}" for value in values)
        return Register(self, f"<{elements}>", dtype, len(values))

    def table(self, name: str, values: Sequence[float], dtype: np.dtype) -> Register:
        """A pointer to a constant array that the whole module shares."""
        element = type_name(dtype)
        elements = ", ".join(f"{element} {_literal(value, dtype)}" for value in values)
        self.module.declarations[name] = f"@{name} = private constant [{len(values)} x {element}] [{elements}]"
        return Register(self, f"@{name}", POINTER)

    def call(self, callee: str | Register, arguments: Sequence[Register], dtype: np.dtype, lanes: int = 1) -> Register:
        return self.emit(self._call_text(callee, arguments, type_name(dtype, lanes)), dtype, lanes)

    def call_void(self, callee: str | Register, arguments: Sequence[Register]) -> None:
        self.statement(self._call_text(callee, arguments, "void"))

    def _call_text(self, callee: str | Register, arguments: Sequence[Register], result: str) -> str:
        if isinstance(callee, str) and callee not in self.module.functions:
            types = ", ".join(argument.type for argument in arguments)
            self.module.declarations[callee] = f"declare {result} @{callee}({types})"
        target = f"@{callee}" if isinstance(callee, str) else callee.text
        return f"call {result} {target}({', '.join(map(str, arguments))})"

    def leave(self, value: Register | None = None) -> None:
        """Return from the function."""
        self.statement("ret void" if value is None else f"ret {value}")
        self._start(self._fresh("dead"))

    def new_label(self) -> str:
        return self._fresh("label")

    def go_to(self, label: str) -> None:
        self.statement(f"br label %{label}")
        self._start(self._fresh("dead"))

    def _start(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def fall_into(self, label: str) -> None:
        self.statement(f"br label %{label}")
        self._start(label)

    @contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        taken, after = self._fresh("then"), self._fresh("endif")
        self.statement(f"br {condition}, label %{taken}, label %{after}")
        self._start(taken)
        yield
        self.fall_into(after)

    @contextmanager
    def forever(self) -> Iterator[None]:
        """A loop that only `leave` ends."""
        top = self._fresh("forever")
        self.fall_into(top)
        yield
        self.statement(f"br label %{top}")
        self._start(self._fresh("dead"))

    @contextmanager
    def repeat_while(self, condition: Callable[[], Register]) -> Iterator[None]:
        """A loop that runs at least once. `condition` is emitted at the end of its body."""
        top, after = self._fresh("repeat"), self._fresh("endrepeat")
        self.fall_into(top)
        yield
        self.statement(f"br {condition()}, label %{top}, label %{after}")
        self._start(after)

    @contextmanager
    def loop(self, start: Operand, stop: Operand) -> Iterator[Register]:
        """`for counter in range(start, stop)`, over 64-bit integers."""
        first, last = (end if isinstance(end, Register) else self.constant(end, I64) for end in (start, stop))
        before, top, latch, after = map(self._fresh, ["before", "loop", "latch", "endloop"])
        following = self._fresh("%next")
        self.fall_into(before)
        self.loops.append(loop := OpenLoop(len(self._lines), [], {}))
        is_entered = first.number is not None and last.number is not None and first.number < last.number
        self.statement(f"br label %{top}" if is_entered else f"br {first < last}, label %{top}, label %{after}")
        self._start(top)
        counter = self.emit(f"phi i64 [{first.text}, %{before}], [{following}, %{latch}]", I64)
        yield counter
        self._lines[loop.position : loop.position] = self.loops.pop().lines_before
        self.fall_into(latch)
        self.statement(f"{following} = add nsw {counter}, 1")
        self.statement(f"br {Register(self, following, I64) < last}, label %{top}, label %{after}")
        self._start(after)

    @contextmanager
    def before(self, loop: OpenLoop) -> Iterator[None]:
        """For code that has no branch, and is to run just before a loop that has been begun already."""
        lines, self._lines = self._lines, loop.lines_before
        yield
        self._lines = lines


class Module:
    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self.declarations: dict[str, str] = {}
        self.callees: dict[str, Module] = {}  # the functions of ours that it declares, each in a module of its own

    def define(self, name: str, parameters: Sequence[np.dtype], result: np.dtype | None = None) -> Function:
        self.functions[name] = Function(self, name, parameters, result)
        return self.functions[name]

    def name_after_code(self, prefix: str) -> str:
        """Renames its only function. Functions from several compiles are linked together, and must not clash."""
        (function,) = self.functions.values()
        function.name = f"{prefix}_{hashlib.sha256(str(self).encode()).hexdigest()[:32]}"
        self.functions = {function.name: function}
        return function.name

    def __str__(self) -> str:
        # Without the second attribute, LLVM would split 512-bit vectors in two on Intel's processors.
        attributes = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
        return "\n".join([*self.declarations.values(), *map(str, self.functions.values()), attributes])
