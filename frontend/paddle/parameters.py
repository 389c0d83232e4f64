"""Reads a `.pdiparams` file: tensors back to back, without names, in the order of their names."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...ir.errors import FormatError, UnsupportedError
from ..disk import refuse_foreign

_DTYPES = {0: "?", 1: "<i2", 2: "<i4", 3: "<i8", 4: "<f2", 5: "<f4", 6: "<f8", 20: "u1", 21: "i1"}
_HEADER = struct.Struct("<IQII")  # version, LoD levels, tensor version, length of the description
_TYPE_FIELD, _SIZE_FIELD = 0x08, 0x10


def read_parameters(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise FormatError(f"the program has {len(names)} parameters, but {path.name} is not beside it")
    weights, length = {}, path.stat().st_size
    with path.open("rb") as file:
        refuse_foreign(file.peek(64), path.name)
        for name in names:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size:
                raise FormatError(f"{path.name} ends before parameter {name}: it is truncated, or another model's")
            *versions, description_length = _HEADER.unpack(header)
            if any(versions) or description_length > 1024:
                raise FormatError(f"{path.name} is not a Paddle weights file, or is damaged at parameter {name}")
            dtype, shape = _describe(file.read(description_length), f"parameter {name} in {path.name}")
            if math.prod(shape) * dtype.itemsize > length - file.tell():
                raise FormatError(f"{path.name} ends inside parameter {name}: it is truncated, or another model's")
            weights[name] = np.fromfile(file, dtype, math.prod(shape)).reshape(shape)
        if file.read(1):
            raise FormatError(f"{path.name} has more than the program's {len(names)} parameters: it is another model's")
    return weights


def _describe(protobuf: bytes, subject: str) -> tuple[np.dtype, list[int]]:
    numbers = list(_varints(protobuf))
    fields, values = numbers[::2], numbers[1::2]
    if not values or fields != [_TYPE_FIELD] + [_SIZE_FIELD] * (len(values) - 1) or len(values) > 32:
        raise FormatError(f"the description of {subject} is damaged")
    if values[0] not in _DTYPES:
        raise UnsupportedError(f"{subject} has element type number {values[0]}, which is not supported")
    return np.dtype(_DTYPES[values[0]]), values[1:]


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0
