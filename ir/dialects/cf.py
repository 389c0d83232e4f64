"""Control flow within a region."""

from __future__ import annotations

from ..core.definition import Trait, cf
from ..core.types import Type


@cf.define(Trait.INTERFACE, Trait.EFFECT, Trait.TERMINATOR)
def yield_(values: tuple[Type, ...]) -> tuple[()]:
    return ()
