"""Compiled kernels as bytes: a line of JSON that says how to launch them, then an object file for each function."""

from __future__ import annotations

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .....ir.dims import Dim
from .....ir.text.dim_json import from_json, to_json
from .....scope.buffers import ALIGNMENT
from .native_code import NativeCode
from .packing import Packing


class NestFunction(NamedTuple):
    """The machine code of one nest, and how to launch it."""

    function: str
    callees: Sequence[str]
    buffers: Sequence[tuple[str, int]]  # the role and number of each
    arguments: Sequence[Dim]
    units: Dim
    work: Dim
    joins: bool  # whether it is in one job with the nest before it


class CpuVariant(NamedTuple):
    """A fusion, compiled for one broadcast pattern. Its dims are the program's."""

    launches: Sequence[NestFunction]
    scratch: Sequence[tuple[Dim, Dim]]  # each buffer's bytes: a fixed part, and a part for each thread
    packings: Sequence[Packing]
    overwritable: Sequence[tuple[int, int]]  # a result, and an operand whose memory it may take over
    code: NativeCode | None = None

    @property
    def bytes_to_borrow(self) -> Dim:
        """Zero if it depends on the number of threads, which a plan does not know."""
        return self.scratch_offsets(0)[-1] if all(each == 0 for _, each in self.scratch) else 0

    def scratch_offsets(self, threads: int) -> list[Dim]:
        """Where each scratch buffer starts, and last where they end."""
        sizes = (((fixed + each * threads) // ALIGNMENT + 1) * ALIGNMENT for fixed, each in self.scratch)
        return list(itertools.accumulate(sizes, initial=0))


class Image(NamedTuple):
    """Kernels that are not loaded. A function is named after its source, so images agree on what a name means."""

    variants: Sequence[CpuVariant]
    object_files: Mapping[str, bytes]  # by function; there may be more than the variants use

    @classmethod
    def of(cls, content: bytes) -> Image:
        file = io.BytesIO(content)
        variants, lengths = from_json(file.readline())
        return cls([_variant_of(*fields) for fields in variants], {name: file.read(size) for name, size in lengths})

    def __bytes__(self) -> bytes:
        files = self._used_files()
        description = [self.variants, [(name, len(content)) for name, content in files.items()]]
        return b"".join([to_json(description), b"\n", *files.values()])

    def load(self) -> list[CpuVariant]:
        code = NativeCode(files.values(), files) if (files := self._used_files()) else None
        return [variant._replace(code=code) for variant in self.variants]

    def _used_files(self) -> dict[str, bytes]:
        launches = (launch for variant in self.variants for launch in variant.launches)
        return {name: self.object_files[name] for launch in launches for name in (launch.function, *launch.callees)}


def _variant_of(*fields: Any) -> CpuVariant:
    variant = CpuVariant(*fields)
    launches, packings = (
        [NestFunction(*each) for each in variant.launches],
        [Packing.of(*each) for each in variant.packings],
    )
    return variant._replace(launches=launches, packings=packings)
