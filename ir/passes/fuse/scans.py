"""Takes scans out of the primitives again, for a target whose kernels cannot hold one."""

from __future__ import annotations

from typing import Any

from ...core.builder import Builder
from ...core.definition import Trait
from ...core.operations import Operation
from ...dialects.pd_op.reduce.scans import cumsum
from ...dialects.primitive import primitive_of
from ...rewriting import RuleSet
from .outlining import inline_body

leave_scans_to_the_library = RuleSet("leave_scans_to_the_library")


@leave_scans_to_the_library.rule()
def unfuse(op: Operation, b: Builder) -> Any:
    """The ops inside a fusion are rewritten before it is, so one that held a scan now holds a library op."""
    if op.has(Trait.SCAN):
        return primitive_of(op).to_pd(b, op)
    has_scan = op.has(Trait.ISOLATED) and any(inner.definition is cumsum for inner in op.body.ops)
    return inline_body(op, b) if has_scan else None
