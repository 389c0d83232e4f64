"""Loads a program, in whichever form it was saved."""

from __future__ import annotations

import os
from pathlib import Path

from ..ir import Program, parse
from ..ir.errors import FormatError
from .paddle import load_paddle

_FOREIGN = {
    ".pdmodel": "a program in Paddle's legacy format; save it again with Paddle 3, which writes a .json",
    ".pdparams": "training weights with no program; export the model with paddle.jit.save",
    ".onnx": "an ONNX model; piragua reads the .json that Paddle 3 saves",
}


def load(path: str | os.PathLike[str]) -> Program:
    """Read a Paddle program (its `.json`, its folder or its prefix, with the weights beside it) or `.pir` text."""
    file = _find_program(Path(path))
    suffix = file.suffix.lower()
    try:
        if suffix in _FOREIGN:
            raise FormatError(f"this is {_FOREIGN[suffix]}")
        return parse(file.read_text(encoding="utf-8-sig")) if suffix == ".pir" else load_paddle(file)
    except (FormatError, UnicodeDecodeError) as error:
        raise FormatError(f"{file}: {error}") from None
    except OSError as error:
        raise FormatError(f"{error.filename}: {error.strerror}") from None


def _find_program(path: Path) -> Path:
    if path.is_dir():
        return _program_in(path)
    if path.suffix == ".pdiparams":
        path = path.with_suffix("")
    candidates = [path, *(path.with_name(path.name + suffix) for suffix in (".json", ".pdmodel"))]
    return next((candidate for candidate in candidates if candidate.is_file()), path)


def _program_in(folder: Path) -> Path:
    """A published model's folder also holds JSON that is not a program, such as `config.json`."""
    texts = sorted(folder.glob("*.json"))
    with_weights = [file for file in texts if file.with_suffix(".pdiparams").exists()]
    programs = with_weights or [file for file in texts if b'"base_code"' in file.read_bytes()]
    programs = programs or sorted(file for file in folder.iterdir() if file.suffix.lower() in (".pir", *_FOREIGN))
    if len(programs) != 1:
        found = f"several: {', '.join(file.name for file in programs)}; name one" if programs else "none"
        raise FormatError(f"{folder}: expected one program in this folder, and found {found}")
    return programs[0]
