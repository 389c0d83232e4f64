"""Control flow within a region."""

from __future__ import annotations

from ..definition import Trait, cf
from ..types import Type


@cf.define(Trait.INTERFACE, Trait.EFFECT)
def yield_(values: tuple[Type, ...]) -> tuple[()]:
    return ()
