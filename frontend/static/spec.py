"""What an array argument may be."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ...ir.core.types import element_type
from ...ir.errors import ShapeError


@dataclass(frozen=True, init=False)
class InputSpec:
    """The shape and element type of an array argument of a `to_static` function.

    A dim is a number, None (or -1) for any size, or a name for a size that several arguments share. `name` is the
    feed's name in the program; it defaults to the parameter's.
    """

    shape: tuple[int | str | None, ...]
    dtype: np.dtype
    name: str | None

    def __init__(
        self, shape: Sequence[int | str | None], dtype: DTypeLike = "float32", name: str | None = None
    ) -> None:
        vars(self).update(shape=tuple(map(_checked_dim, shape)), dtype=element_type(dtype), name=name)


def _checked_dim(dim: int | str | None) -> int | str | None:
    if dim is None or dim == -1:
        return None
    if isinstance(dim, str) and re.fullmatch(r"[A-Za-z_]\w*", dim, flags=re.ASCII):
        return dim
    if isinstance(dim, int | np.integer) and dim >= 0:
        return operator.index(dim)
    raise ShapeError(f"a dim is a size, None or an identifier, not {dim!r}")


def sizes_of(specs: Sequence[InputSpec], shapes: Sequence[tuple[int, ...]]) -> dict[str, int] | None:
    """The size of each named dim, or None if the shapes do not fit."""
    sizes: dict[str, int] = {}
    for spec, shape in zip(specs, shapes, strict=True):
        if len(shape) != len(spec.shape):
            return None
        for dim, size in zip(spec.shape, shape, strict=True):
            if dim is not None and size != (sizes.setdefault(dim, size) if isinstance(dim, str) else dim):
                return None
    return sizes
