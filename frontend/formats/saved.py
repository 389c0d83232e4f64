"""Our own formats: a `.piragua` file, and `.pir` text with a `.safetensors` beside it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...ir import Program, parse, verify
from ...ir.core import limits
from ...ir.core.builder import clone
from ...ir.core.operations import Block
from ...ir.core.weights import sealed
from ...ir.dialects.builtin import host_functions
from ...ir.errors import Error, FormatError, NotFoundError, UnsupportedError
from ...ir.passes.fuse.outlining import dissolve_groups
from ...ir.text import to_text
from ...ir.text.versions import FORMAT, check_format, is_lasting
from .disk import AnyPath, read_text, writing_atomically
from .tensor_files import TensorFile, open_tensors, storable, write_tensors

_FORMAT_KEY, _PROGRAM_KEY, _SEED_KEY = "piragua.format", "piragua.program", "piragua.seed"
_METADATA_KEY = "piragua.metadata"
_SEED = re.compile(r"-?[0-9]{1,100}")
_AWKWARD_NAME = re.compile(r'\A"|\A__metadata__\Z|@(feed|fetch)\Z|[\ud800-\udfff]')


class Recording(NamedTuple):
    """A program, and as much of a run as was saved with it."""

    program: Program
    feeds: dict[str, np.ndarray]
    fetches: dict[str, np.ndarray]
    seed: int | None


def save(
    program: Program,
    path: AnyPath,
    *,
    feeds: Mapping[str, Any] | None = None,
    fetches: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> None:
    """Write a `.piragua` file, or `.pir` text with any weights in a `.safetensors` beside it, atomically.

    A `.piragua` file opens in every later release. It can also record a run: its `feeds` and `fetches`, which are
    arrays by name, and its `seed`.
    """
    if not isinstance(program, Program):
        raise Error(f"save takes a Program and then a path, not a {type(program).__name__}")
    path = Path(path)
    if path.suffix.lower() not in (".piragua", ".pir"):
        raise Error(f"{path}: the name of a saved program must end in .piragua or .pir")
    if functions := host_functions(program.block):
        raise Error(
            f"{path}: this program calls {functions[0].name} in Python, so it cannot be saved: files never name code "
            "to run. Move that call out of the function"
        )
    verify(program)
    if path.suffix.lower() == ".piragua":
        _save_container(program, path, feeds, fetches, seed)
    elif feeds or fetches or seed is not None:
        raise Error(f"{path}: a .pir file cannot record a run; use a .piragua file")
    else:
        _save_text(program, path)


def _save_container(program: Program, path: Path, feeds: Any, fetches: Any, seed: int | None) -> None:
    metadata = {_FORMAT_KEY: str(FORMAT), _PROGRAM_KEY: _readable_text(_lasting(program), locations=True)}
    metadata |= _metadata_entry(program)
    if seed is not None:
        if not isinstance(seed, int | np.integer) or not _SEED.fullmatch(str(seed)):
            raise Error(f"a seed is an integer of at most 100 digits, not {seed!r}")
        metadata[_SEED_KEY] = str(seed)
    arrays = _weights_of(program)
    arrays |= _recorded("feed", feeds, program.feed_names) | _recorded("fetch", fetches, program.fetch_names)
    with writing_atomically(path) as temporary:
        write_tensors(temporary, arrays, metadata)


def _save_text(program: Program, path: Path) -> None:
    text, weights = _readable_text(program, locations=False), _weights_of(program)
    with writing_atomically(path) as temporary:  # neither file moves into place until both are written
        temporary.write_bytes(text.encode())
        if weights:
            with writing_atomically(path.with_suffix(".safetensors")) as beside:
                write_tensors(beside, weights, _metadata_entry(program) or None)


def _metadata_entry(program: Program) -> dict[str, str]:
    metadata = program.metadata
    if not isinstance(metadata, Mapping) or not all(isinstance(each, str) for each in (*metadata, *metadata.values())):
        raise Error("a program's metadata is a dict of strings, by strings")
    text = json.dumps(dict(metadata))
    limits.TEXT_BYTES.check(len(text))
    return {_METADATA_KEY: text} if metadata else {}


def _read_metadata(file: TensorFile) -> dict[str, str]:
    try:
        metadata = json.loads(file.metadata.get(_METADATA_KEY, "{}"))
    except (ValueError, RecursionError):
        metadata = None
    if not isinstance(metadata, dict) or not all(isinstance(text, str) for text in metadata.values()):
        raise FormatError("its metadata is not a JSON object of strings")
    return metadata


def _lasting(program: Program) -> Program:
    """How ops are grouped is each release's own choice, so groups that were made by hand are opened."""
    if not is_lasting(program):
        dissolve_groups(program := clone(program))
    if not is_lasting(program):
        raise UnsupportedError(
            "a .piragua file holds a program as it was before compiling; save that one, or this one as .pir text"
        )
    return program


