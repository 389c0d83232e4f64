"""Keeps compiled code and lowered programs on disk. Whatever goes wrong here costs a compile, and no more."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

_MOST_BYTES, _MOST_ENTRIES = 256 << 20, 1024
_SUFFIX = ".kernels"
_DIGEST_BYTES = 32


def cached(recipe: str, produce: Callable[[], bytes]) -> bytes:
    """What `produce()` gave before for this recipe, or gives now."""
    if (content := find_entry(recipe)) is None:
        store_entry(recipe, content := produce())
    return content


def find_entry(recipe: str) -> bytes | None:
    """A recipe names all that shaped the entry, but for the compiler itself."""
    key = _key_of(recipe)
    with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
        path = _folder() / (key.hex() + _SUFFIX)
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == _checksum(key, content := entry[_DIGEST_BYTES:]):
            with contextlib.suppress(OSError):
                path.touch()  # the least recently used entries go first
            return content
    return None


def store_entry(recipe: str, content: bytes) -> None:
    key = _key_of(recipe)
    with contextlib.suppress(OSError, RuntimeError):
        _write(_folder() / (key.hex() + _SUFFIX), _checksum(key, content) + content)
        _trim(_folder())


def _key_of(recipe: str) -> bytes:
    return hashlib.sha256(_compiler_digest() + recipe.encode(errors="backslashreplace")).digest()


def _checksum(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()


def _folder() -> Path:
    if chosen := os.environ.get("PIRAGUA_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "piragua"


@functools.cache
def _compiler_digest() -> bytes:
    """Of our own source, which a version number would not tell apart while it is being worked on."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for path in sorted(path for layer in ("ir", "kernels", "executor") for path in (root / layer).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _write(path: Path, entry: bytes) -> None:
    """By renaming, so that another process sees all of an entry or none."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as file:
        file.write(entry)
    os.replace(file.name, path)


def _trim(folder: Path) -> None:
    entries = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.name.endswith(_SUFFIX)]
    total = 0
    for count, (status, path) in enumerate(sorted(entries, key=lambda entry: -entry[0].st_mtime_ns), 1):
        total += status.st_size
        if total > _MOST_BYTES or count > _MOST_ENTRIES:
            os.unlink(path)
