"""Takes scatters out of the primitives again, for a target whose threads cannot make updates in order."""

from __future__ import annotations

from typing import Any

from ...core.builder import Builder
from ...core.definition import Trait
from ...core.operations import Operation
from ...dialects.primitive import is_primitive, primitive_of
from ...rewriting import RuleSet
from .outlining import inline_body

leave_scatters_to_the_library = RuleSet("leave_scatters_to_the_library")


@leave_scatters_to_the_library.rule()
def unfuse(op: Operation, b: Builder) -> Any:
    """The ops inside a fusion are rewritten before it is, so one that held a scatter now holds library ops."""
    if op.has(Trait.SCATTER):
        return primitive_of(op).to_pd(b, op)
    holds_others = op.has(Trait.ISOLATED) and not all(map(is_primitive, op.body.ops_before_yield))
    return inline_body(op, b) if holds_others else None
