"""Matrix products, and determinants."""

from __future__ import annotations

from .....ir.core.operations import Value
from .....ir.core.types import FLOAT64, kind_of
from ..folding import FoldingBuilder
from ..operands import converted, expanded, widened
from ..rules import rule


@rule("MatMul")
def matmul(b: FoldingBuilder, x: Value, y: Value) -> Value:
    return b.matmul(x, y)


@rule("Gemm")
def gemm(
    b: FoldingBuilder,
    x: Value,
    y: Value,
    addend: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Value:
    """As in BLAS, a `beta` of zero leaves the addend unread."""
    is_fractional = kind_of(x.dtype) != "f" and not (alpha.is_integer() and beta.is_integer())

    def scaled(term: Value, factor: float) -> Value:
        term = b.cast(term, FLOAT64) if is_fractional else widened(b, term)
        return term if factor == 1 else term * factor

    total = scaled(b.matmul(widened(b, x), widened(b, y), transA, transB), alpha)
    if addend and beta:
        total = total + expanded(b, scaled(addend, beta), total.shape)
    return converted(b, total, x.dtype)


@rule("Einsum")
def einsum(b: FoldingBuilder, *xs: Value, equation: str) -> Value:
    return b.einsum(xs, equation)


@rule("Det")
def determinant(b: FoldingBuilder, x: Value) -> Value:
    return converted(b, b.det(widened(b, x)), x.dtype)
