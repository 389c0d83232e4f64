"""Arrays in files: `.npz` and `.safetensors` hold them by name, and `.npy` holds one."""

from __future__ import annotations

import contextlib
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from ..frontend.formats.disk import reading, refuse_foreign
from ..frontend.formats.tensor_files import read_safetensors, storable, with_valid_booleans, write_tensors
from ..ir.errors import Error, FormatError

NAMED_SUFFIXES = (".npz", ".safetensors")
SINGLE_SUFFIX = ".npy"

_SIGNATURES = {".npz": b"PK", ".npy": b"\x93NUMPY"}
_LONGEST_ZIP_NAME = 65_000


Vet = Callable[[str, tuple[int, ...]], None]  # raises if an array of this name and shape is not wanted


def read_arrays(path: Path, vet: Vet = lambda name, shape: None) -> dict[str, np.ndarray]:
    """An archive may inflate to a thousand times its size, so `vet` sees each header before any array is read."""
    if path.suffix.lower() == ".safetensors":
        return read_safetensors(path)
    with _reading(path, ".npz", "numpy.savez"), zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
        # macOS adds a shadow of each file to the archives that it makes.
        members = [name for name in archive.namelist() if name.endswith(".npy") and not name.startswith("__MACOSX/")]
        if archive.namelist() and not members:
            raise ValueError("no array is in this archive")
        for name in members:
            with archive.open(name) as member:
                vet(name.removesuffix(".npy"), _shape_in_header(member, archive.getinfo(name).file_size))
        return {name.removesuffix(".npy"): _read_member(archive, name) for name in members}


def read_array(path: Path, vet: Callable[[tuple[int, ...]], None] = lambda shape: None) -> np.ndarray:
    with _reading(path, ".npy", "numpy.save"), path.open("rb") as file:
        vet(_shape_in_header(file, path.stat().st_size))
        file.seek(0)
        return _read(file)


def _shape_in_header(file: IO[bytes], size: int) -> tuple[int, ...]:
    """Raises if the `size` bytes of the file cannot hold it, so that only a whole array can run out of memory."""
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = (
        np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    )(file)
    if dtype.hasobject:
        raise FormatError("it holds pickled objects, which are never loaded")
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise ValueError(f"it ends before its array of shape {list(shape)} does")
    return shape


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return _read(member)


def _read(file: IO[bytes]) -> np.ndarray:
    return with_valid_booleans(np.lib.format.read_array(file))


@contextlib.contextmanager
def _reading(path: Path, suffix: str, writer: str) -> Iterator[None]:
    with reading(path):
        with path.open("rb") as file:
            if not (start := file.read(64)).startswith(_SIGNATURES[suffix]):
                refuse_foreign(start)
        try:
            yield
        except (Error, MemoryError):
            raise
        except Exception as error:  # between them, zipfile, its codecs and NumPy's header parser raise a dozen kinds
            raise FormatError(f"this is not a whole {suffix} file, as {writer} writes one ({error})") from None


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    if path.suffix.lower() == ".npz":
        return write_npz(path, arrays)
    _refuse_names(arrays, ".safetensors", lambda name: name == "__metadata__")
    write_tensors(path, {name: storable(array, f"fetch {name!r}") for name, array in arrays.items()})


def write_npz(path: Path, arrays: Mapping[str, np.ndarray], comment: bytes = b"") -> None:
    """`numpy.savez` would take a fetch named `file` for one of its own arguments, and bfloat16 for raw bytes."""
    _refuse_names(arrays, ".npz", lambda name: "\0" in name or len(name.encode()) > _LONGEST_ZIP_NAME)
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = comment
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array.astype(np.float32) if array.dtype.kind == "V" else array)


def _refuse_names(names: Iterable[str], suffix: str, is_reserved: Callable[[str], bool]) -> None:
    for name in names:
        if name.encode(errors="replace").decode() != name or is_reserved(name):
            raise Error(f"the name {name!r:.80} cannot be kept in {suffix} files")
