"""The feeds that `--feed`, `--random` and `--shape` stand for."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..executor.plan.demands import WrongGuess
from ..executor.run.feeds import Feeds
from ..ir import Program
from ..ir.core.types import TensorType, kind_of, real_type
from ..ir.dims import Atom, Expr, Symbol, evaluate, symbols_in
from ..ir.errors import FeedError
from .arrays import SINGLE_SUFFIX, read_array, read_arrays

Shapes = dict[str, tuple[int, ...]]


class OpenSizeError(FeedError):
    """Nothing that was given decides the shape of a feed."""


def feed_types(program: Program) -> dict[str, TensorType]:
    return {op["name"]: op.result.tensor.on(None) for op in program.feeds}


def gather_feeds(
    program: Program,
    files: Sequence[str] | None,
    random: bool,
    shapes: Sequence[str] | None,
    seed: int,
    recorded: Mapping[str, np.ndarray] | None,
) -> dict[str, np.ndarray]:
    """Files come first, and a later one wins. The other feeds are drawn if that is asked for, or are those recorded."""
    types, feeds = feed_types(program), {}
    for argument in files or ():
        name, file = (None, argument) if os.path.exists(argument) else _split_name(argument, types, "--feed")
        feeds |= read_feeds(Path(os.path.expanduser(file)), types, name)
    if random or shapes:
        feeds = _with_drawn(feeds, types, parse_shapes(shapes or (), types), seed)
    elif types and not files and not recorded:
        missing = f"feed {next(iter(types))!r} is missing; the program takes {_listing(types)}"
        raise FeedError(f"{missing}. Give --feed FILE, or --random")
    else:
        feeds = {**(recorded or {}), **feeds}
    expected = Feeds(program)
    with contextlib.suppress(WrongGuess):
        expected.sizes([array.shape for array in expected.convert_all(feeds)])  # refuse them before a long compile
    return feeds


def read_feeds(path: Path, types: Mapping[str, TensorType], name: str | None = None) -> dict[str, np.ndarray]:
    vet = functools.partial(_vet, types)
    if name is None and path.suffix.lower() != SINGLE_SUFFIX:
        arrays = read_arrays(path, vet)
    elif name is not None or len(types) == 1:
        name = next(iter(types)) if name is None else name
        arrays = {name: read_array(path, functools.partial(vet, name))}
    else:
        raise FeedError(f"{path}: an .npy does not say which feed it is, and the program takes {_listing(types)}")
    return {name: _retyped(array, types.get(name)) for name, array in arrays.items()}


def _vet(types: Mapping[str, TensorType], name: str, shape: tuple[int, ...]) -> None:
    if name not in types:
        raise FeedError(f"there is no feed {name!r}; the program takes {_listing(types)}")
    pairs = zip(types[name].shape, shape, strict=False)
    if len(shape) != types[name].rank or any(isinstance(dim, int) and dim != size for dim, size in pairs):
        raise FeedError(f"feed {name!r} must be {types[name]}, but has shape {list(shape)}")


def _retyped(array: np.ndarray, type: TensorType | None) -> np.ndarray:
    """NumPy saves bfloat16 as two raw bytes for each element."""
    if type and type.dtype.name == "bfloat16" and array.dtype == np.dtype("V2"):
        return array.view(type.dtype)
    return array


def parse_shapes(arguments: Sequence[str], types: Mapping[str, TensorType]) -> Shapes:
    shapes: Shapes = {}
    for argument in arguments:
        name, sizes = _split_name(argument, types, "--shape")
        if name is None and len(types) != 1:
            raise FeedError(f"--shape {argument}: say which feed, as in NAME=1,3; the program takes {_listing(types)}")
        if not re.fullmatch(r"\[?\s*(\d{1,18}(\s*[,x]\s*\d{1,18})*)?\s*\]?", sizes):
            raise FeedError(f"--shape {argument}: sizes are whole numbers with commas between them, as in 1,3,48,320")
        shapes[next(iter(types)) if name is None else name] = tuple(map(int, re.findall(r"\d+", sizes)))
    return shapes


def _split_name(argument: str, types: Mapping[str, TensorType], option: str) -> tuple[str | None, str]:
    """Names and paths may both hold `=`, so the name is looked for among the feeds."""
    if names := [name for name in types if argument.startswith(f"{name}=")]:
        name = max(names, key=len)
        return name, argument[len(name) + 1 :]
    if "=" in argument:
        subject = "file, and no such feed" if option == "--feed" else "feed"
        raise FeedError(f"{option} {argument}: there is no such {subject}; the program takes {_listing(types)}")
    return None, argument


def complete_shapes(types: Mapping[str, TensorType], given: Shapes) -> Shapes:
    """A size follows from the program or from another feed. Failing that, a first axis is a batch of 1."""
    sizes: dict[Atom, int] = {}
    for name, type in types.items():
        for dim, size in zip(type.shape, given.get(name, ()), strict=False):
            if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                sizes.setdefault(dim.atom, size)
    for dim in (dim for type in types.values() for dim in type.shape[:1]):
        if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
            sizes.setdefault(dim.atom, 1)
    return {name: given[name] if name in given else _shape_at(name, type, sizes) for name, type in types.items()}


def _shape_at(name: str, type: TensorType, sizes: dict[Atom, int]) -> tuple[int, ...]:
    shape = [evaluate(dim, sizes) if symbols_in(dim) <= sizes.keys() else None for dim in type.shape]
    if None in shape:
        hint = ",".join("N" if size is None else str(size) for size in shape)
        raise OpenSizeError(f"feed {name!r} is {type}: choose its sizes with --shape {name}={hint}")
    return tuple(max(size or 0, 0) for size in shape)


def _with_drawn(
    feeds: dict[str, np.ndarray], types: Mapping[str, TensorType], shapes: Shapes, seed: int
) -> dict[str, np.ndarray]:
    if both := sorted(feeds.keys() & shapes.keys()):
        raise FeedError(f"feed {both[0]!r} is given by both --feed and --shape")
    shapes = complete_shapes(types, shapes | {name: array.shape for name, array in feeds.items()})
    generator = np.random.default_rng(abs(seed))
    return {
        name: _draw(generator, shapes[name], type.dtype) for name, type in types.items() if name not in feeds
    } | feeds


def _draw(generator: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """0 and 1 make sense as indices and as masks alike."""
    try:
        if kind_of(dtype) == "c":
            return _draw(generator, (*shape, 2), real_type(dtype)).view(dtype)[..., 0]
        if kind_of(dtype) != "f":
            return generator.integers(2, size=shape, dtype=dtype)
        precision = np.float64 if dtype == np.float64 else np.float32
        return generator.standard_normal(shape, precision).astype(dtype, copy=False)
    except ValueError:
        raise FeedError(f"a feed of shape {list(shape)} is too large") from None


def _listing(types: Mapping[str, TensorType]) -> str:
    return ", ".join(f"{name}: {type}" for name, type in types.items()) or "nothing"
