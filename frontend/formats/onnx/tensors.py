"""Decodes stored tensors, whose bytes may be in the model or in a file in its folder."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

import numpy as np

from ....ir.core import limits
from ....ir.core.types import is_half
from ....ir.core.weights import sealed
from ....ir.errors import FormatError
from ..disk import refuse_foreign
from ..tensor_files import with_valid_booleans
from .elements import ElementType, NarrowType, type_of_code
from .messages import Message, text

_EXTERNAL = 1
# Where a tensor without raw bytes lists its elements. All the other types are in `int32_data`.
_LISTS = {
    "float32": ("float_data", "float32"),
    "complex64": ("float_data", "float32"),
    "float64": ("double_data", "float64"),
    "complex128": ("double_data", "float64"),
    "int64": ("int64_data", "int64"),
    "uint32": ("uint64_data", "uint64"),
    "uint64": ("uint64_data", "uint64"),
}
_LFS_POINTER_BYTES = 200


def read_tensor(tensor: Message, model: Path) -> tuple[np.ndarray, ElementType]:
    dtype, shape = type_of_code(tensor.data_type), _shape_of(tensor)
    bits = dtype.bits if isinstance(dtype, NarrowType) else 8 * dtype.itemsize
    length = -(-math.prod(shape) * bits // 8)
    if tensor.data_location == _EXTERNAL:
        content = _external_bytes(tensor, model, length)
    else:
        content = tensor.raw_data if tensor.HasField("raw_data") else _listed_bytes(tensor, dtype)
    if len(content) != length:
        raise FormatError(f"tensor {tensor.name!r} has {len(content)} bytes, where {dtype}{shape} needs {length}")
    if isinstance(dtype, NarrowType):
        array = dtype.numbers[_unpacked(content, bits)[: math.prod(shape)]]
    else:
        array = with_valid_booleans(np.frombuffer(content, dtype))
    return sealed(array.reshape(shape)), dtype


def read_sparse_tensor(sparse: Message, model: Path) -> tuple[np.ndarray, ElementType]:
    (values, dtype), (indices, _) = read_tensor(sparse.values, model), read_tensor(sparse.indices, model)
    dense = np.zeros(_shape_of(sparse), values.dtype)
    try:
        places = np.ravel_multi_index(tuple(indices.T), dense.shape) if indices.ndim == 2 else indices
        dense.reshape(-1)[places] = values
    except (IndexError, TypeError, ValueError):
        raise FormatError(f"the indices of sparse tensor {sparse.values.name!r} do not fit it") from None
    return sealed(dense), dtype


def _shape_of(tensor: Message) -> list[int]:
    shape = list(tensor.dims)
    if min(shape, default=0) < 0:
        raise FormatError(f"a stored tensor cannot have the shape {shape!s:.200}")
    limits.check_shape(shape, np.dtype("complex128").itemsize)
    return shape


def _listed_bytes(tensor: Message, dtype: ElementType) -> bytes:
    """The bytes that `raw_data` would hold. A float of under four bytes is listed as the integer of its bits."""
    field, listed = _LISTS.get(dtype.name, ("int32_data", "int32"))
    entries = np.array(getattr(tensor, field), listed)
    if isinstance(dtype, NarrowType):
        return _packed(entries, dtype.bits) if 8 % dtype.bits else entries.astype(np.uint8).tobytes()
    return (entries if dtype.kind == "c" else entries.astype(np.uint16 if is_half(dtype) else dtype)).tobytes()


def _packed(codes: np.ndarray, bits: int) -> bytes:
    digits = np.unpackbits(codes.astype(np.uint8)[:, None], 1, bits, bitorder="little")
    return np.packbits(digits, bitorder="little").tobytes()


def _unpacked(content: bytes, bits: int) -> np.ndarray:
    """Elements follow each other with no gap, from the lowest bit of each byte up."""
    stream = np.frombuffer(content, np.uint8)
    if 8 % bits == 0:
        return ((stream[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & ((1 << bits) - 1)).ravel()
    digits = np.unpackbits(stream, count=8 * len(stream) // bits * bits, bitorder="little")
    return np.packbits(digits.reshape(-1, bits), 1, bitorder="little").ravel()


def _external_bytes(tensor: Message, model: Path, length: int) -> bytes:
    entries = {entry.key: text(entry.value) for entry in tensor.external_data}
    location = entries.get("location", "")
    numbers = entries.get("offset") or "0", entries.get("length") or str(length)
    if not all(re.fullmatch(r"[0-9]{1,19}", number) for number in numbers):
        raise FormatError(f"the offset and the length of tensor {tensor.name!r} must be whole numbers")
    offset, stated = map(int, numbers)
    with _file_in(model, location).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size < _LFS_POINTER_BYTES and (start := file.read()).startswith(b"version https"):
            refuse_foreign(start, location)
        if offset + stated > size:
            raise FormatError(f"{location} is truncated or another model's: it ends before tensor {tensor.name!r} does")
        file.seek(offset)
        return file.read(stated)


def _file_in(model: Path, location: str) -> Path:
    """A model must not be able to read any other file of the user's into a tensor, by its path or through a link.

    A download cache keeps a model and its weights as links into one folder, which then counts as the model's too.
    """
    if "\0" in location or not location:
        raise FormatError(f"{location!r} is not the name of a file of weights")
    file = Path(os.path.realpath(model.parent / location))
    is_inside = any(map(file.is_relative_to, [os.path.realpath(model.parent), Path(os.path.realpath(model)).parent]))
    if not is_inside or Path(location).is_absolute() or ".." in Path(os.path.normpath(location)).parts:
        raise FormatError(f"the weights in {location!r} lie outside the model's folder; copy them into it")
    if not file.is_file():
        raise FormatError(f"the model's weights are in {location!r}, which is not beside it")
    return file