def _readable_text(program: Program, *, locations: bool) -> str:
    """Nothing is written that a reader would refuse for its size."""
    limits.OPS.check(sum(1 for _ in program.block.walk()))
    limits.REGION_DEPTH.check(_depth_of(program.block))
    text = to_text(program, locations=locations) + "\n"
    limits.TEXT_BYTES.check(len(text.encode()))
    return text


def _depth_of(block: Block) -> int:
    return max((1 + _depth_of(region) for op in block.ops for region in op.regions), default=0)


def _key(name: str, role: str = "") -> str:
    """A name is its own key, unless it could be mistaken or has no UTF-8. Then it is quoted, as in JSON."""
    return (json.dumps(name) if _AWKWARD_NAME.search(name) else name) + (role and f"@{role}")


def _weights_of(program: Program) -> dict[str, np.ndarray]:
    weights = {}
    for op in program.ops_named("builtin.parameter"):
        name = op["name"]
        if name not in program.weights:
            raise NotFoundError(f"the program has no weights for its parameter {name!r}")
        weights[_key(name)] = array = storable(program.weights[name], f"parameter {name!r}")
        if (array.shape, array.dtype) != (op.result.shape, op.result.dtype):
            raise Error(f"parameter {name!r} must be {op.result.type}, but is {array.dtype}{list(array.shape)}")
    return weights


def _recorded(role: str, arrays: Mapping[str, Any] | None, names: Sequence[str]) -> dict[str, np.ndarray]:
    if arrays is None:
        return {}
    if not isinstance(arrays, Mapping):
        raise Error(f"each {role} is recorded by its name, in a dict, not in a {type(arrays).__name__}")
    if unknown := [name for name in arrays if name not in names]:
        raise NotFoundError(f"there is no {role} {unknown[0]!r}; there are: {', '.join(names) or 'none'}")
    return {_key(name, role): storable(array, f"{role} {name!r}") for name, array in arrays.items()}


def load_container(path: Path, *, with_run: bool) -> Recording:
    with open_tensors(path) as file:
        if _FORMAT_KEY not in file.metadata:
            raise FormatError("this safetensors file holds arrays, and no program")
        check_format(file.metadata[_FORMAT_KEY])
        program, seed = parse(file.metadata.get(_PROGRAM_KEY, "")), file.metadata.get(_SEED_KEY)
        if seed is not None and not _SEED.fullmatch(seed):
            raise FormatError("its seed is not an integer")
        program.metadata = _read_metadata(file)
        _load_weights(program, file, "the file")
        feeds = _load_recorded("feed", file, program.feed_names if with_run else ())
        fetches = _load_recorded("fetch", file, program.fetch_names if with_run else ())
    return Recording(program, feeds, fetches, None if seed is None else int(seed))


def load_text(path: Path) -> Program:
    program, beside = parse(read_text(path)), path.with_suffix(".safetensors")
    if count := len(program.ops_named("builtin.parameter")):
        if not beside.is_file():
            raise FormatError(f"the program has {count} parameters, but {beside.name} is not beside it")
        with open_tensors(beside, beside.name) as file:
            program.metadata = _read_metadata(file)
            _load_weights(program, file, beside.name)
    return program


def _load_weights(program: Program, file: TensorFile, subject: str) -> None:
    for op in program.ops_named("builtin.parameter"):
        name = op["name"]
        if _key(name) not in file.keys:
            raise FormatError(f"{subject} lacks parameter {name!r}: the weights are another model's")
        if name not in program.weights:
            program.weights[name] = sealed(file.read(_key(name)))
        weight = program.weights[name]
        if (weight.shape, weight.dtype) != (op.result.shape, op.result.dtype):
            raise FormatError(
                f"the weights are another model's: {name!r} is {weight.dtype}{list(weight.shape)} in {subject}, "
                f"and {op.result.type} in the program"
            )


def _load_recorded(role: str, file: TensorFile, names: Sequence[str]) -> dict[str, np.ndarray]:
    return {name: file.read(_key(name, role)) for name in names if _key(name, role) in file.keys}
