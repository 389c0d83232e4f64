"""Compiled kernels as bytes: a line of JSON that says how to launch them, then an object file."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import NamedTuple

from .....ir.dims import Dim
from .....ir.text import parse_dim
from .native_code import NativeCode
from .packing import Packing


class NestFunction(NamedTuple):
    """The machine code of one nest, and how to launch it."""

    function: str
    buffers: Sequence[tuple[str, int]]  # the role and number of each
    units: Dim
    work: Dim


class CpuVariant(NamedTuple):
    """A fusion, compiled for one broadcast pattern. Its dims are the program's."""

    launches: Sequence[NestFunction]
    parameters: Sequence[Dim]
    scratch: Sequence[tuple[Dim, Dim]]  # each buffer's bytes: a fixed part, and a part for each thread
    packings: Sequence[Packing]
    overwritable: Sequence[tuple[int, int]]  # a result, and an operand whose memory it may take over
    code: NativeCode | None = None


def make_image(variants: Sequence[CpuVariant], object_file: bytes) -> bytes:
    return json.dumps(variants, default=lambda dim: {"dim": str(dim)}).encode() + b"\n" + object_file


def load_image(image: bytes) -> list[CpuVariant]:
    description, _, object_file = image.partition(b"\n")
    parse = functools.cache(parse_dim)
    variants = [
        CpuVariant(*fields) for fields in json.loads(description, object_hook=lambda entry: parse(entry["dim"]))
    ]
    launches = [[NestFunction(*fields) for fields in variant.launches] for variant in variants]
    functions = {launch.function for own in launches for launch in own}
    code = NativeCode(object_file, functions) if functions else None
    return [
        variant._replace(launches=own, packings=[Packing.of(*fields) for fields in variant.packings], code=code)
        for variant, own in zip(variants, launches, strict=True)
    ]
