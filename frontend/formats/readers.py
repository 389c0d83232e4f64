"""Finds a program among a user's files, and loads it in whichever form it was saved."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ...ir import Program
from ...ir.core import limits
from ...ir.errors import Error, FormatError
from ...ir.forking import no_fork
from ...ir.garbage import few_collections
from .disk import AnyPath, reading
from .onnx import load_onnx
from .paddle import load_paddle
from .paddle.parameters import COMBINED_NAMES
from .saved import Recording, load_container, load_text, save

__all__ = ["find_program", "is_legacy", "load", "load_recording", "save"]

_LEGACY = (".pdmodel", "__model__", "model")  # the last is what PaddleOCR's first models are called
# By suffix, or by whole name for a file that has none.
_FOREIGN = {
    ".pdparams": "training weights, pickled, with no program; export the model with paddle.jit.save",
    ".pdiparams": "the weights of a Paddle model, with no .json or .pdmodel of the same name beside them",
    ".tar": "an archive; unpack it, and name the model's folder",
}
# By suffix. Each takes the file, and whether a run that was recorded with the program is wanted.
_READERS: dict[str, Callable[[Path, bool], Recording]] = {
    ".json": lambda file, with_run: Recording(load_paddle(file), {}, {}, None),
    **dict.fromkeys(_LEGACY, lambda file, with_run: Recording(_load_legacy(file), {}, {}, None)),
    ".piragua": lambda file, with_run: load_container(file, with_run=with_run),
    ".safetensors": lambda file, with_run: load_container(file, with_run=with_run),
    ".onnx": lambda file, with_run: Recording(load_onnx(file), {}, {}, None),
    ".pir": lambda file, with_run: Recording(load_text(file), {}, {}, None),
}
_PROGRAM_SUFFIXES = (".json", ".piragua", ".pir", ".pdmodel", ".onnx")  # in the order in which a prefix is tried


def load(path: AnyPath) -> Program:
    """Read a Paddle or ONNX model (by its file, its folder or its prefix), a `.piragua` file or `.pir` text."""
    return _load(path, with_run=False).program


def load_recording(path: AnyPath) -> Recording:
    return _load(path, with_run=True)


@few_collections()
def _load(path: AnyPath, *, with_run: bool) -> Recording:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise Error(f"load takes the path of a program, not {path!r:.80}")
    with reading(path):
        file = find_program(Path(path))
    with reading(file):
        kind = _kind_of(file)
        if kind in _FOREIGN and file.exists():
            raise FormatError(f"this is {_FOREIGN[kind]}")
        return _READERS.get(kind, _READERS[".json"])(file, with_run)


def _load_legacy(file: Path) -> Program:
    with no_fork:  # those who read no such file should not wait for its tables of ops
        from .paddle.legacy import load_legacy

    return load_legacy(file)


def _kind_of(file: Path) -> str:
    return (file.suffix or file.name).lower()


def is_legacy(file: Path) -> bool:
    return _kind_of(file) in _LEGACY


def find_program(path: Path) -> Path:
    """Weights stand for the program beside them. A prefix wins over a folder of its name that holds no program."""
    if path.is_dir() and (programs := _programs_in(path)):
        if len(programs) > 1:
            raise FormatError(f"this folder holds several programs; name one: {', '.join(p.name for p in programs)}")
        return programs[0]
    if _kind_of(path) in (".pdiparams", ".safetensors"):
        suffixes = (".pir",) if _kind_of(path) == ".safetensors" else (".json", ".pdmodel")
        candidates = [path.with_suffix(suffix) for suffix in suffixes]
    elif path.name in COMBINED_NAMES:
        candidates = [path.with_name(name) for name in _LEGACY[1:]]
    else:
        candidates = [path, *(Path(f"{path}{suffix}") for suffix in _PROGRAM_SUFFIXES)]
    found = next((candidate for candidate in candidates if candidate.is_file()), path)
    if found.is_dir():
        raise FormatError("this folder holds no program: no .json of Paddle's, .pdmodel, .onnx, .piragua or .pir")
    return found


def _programs_in(folder: Path) -> list[Path]:
    """The likeliest kind that is there. A published model's folder also holds JSON such as `config.json`."""
    files = sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
    texts = [file for file in files if _kind_of(file) == ".json"]
    paddle = [file for file in texts if file.with_suffix(".pdiparams").exists()] or list(filter(_is_paddle, texts))
    legacy = [file for file in files if is_legacy(file)]
    others = ([file for file in files if _kind_of(file) == kind] for kind in (".piragua", ".pir", ".onnx", *_FOREIGN))
    return paddle or legacy or next(filter(None, others), [])


def _is_paddle(file: Path) -> bool:
    with file.open("rb") as opened:
        return b'"base_code"' in opened.read(limits.TEXT_BYTES.most).replace(b"\0", b"")  # UTF-16 pads with zeros
