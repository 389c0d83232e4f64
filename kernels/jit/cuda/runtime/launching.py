"""A compiled fusion, and the launches that it comes to at given sizes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .....ir import dims
from .....ir.dims import Atom, Dim, Symbol
from .....ir.errors import UnsupportedError
from ...loops.nodes import Buffer
from ..codegen.renderer import KernelSource
from ..schedule.teams import Evaluate
from ..schedule.tilings import Card
from .candidates import Candidate, NestKernels
from .nvrtc import SourceFile, compile_together

LARGEST_NARROW_INDEX = 2**31 - 1
_SCRATCH_ALIGNMENT = 256
_POSITION_BITS = 16  # of a status; the others hold the tag


def card_of(device: Any) -> Card:
    attributes = device.attributes
    sizes = attributes["MultiProcessorCount"], attributes["MaxSharedMemoryPerBlockOptin"]
    return Card(int(device.compute_capability), *sizes)


class Launch(NamedTuple):
    candidate: Candidate
    is_wide: bool  # whether its indices need 64 bits
    grid: tuple[int]
    block: tuple[int, int]
    buffers: Sequence[tuple[str, int]]  # a role, and a number or for scratch an offset
    parameters: Sequence[int]


class SizedKernel:
    """A fusion at given sizes. It can be launched once `load_all` has seen it."""

    def __init__(self, launches: Sequence[Launch], scratch_bytes: int) -> None:
        self.launches, self.scratch_bytes = launches, scratch_bytes
        self.may_fail = any(launch.candidate.function.may_fail for launch in launches)
        self.loaded: list[Any] = []  # a `cupy.cuda.Function` for each launch

    def launch(self, inputs: Sequence[int], outputs: Sequence[int], scratch: int, status: int, tag: int) -> None:
        """On the current stream, at multiples of 16. A failed check sets the int32 at `status` if that is zero."""
        for loaded, (candidate, _, grid, block, buffers, parameters) in zip(self.loaded, self.launches, strict=True):
            addresses = [
                scratch + number if role == "scratch" else outputs[number] if role == "output" else inputs[number]
                for role, number in buffers
            ]
            reporting = (status, _first_code(tag)) if candidate.function.may_fail else ()
            # CuPy passes a Python int as 64 bits, which is what a pointer and each of our parameters has.
            loaded(grid, block, (*addresses, *parameters, *reporting), candidate.function.shared_bytes)


def load_all(fusions: Sequence[SizedKernel], device: Any) -> None:
    launches = [launch for fusion in fusions for launch in fusion.launches]
    compile_together({(each.candidate.file, each.is_wide) for each in launches}, int(device.compute_capability))
    for fusion in fusions:
        fusion.loaded = [
            file.function(name, device, function.shared_bytes, is_wide=is_wide)
            for (file, name, function, _), is_wide, *_ in fusion.launches
        ]


def _first_code(tag: int) -> int:
    if tag >> (32 - _POSITION_BITS):
        raise UnsupportedError(f"a program on a GPU may have at most {1 << (32 - _POSITION_BITS)} kernels")
    return (tag << _POSITION_BITS) + 1


def decode_status(status: int) -> tuple[int, int]:
    """The tag of the launch that failed, and the position of the op in its fusion's body."""
    return divmod((int(status) - 1) % (1 << 32), 1 << _POSITION_BITS)


@dataclass(frozen=True)
class CudaVariant:
    """A fusion, rendered for one broadcast pattern."""

    file: SourceFile
    nests: Sequence[NestKernels]
    parameters: Mapping[Symbol, Dim]  # each as a dim of the program
    result_sizes: Sequence[Dim]
    overwritable: Sequence[tuple[int, int]]  # a result, and an operand whose memory it may take over
    bytes_to_borrow: Dim = 0  # its scratch memory depends on the launches that are chosen for a run

    def candidates(self, architecture: int) -> Iterator[Candidate]:
        return (
            candidate
            for kernels in self.nests
            for alternatives in kernels.every_launch(architecture)
            for candidate in alternatives
        )

    def bind(self, evaluate: Evaluate, card: Card) -> SizedKernel:
        binding = _Binding({symbol: evaluate(dim) for symbol, dim in self.parameters.items()})
        nests = self.nests if any(map(binding.evaluate, self.result_sizes)) else ()
        launches = []
        for candidate in binding.choose(nests, card):
            function, (blocks, block) = candidate.function, candidate.schedule.geometry(binding.evaluate)
            if blocks:
                is_wide = _needs_wide_indices(max(map(binding.evaluate, function.reaches)))
                buffers, sizes = list(map(binding.place, function.buffers)), binding.values_of(function.parameters)
                launches.append(Launch(candidate, is_wide, (blocks,), block, buffers, sizes))
        return SizedKernel(launches, binding.scratch_bytes)


def _needs_wide_indices(reach: int) -> bool:
    if reach >> 63:  # in C, a signed sum may not wrap around even on its way to a right answer
        raise UnsupportedError("at these sizes, the indices of a kernel are not proved to fit in 64 bits")
    return reach > LARGEST_NARROW_INDEX


class _Binding:
    def __init__(self, values: dict[Atom, int]) -> None:
        self._values, self.scratch_bytes = values, 0
        self._offsets: dict[Buffer, int] = {}

    def evaluate(self, dim: Dim) -> int:
        return dims.evaluate(dim, self._values)

    def values_of(self, parameters: Sequence[Symbol]) -> list[int]:
        return [int(self._values[parameter]) for parameter in parameters]

    def choose(self, nests: Sequence[NestKernels], card: Card) -> Iterator[Candidate]:
        for kernels in nests:
            launches, parameters = kernels.choose(self.evaluate, card)
            self._values.update(parameters.items())
            for alternatives in launches:
                yield next(candidate for candidate in alternatives if self._fits(candidate.function))

    def _fits(self, function: KernelSource) -> bool:
        return all(self.evaluate(dim) % factor == 0 for dim, factor in function.assumptions)

    def place(self, buffer: Buffer) -> tuple[str, int]:
        if buffer.role != "scratch":
            return buffer.role, buffer.number
        if buffer not in self._offsets:
            size = self.evaluate(buffer.size) * buffer.dtype.itemsize
            self._offsets[buffer] = self.scratch_bytes
            self.scratch_bytes += -(-size // _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
        return buffer.role, self._offsets[buffer]
