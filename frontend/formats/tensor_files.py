"""Arrays in a safetensors file."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...ir.core import limits
from ...ir.core.types import COMPLEX128, FLOAT64, SHORT_NAMES, element_type
from ...ir.errors import FormatError, UnsupportedError
from ...ir.forking import no_fork
from .disk import AnyPath, reading, refuse_foreign

_DTYPES = {"BOOL": "bool", "BF16": "bfloat16", "F16": "float16", "F32": "float32", "F64": "float64", "C64": "complex64"}
_DTYPES |= {
    f"{short}{bits}": f"{name}{bits}" for short, name in [("I", "int"), ("U", "uint")] for bits in (8, 16, 32, 64)
}
# The format has no complex128. Such an array is stored as pairs of float64, and the metadata has this and its key.
_PAIRS_MARK = "piragua.complex128:"


class TensorFile:
    """An open file. An array is read when it is asked for, straight into memory of its own."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self.metadata: dict[str, str] = handle.metadata() or {}
        self.keys = dict.fromkeys(handle.offset_keys()).keys()

    def read(self, key: str) -> np.ndarray:
        entry = self._handle.get_slice(key)
        if (dtype := entry.get_dtype()) not in _DTYPES:
            raise UnsupportedError(f"array {key!r} has element type {dtype}, which is not supported")
        if dtype == "BF16":
            element_type("bfloat16")  # from here on NumPy knows it by name
        if _PAIRS_MARK + key in self.metadata:
            return self._read_pairs(key, dtype, entry.get_shape())
        limits.check_shape(entry.get_shape(), np.dtype(_DTYPES[dtype]).itemsize)
        return with_valid_booleans(self._handle.get_tensor(key))

    def _read_pairs(self, key: str, dtype: str, shape: list[int]) -> np.ndarray:
        if dtype != "F64" or shape[-1:] != [2]:
            raise FormatError(f"array {key!r} is marked as complex128, but does not hold pairs of float64")
        limits.check_shape(shape[:-1], COMPLEX128.itemsize)
        return self._handle.get_tensor(key).view(COMPLEX128)[..., 0]


def with_valid_booleans(array: np.ndarray) -> np.ndarray:
    """A file may hold any byte for true, and kernels count on 1."""
    return np.asarray(array.view(np.uint8) != 0) if array.dtype == bool else array


@contextlib.contextmanager
def open_tensors(path: Path, subject: str = "this") -> Iterator[TensorFile]:
    with no_fork:
        from safetensors import SafetensorError, safe_open

    with path.open("rb") as file:
        start = file.read(64)
    try:
        # A mapped file that is overwritten while in use would end the process.
        with safe_open(path, framework="np", backend="pread") as handle:
            yield TensorFile(handle)
    except SafetensorError as error:
        if start[8:9] != b"{":  # a header's length can look like any signature
            refuse_foreign(start, subject)
        raise FormatError(f"{subject} is truncated, damaged or not a safetensors file ({error})") from None


def read_safetensors(path: AnyPath) -> dict[str, np.ndarray]:
    with reading(path), open_tensors(Path(path)) as file:
        return {key: file.read(key) for key in file.keys}


def storable(array: Any, subject: str) -> np.ndarray:
    """As a file holds it: contiguous and little-endian. One that is so already is not copied."""
    try:
        array = np.asarray(array, order="C")
    except (TypeError, ValueError) as error:
        raise UnsupportedError(f"{subject} cannot be read as an array: {error}") from None
    if array.dtype.name not in SHORT_NAMES:
        raise UnsupportedError(f"{subject} has element type {array.dtype}, which cannot be saved")
    limits.check_shape(array.shape, array.itemsize)
    return array.astype(array.dtype.newbyteorder("<")) if array.dtype.byteorder == ">" else array


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> None:
    """Write arrays that have been through `storable`."""
    with no_fork:
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

    pairs = {key: array[..., None].view(FLOAT64) for key, array in arrays.items() if array.dtype == COMPLEX128}
    if pairs:
        metadata = (metadata or {}) | {_PAIRS_MARK + key: "" for key in pairs}
    try:
        save_file({**arrays, **pairs}, path, metadata)
    except SafetensorError as error:
        raise OSError(str(error)) from None
    if metadata:
        _sort_metadata(path)


def _sort_metadata(path: Path) -> None:
    """The library writes it in a random order, and the same program should give the same bytes."""
    with path.open("rb+") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
        header["__metadata__"] = dict(sorted(header["__metadata__"].items()))
        file.seek(8)  # both spell JSON as briefly as it can be spelled, so the new header fits
        file.write(json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode().ljust(length))
