"""Keeps compiled code and lowered programs on disk. Whatever goes wrong here costs a compile, and no more."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.resources
import os
import stat
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from importlib.resources.abc import Traversable
from pathlib import Path

from ...ir.operating_system import is_private, mark_in_use, remove_unused, rename_written, user_cache_folder

_MOST_BYTES, _MOST_ENTRIES = 256 << 20, 1024
_SUFFIX, _PARTIAL_SUFFIX = ".kernels", ".kernels-partial"
_DIGEST_BYTES = 32
_AGE_OF_A_PART = 7 * 24 * 3600  # seconds
_COMPILER = ("ir", "scope", "kernels", "executor")  # the folders whose code shapes an entry


def cached(recipe: str, produce: Callable[[], bytes]) -> bytes:
    """What `produce()` gave before for this recipe, or gives now."""
    if (content := find_entry(recipe)) is None:
        store_entry(recipe, content := produce())
    return content


def find_entry(recipe: str) -> bytes | None:
    """A recipe names all that shaped the entry, but for the compiler itself."""
    with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
        key = _key_of(recipe)
        with (path := _own_folder() / (key.hex() + _SUFFIX)).open("rb") as file:
            entry = file.read() if is_private(path, os.fstat(file.fileno())) else b""  # the folder may be another now
            if entry[:_DIGEST_BYTES] == _checksum(key, content := entry[_DIGEST_BYTES:]):
                with contextlib.suppress(OSError):
                    os.utime(path)  # the least recently used entries go first
                return content
    return None


def store_entry(recipe: str, content: bytes, parts: Mapping[str, bytes] | None = None) -> None:
    """`parts` are more entries, by recipe. Few are ever asked for, so they start out as if long unused."""
    with contextlib.suppress(OSError, RuntimeError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder, long_ago = _own_folder(), time.time() - _AGE_OF_A_PART
        _write(folder, recipe, content)
        for part in (parts or {}).items():
            os.utime(_write(folder, *part), (long_ago, long_ago))
        _trim(folder)


def _key_of(recipe: str) -> bytes:
    return hashlib.sha256(_compiler_digest() + recipe.encode(errors="backslashreplace")).digest()


def _checksum(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()


def _folder() -> Path:
    if chosen := os.environ.get("PIRAGUA_CACHE_DIR"):
        return Path(chosen)
    return user_cache_folder() / "piragua"


def _own_folder() -> Path:
    """Whoever can write an entry can run any code in this process."""
    if not stat.S_ISDIR((status := (folder := _folder()).stat()).st_mode):
        raise NotADirectoryError(folder)
    if not is_private(folder, status):
        warnings.warn(f"piragua does not use {folder} as its cache, since other users can write to it", stacklevel=1)
        raise PermissionError(folder)
    return folder


@functools.cache
def _compiler_digest() -> bytes:
    """Of our own code, which a version number would not tell apart while it is being worked on. It may be in a zip."""
    root, digest = importlib.resources.files(__name__.partition(".")[0]), hashlib.sha256()
    if not (modules := [module for folder in _COMPILER for module in _modules_in(root / folder)]):
        raise FileNotFoundError("without our own code at hand, an entry could be another release's")
    for module in modules:
        digest.update(module.read_bytes())
    return digest.digest()


def _modules_in(folder: Traversable) -> Iterator[Traversable]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _modules_in(entry)


def _write(folder: Path, recipe: str, content: bytes) -> Path:
    """By renaming, so that another process sees all of an entry or none."""
    path = folder / ((key := _key_of(recipe)).hex() + _SUFFIX)
    with tempfile.NamedTemporaryFile(dir=folder, suffix=_PARTIAL_SUFFIX, delete=False) as file:
        mark_in_use(file)
        file.write(_checksum(key, content) + content)
        rename_written(file, path)
    return path


def _trim(folder: Path) -> None:
    for partial in folder.glob(f"*{_PARTIAL_SUFFIX}"):
        with contextlib.suppress(OSError):
            remove_unused(partial)  # which fails while its writer lives
    with os.scandir(folder) as listing:
        entries = [(entry.stat(), entry.path) for entry in listing if entry.name.endswith(_SUFFIX)]
    total = 0
    for count, (status, path) in enumerate(sorted(entries, key=lambda entry: -entry[0].st_mtime_ns), 1):
        total += status.st_size
        if total > _MOST_BYTES or count > _MOST_ENTRIES:
            os.unlink(path)
