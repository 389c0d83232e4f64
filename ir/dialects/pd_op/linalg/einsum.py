"""Einstein summation, as a chain of contractions."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence

from .... import dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Value
from ....core.types import TensorType
from ....dims import Dim
from ....errors import ShapeError

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"


def spelled_out(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with letters for an ellipsis and with an implicit result."""
    equation = equation.replace(" ", "")
    left, arrow, result = equation.partition("->")
    terms = left.split(",")
    if not re.fullmatch(rf"{_TERM}(,{_TERM})*(->{_TERM})?", equation) or len(terms) != len(ranks):
        raise ShapeError(f"{equation!r} is not an equation for {len(ranks)} operands")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if any(count < 0 or (count and "..." not in term) for term, count in zip(terms, hidden, strict=True)):
        raise ShapeError(f"{equation!r} does not fit operands of ranks {list(ranks)}")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(hidden)]
    if not arrow:
        result = "..." + "".join(sorted(label for label in left if label.isalpha() and left.count(label) == 1))
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)]
    result = result.replace("...", spare)
    if len(set(result)) != len(result) or not set(result) <= set("".join(terms)):
        raise ShapeError(f"the result of {equation!r} repeats a label, or has one that no operand has")
    return terms, result


@pd_op.define()
def einsum(check: Inference, xs: tuple[TensorType, ...], *, equation: str) -> TensorType:
    """Axes of one label broadcast between operands, and within one operand they take its diagonal."""
    dtype, (terms, result) = common_dtype(*xs), spelled_out(equation, [x.rank for x in xs])
    sizes: dict[str, Dim] = {}
    for term, x in zip(terms, xs, strict=True):
        for label, size in zip(term, x.shape, strict=True):
            check.equal(size, x.shape[term.index(label)], "a diagonal's axes have one size")
            (sizes[label],) = check.broadcast((sizes.get(label, 1),), (size,))
    return require_kind(TensorType([sizes[label] for label in result], dtype), "iufc")


@einsum.decomposition
def _(b: Builder, xs: tuple[Value, ...], *, equation: str) -> Value:
    terms, result = spelled_out(equation, [x.rank for x in xs])
    (x, labels), *others = (_diagonals(b, *pair) for pair in zip(xs, terms, strict=True))
    for number, (y, other) in enumerate(others):
        needed = result + "".join(terms[number + 2 :])
        kept = "".join(label for label in dict.fromkeys(needed) if label in labels + other)
        x, labels = _contracted(b, x, labels, y, other, kept), kept
    if summed := [axis for axis, label in enumerate(labels) if label not in result]:
        x, labels = b.cinn.reduce_sum(x, summed), "".join(label for label in labels if label in result)
    return b.transpose(x, [labels.index(label) for label in result])


def _diagonals(b: Builder, x: Value, labels: str) -> tuple[Value, str]:
    for label in labels:
        while labels.count(label) > 1:
            first = labels.index(label)
            x, labels = b.diagonal(x, 0, first, labels.index(label, first + 1)), labels.replace(label, "", 2) + label
    return x, labels


def _contracted(b: Builder, x: Value, left: str, y: Value, right: str, kept: str) -> Value:
    sizes: dict[str, Dim] = {}
    for label, size in zip(left + right, x.shape + y.shape, strict=True):
        sizes[label] = dims.broadcast(sizes.get(label, 1), size)
    x, y = (b.cinn.broadcast(operand, [sizes[label] for label in term]) for operand, term in ((x, left), (y, right)))
    return b.cinn.contract(x, y, f"{left},{right}->{kept}")
