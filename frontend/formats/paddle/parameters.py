"""Reads a `.pdiparams` file: tensors back to back, without names, in the order of their names."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path

import numpy as np

from ....ir.core import limits
from ....ir.core.types import element_type
from ....ir.core.weights import sealed
from ....ir.errors import FormatError
from ..disk import refuse_foreign
from ..tensor_files import with_valid_booleans
from .schema import dtype_named, parse

COMBINED_NAMES = ("__params__", "params")  # what Paddle 1's users called the one file
_START = struct.Struct("<IQ")  # a version, and how many levels of sequence offsets follow
_LEVEL = struct.Struct("<Q")  # the bytes in one level
_TENSOR = struct.Struct("<II")  # a version, and the length of the description
_MOST_LEVELS, _LONGEST_DESCRIPTION = 8, 1024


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
    complaint = f"the description of parameter {name} in {path.name} is damaged"
    description = parse("Tensor", _read_description(file, path, name), complaint)
    shape = [size % 2**64 for size in description.dims]  # a negative size is then refused as too large
    if not description.HasField("element_type"):
        raise FormatError(complaint)
    dtype = element_type(dtype_named(description.element_type, f"parameter {name} in {path.name}"))
    size = math.prod(shape) * dtype.itemsize
    if size <= path.stat().st_size - file.tell():  # nothing is set aside on the word of the file alone
        limits.check_shape(shape, dtype.itemsize)
        content = np.empty(size, np.uint8)
        if file.readinto(content.data) == size:
            return with_valid_booleans(content.view(dtype).reshape(shape))
    raise FormatError(f"{path.name} ends inside parameter {name}: it is truncated, or another model's")


def _read_description(file: BufferedReader, path: Path, name: str) -> bytes:
    def take(count: int) -> bytes:
        if len(content := file.read(count)) < count:
            raise FormatError(f"{path.name} ends before parameter {name}: it is truncated, or another model's")
        return content

    def count_after_version(layout: struct.Struct, most: int) -> int:
        version, count = layout.unpack(take(layout.size))
        if version or count > most:
            raise FormatError(f"{path.name} is not a Paddle weights file, or is damaged at parameter {name}")
        return count

    for _ in range(count_after_version(_START, _MOST_LEVELS)):
        file.seek(min(*_LEVEL.unpack(take(_LEVEL.size)), path.stat().st_size), os.SEEK_CUR)
    return take(count_after_version(_TENSOR, _LONGEST_DESCRIPTION))
