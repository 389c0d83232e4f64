"""Which ops may be dropped, merged or moved."""

from __future__ import annotations

from ..core.definition import Trait
from ..core.operations import Operation


def has_effect(op: Operation) -> bool:
    return any(inner.has(Trait.EFFECT) and not inner.has(Trait.TERMINATOR) for inner in op.walk())


def is_pure(op: Operation) -> bool:
    """Whether its results are all there is to the op, so that other values with those contents can replace it."""
    return not op.has(Trait.INTERFACE, Trait.EFFECT) and not op.symbols and not op.regions
