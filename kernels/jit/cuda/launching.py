"""A compiled fusion, and the launches that it comes to at given sizes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....ir import dims
from ....ir.dims import Atom, Dim, Symbol
from ....ir.errors import UnsupportedError
from ..loops import Buffer
from .library import Library
from .renderer import Function
from .schedule import PARTS_STEP, Evaluate, Schedule, Splitting

LARGEST_NARROW_INDEX = 2**31 - 1
_SCRATCH_ALIGNMENT = 256
_POSITION_BITS = 16  # of a status; the others hold the tag


class Candidate(NamedTuple):
    name: str
    function: Function
    schedule: Schedule


Stage = Sequence[Candidate]  # one launch, of the first whose assumptions hold; the last makes none


class Split(NamedTuple):
    splitting: Splitting
    parameter: Symbol  # the number of parts, over `PARTS_STEP`
    stages: Sequence[Stage]


class Step(NamedTuple):
    """One nest: a launch, or at some sizes those of a split reduction."""

    whole: Sequence[Stage]
    split: Split | None

    @property
    def stages(self) -> list[Stage]:
        return [*self.whole, *(self.split.stages if self.split else ())]


class _Launch(NamedTuple):
    function: Any
    grid: tuple[int]
    block: tuple[int, int]
    buffers: Sequence[tuple[str, int]]  # a role, and a number or for scratch an offset
    parameters: Sequence[int]
    may_fail: bool


class Bound:
    def __init__(self, launches: Sequence[_Launch], scratch_bytes: int) -> None:
        self._launches, self.launch_count, self.scratch_bytes = launches, len(launches), scratch_bytes

    def launch(self, inputs: Sequence[int], outputs: Sequence[int], scratch: int, status: int, tag: int) -> None:
        """On the current stream, at multiples of 16. A failed check sets the int32 at `status` if that is zero."""
        for function, grid, block, buffers, parameters, may_fail in self._launches:
            addresses = [
                scratch + number if role == "scratch" else outputs[number] if role == "output" else inputs[number]
                for role, number in buffers
            ]
            # CuPy passes a Python int as 64 bits, which is what a pointer and each of our parameters has.
            function(grid, block, (*addresses, *parameters, *((status, _first_code(tag)) if may_fail else ())))


def _first_code(tag: int) -> int:
    if tag >> (32 - _POSITION_BITS):
        raise UnsupportedError(f"a program on a GPU may have at most {1 << (32 - _POSITION_BITS)} kernels")
    return (tag << _POSITION_BITS) + 1


def decode_status(status: int) -> tuple[int, int]:
    """The tag of the launch that failed, and the position of the op in its fusion's body."""
    return divmod((int(status) - 1) % (1 << 32), 1 << _POSITION_BITS)


@dataclass(frozen=True)
class Variant:
    """A fusion, rendered for one broadcast pattern."""

    library: Library
    steps: Sequence[Step]
    parameters: Mapping[Symbol, Dim]  # each as a dim of the program
    result_sizes: Sequence[Dim]
    overwritable: Sequence[tuple[int, int]]  # a result, and an operand whose memory it may take over

    @property
    def candidates(self) -> Iterator[Candidate]:
        return (candidate for step in self.steps for stage in step.stages for candidate in stage)

    @property
    def may_fail(self) -> bool:
        return any(candidate.function.may_fail for candidate in self.candidates)

    def load(self, device: Any) -> None:
        for candidate in self.candidates:
            self.library.function(candidate.name, device, is_wide=False)

    def bind(self, evaluate: Evaluate, device: Any) -> Bound:
        binding = _Binding({symbol: evaluate(dim) for symbol, dim in self.parameters.items()})
        steps = self.steps if any(map(binding.evaluate, self.result_sizes)) else ()
        launches = []
        for name, function, schedule in binding.choose(steps):
            blocks, block = schedule.geometry(binding.evaluate)
            if blocks:
                is_wide = max(map(binding.evaluate, function.reaches)) > LARGEST_NARROW_INDEX
                loaded = self.library.function(name, device, is_wide=is_wide)
                buffers, sizes = list(map(binding.place, function.buffers)), binding.values_of(function.parameters)
                launches.append(_Launch(loaded, (blocks,), block, buffers, sizes, function.may_fail))
        return Bound(launches, binding.scratch_bytes)


class _Binding:
    def __init__(self, values: dict[Atom, int]) -> None:
        self._values, self.scratch_bytes = values, 0
        self._offsets: dict[Buffer, int] = {}

    def evaluate(self, dim: Dim) -> int:
        return dims.evaluate(dim, self._values)

    def values_of(self, parameters: Sequence[Symbol]) -> list[int]:
        return [int(self._values[parameter]) for parameter in parameters]

    def choose(self, steps: Sequence[Step]) -> Iterator[Candidate]:
        for stages, split in steps:
            if split and (parts := split.splitting.parts(self.evaluate)):
                self._values[split.parameter], stages = parts // PARTS_STEP, split.stages
            for stage in stages:
                yield next(candidate for candidate in stage if self._fits(candidate.function))

    def _fits(self, function: Function) -> bool:
        return all(self.evaluate(dim) % factor == 0 for dim, factor in function.assumptions)

    def place(self, buffer: Buffer) -> tuple[str, int]:
        if buffer.role != "scratch":
            return buffer.role, buffer.number
        if buffer not in self._offsets:
            size = self.evaluate(buffer.size) * buffer.dtype.itemsize
            self._offsets[buffer] = self.scratch_bytes
            self.scratch_bytes += -(-size // _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
        return buffer.role, self._offsets[buffer]
