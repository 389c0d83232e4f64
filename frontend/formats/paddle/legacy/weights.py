"""Finds a legacy program's weights: all in one file, or each in a file that has its name."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath

import numpy as np

from .....ir.errors import FormatError
from ..parameters import COMBINED_NAMES, read_parameters
from .description import LegacyProgram, LegacyVariable


def read_weights(path: Path, program: LegacyProgram) -> dict[str, np.ndarray]:
    names = list(program.stored)
    if not names:
        return {}
    own = [path.with_suffix(".pdiparams")] if path.suffix else []
    candidates = [*own, *(path.with_name(name) for name in COMBINED_NAMES if name not in program.stored)]
    combined = next(filter(Path.is_file, candidates), None)
    if combined is None and any(_is_plain(name) and (path.parent / name).is_file() for name in names):
        return {name: _read_alone(path.parent, name) for name in names}
    return read_parameters(combined or next(iter(candidates), path.with_name(COMBINED_NAMES[0])), names)


def _is_plain(name: str) -> bool:
    """Whether a name, taken as a path, stays inside the folder on every system."""
    path = PureWindowsPath(name)
    return name.isprintable() and len(name.encode()) < 256 and not path.anchor and ".." not in path.parts


def _read_alone(folder: Path, name: str) -> np.ndarray:
    if not _is_plain(name):
        raise FormatError(f"parameter {name!r:.200} does not name a file inside the model's folder")
    if not (folder / name).is_file():
        raise FormatError(f"the model has a file for each parameter, but {name} is not beside it")
    return read_parameters(folder / name, [name])[name]


def check_fit(variable: LegacyVariable, weight: np.ndarray) -> None:
    """Element types and axes of one element are not compared: tools that rewrite models leave them as they were."""
    declared, stored = ([size for size in shape if size != 1] for shape in (variable.shape, weight.shape))
    if declared != stored and min(variable.shape, default=0) > 0:
        raise FormatError(
            f"the weights are another model's: {variable.name} is {list(weight.shape)} there, "
            f"and {list(variable.shape)} in the program"
        )
