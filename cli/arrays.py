"""Named arrays in `.npz` files."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..ir.errors import Error, FormatError


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            # macOS adds a shadow of each file to the archives that it makes.
            members = [
                name for name in archive.namelist() if name.endswith(".npy") and not name.startswith("__MACOSX/")
            ]
            return {name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name)) for name in members}
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise FormatError(f"{path}: this is not a whole .npz file; write one with numpy.savez") from None
    except ValueError as error:
        problem = "it holds pickled objects, which are never loaded" if "pickle" in str(error) else error
        raise FormatError(f"{path}: {problem}") from None


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """All or nothing. `numpy.savez` would take a fetch named `file` for one of its own arguments."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array)
        partial.replace(path)
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
