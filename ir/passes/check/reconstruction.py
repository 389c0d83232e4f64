"""Spells each `cinn_op` primitive in `pd_op` ops again. No result changes, but for the order of a sum's terms."""

from __future__ import annotations

from ...analysis.fusability import fused_ops
from ...core.builder import Builder, Program
from ...core.operations import Operation, Value
from ...dialects.primitive import is_primitive, primitive_of
from ...rewriting import rewrite


def convert_to_pd(program: Program) -> None:
    fused = fused_ops(program)
    rewrite(program, lambda op: [spell_in_pd] if is_primitive(op) and op not in fused else [])


def spell_in_pd(op: Operation, b: Builder) -> Value | None:
    return primitive_of(op).to_pd(b, op)
