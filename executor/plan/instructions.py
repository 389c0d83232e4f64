"""An instruction is a kernel op, with the names of all that it reads and writes. Order follows from those names."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...ir.core.definition import Trait
from ...ir.core.locations import Location
from ...ir.core.operations import Block, Operation, Value
from ...ir.core.types import CPU, TensorType
from ...ir.dialects import builtin, cinn_runtime, pd_kernel
from ...ir.dims import Dim

FETCH_SUFFIX = "@fetch"


@dataclass(eq=False)
class Instruction:
    number: int
    op: Operation
    inputs: list[Value]
    reads: set[str]
    writes: set[str]
    is_effect: bool  # seen from outside, so it keeps its order among such instructions
    frees: list[Value] = field(default_factory=list)  # the values that it is the last to use

    def __repr__(self) -> str:
        return f"#{self.number} {', '.join(sorted(self.writes))} = {self.name}({', '.join(sorted(self.reads))})"

    @property
    def name(self) -> str:
        return self.op.name

    @property
    def is_jit(self) -> bool:
        return self.op.definition is cinn_runtime.jit_kernel

    @property
    def is_copy(self) -> bool:
        return self.op.definition in (pd_kernel.memcpy_h2d, pd_kernel.memcpy_d2h)

    @property
    def place(self) -> str:
        """A copy counts as on its GPU, and control flow and fetches as on the host."""
        return self.op.place or CPU

    @property
    def locations(self) -> list[Location]:
        """The user's ops that this instruction stands for."""
        return list(dict.fromkeys(op.location for op in (self.op.body.ops_before_yield if self.is_jit else [self.op])))

    @property
    def sources(self) -> list[str]:
        return list(map(str, self.locations))

    @property
    def source_names(self) -> list[str]:
        return list(dict.fromkeys(location.short_op for location in self.locations))


def bytes_of(value: Value) -> Dim:
    return value.type.size * value.type.dtype.itemsize if isinstance(value.type, TensorType) else 0


class RegisterNumbers:
    """Numbers the values of a program: a running call keeps them in a list."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def __getitem__(self, holder: object) -> int:
        return self._numbers.setdefault(holder, len(self._numbers))

    def __len__(self) -> int:
        return len(self._numbers)

    def name(self, value: Value) -> str:
        return f"%{self[value]}"


def instructions_of(block: Block, registers: RegisterNumbers) -> list[Instruction]:
    """Feeds and parameters are in place before a run starts, and need none."""
    ops = [op for op in block.ops if op.has(Trait.FETCH) or not op.has(Trait.INTERFACE)]
    return [_instruction(number, op, registers) for number, op in enumerate(ops)]


def _instruction(number: int, op: Operation, registers: RegisterNumbers) -> Instruction:
    inputs = op.reads()
    reads = {*map(registers.name, inputs), *(f"dim {symbol}" for symbol in op.needed_symbols())}
    writes = {*map(registers.name, op.results), *(f"dim {symbol}" for symbol in op.symbols)}
    is_effect = False
    for inner in op.walk():
        if inner.definition is builtin.get_variable:
            reads.add(f"{inner['name']}@state")
        elif inner.definition is builtin.set_variable:
            writes.add(f"{inner['name']}@state")
        elif inner.has(Trait.FETCH):
            writes.add(inner["name"] + FETCH_SUFFIX)
        elif inner.has(Trait.EFFECT) and not inner.has(Trait.INTERFACE):
            is_effect = True
    return Instruction(number, op, inputs, reads, writes, is_effect)
