"""What every reader and writer of files shares: errors that name the file, and output that is whole or absent."""

from __future__ import annotations

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ...ir.core import limits
from ...ir.errors import Error, FormatError, WriteError
from ...ir.forking import no_fork

AnyPath = str | os.PathLike[str]

_PICKLE = "a Python pickle, such as a .pdparams, which piragua never reads since loading one runs code"
_SIGNATURES = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    b"<!DOCTYPE html": "a web page, not the file that it shows; download the raw file",
    b"<!doctype html": "a web page, not the file that it shows; download the raw file",
    b"PK\x03\x04": "a zip archive, such as an .npz or a PyTorch checkpoint",
    b"\x1f\x8b\x08": "a gzip archive; unpack it first",
    b"\x93NUMPY": "a NumPy array",
    **{bytes([0x80, protocol]): _PICKLE for protocol in range(2, 6)},
}


def refuse_foreign(start: bytes, subject: str = "this") -> None:
    """Say what a file is, if its first bytes give it away as none of ours."""
    for signature, description in _SIGNATURES.items():
        if start.startswith(signature):
            raise FormatError(f"{subject} is {description}")


@contextlib.contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Whatever goes wrong inside is told as an error in this file."""
    try:
        yield
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise FormatError(f"{error.filename or path}: {error.strerror or error}") from None
    except MemoryError:
        raise FormatError(f"{path}: there is not enough memory to read it") from None


def read_bytes(path: Path) -> bytes:
    """The content of a file that holds a program and no weights."""
    limits.TEXT_BYTES.check(path.stat().st_size)
    with path.open("rb") as file:
        content = file.read(limits.TEXT_BYTES.most + 1)  # a pipe has no size to ask for
    limits.TEXT_BYTES.check(len(content))
    refuse_foreign(content)
    if not content:
        raise FormatError("the file is empty")
    return content


def read_text(path: Path) -> str:
    """The text of a file in UTF-8 or UTF-16, with or without a byte-order mark."""
    content = read_bytes(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FormatError(f"line {line} is not {error.encoding.upper()} text") from None


@contextlib.contextmanager
def writing_atomically(path: AnyPath) -> Iterator[Path]:
    """Yield an empty file of the same name in a hidden folder. It takes the place of `path` if all goes well."""
    with no_fork:
        import tempfile

    try:
        target = Path(os.path.realpath(path))  # a link stays a link
        if target.exists() and not target.is_file():
            raise WriteError(f"{path} cannot be written: it is a folder or a device")
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            temporary = Path(folder, target.name)
            temporary.touch()
            mode = stat.S_IMODE((target if target.exists() else temporary).stat().st_mode)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.chmod(mode)  # a writer may have put a private file of its own here
            temporary.replace(target)
    except OSError as error:
        raise WriteError(f"{path} cannot be written: {error.strerror or error}") from None
