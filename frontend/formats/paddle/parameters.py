"""Reads a `.pdiparams` file: tensors back to back, without names, in the order of their names."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from io import BufferedReader
from pathlib import Path

import numpy as np

from ....ir.core import limits
from ....ir.core.types import element_type
from ....ir.core.weights import sealed
from ....ir.errors import FormatError, UnsupportedError
from ..disk import refuse_foreign
from ..tensor_files import with_valid_booleans

_DTYPES = dict(enumerate(["bool", "int16", "int32", "int64", "float16", "float32", "float64"]))
_DTYPES |= {20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128"}
_HEADER = struct.Struct("<IQII")  # version, LoD levels, tensor version, length of the description
_TYPE_FIELD, _SIZE_FIELD = 0x08, 0x10


def read_parameters(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise FormatError(f"the program has {len(names)} parameters, but {path.name} is not beside it")
    with path.open("rb") as file:
        refuse_foreign(file.peek(64), path.name)
        weights = {name: sealed(_read_tensor(file, path, name)) for name in names}
        if file.read(1):
            raise FormatError(f"{path.name} has more than the program's {len(names)} parameters: it is another model's")
    return weights


def _read_tensor(file: BufferedReader, path: Path, name: str) -> np.ndarray:
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise FormatError(f"{path.name} ends before parameter {name}: it is truncated, or another model's")
    *versions, description_length = _HEADER.unpack(header)
    if any(versions) or description_length > 1024:
        raise FormatError(f"{path.name} is not a Paddle weights file, or is damaged at parameter {name}")
    dtype, shape = _describe(file.read(description_length), f"parameter {name} in {path.name}")
    size = math.prod(shape) * dtype.itemsize
    if size <= path.stat().st_size - file.tell():  # nothing is set aside on the word of the file alone
        limits.check_shape(shape, dtype.itemsize)
        content = np.empty(size, np.uint8)
        if file.readinto(content.data) == size:
            return with_valid_booleans(content.view(dtype).reshape(shape))
    raise FormatError(f"{path.name} ends inside parameter {name}: it is truncated, or another model's")


def _describe(protobuf: bytes, subject: str) -> tuple[np.dtype, list[int]]:
    numbers = list(_varints(protobuf))
    fields, values = numbers[::2], numbers[1::2]
    if not values or fields != [_TYPE_FIELD] + [_SIZE_FIELD] * (len(values) - 1):
        raise FormatError(f"the description of {subject} is damaged")
    if values[0] not in _DTYPES:
        raise UnsupportedError(f"{subject} has element type number {values[0]}, which is not supported")
    return element_type(_DTYPES[values[0]]), values[1:]


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0
