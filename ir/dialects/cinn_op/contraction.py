"""The primitive behind matrix products and convolutions."""

from __future__ import annotations

import string
from collections.abc import Sequence

from ...core.builder import Builder
from ...core.definition import Trait, cinn_op
from ...core.inference import Inference, common_dtype, require_kind, require_one_for_each_axis
from ...core.operations import Operation, Value
from ...core.types import Index, Shape, TensorType, size_of
from ...dims import Dim
from ...errors import ShapeError
from ..error_bounds import SHORTEST_BLOCK, Bounds, Summation, exact_if_certain, is_integer, summed
from ..primitive import Reduction
from ..scalars import SUM, Combiner

ACCUMULATORS = {"float16": "float32", "bfloat16": "float32", "int8": "int32", "uint8": "int32"}  # by stored type
_HELD_BY = {"int32": {"int8", "uint8"}, "float32": {"int8", "uint8", "int16", "float16", "bfloat16", "float32"}}


def split_equation(equation: str) -> tuple[str, str, str]:
    labels = equation.replace("->", ",").split(",")
    if len(labels) != 3 or any(len(set(part)) != len(part) for part in labels):
        raise ShapeError(f"{equation!r} is not of the form 'ik,kj->ij'")
    return labels[0], labels[1], labels[2]


class Contract(Reduction):
    trait = Trait.CONTRACTION

    def shape_rule(
        self, check: Inference, x: TensorType, y: TensorType, *, equation: str, dtype: str | None = None
    ) -> TensorType:
        """An einsum of two operands. Unlike a multiply and a sum, it may round each multiply-add once.

        With a `dtype`, the operands may be stored in narrower types, and are multiplied and summed in that type.
        """
        *operand_labels, result_labels = split_equation(equation)
        sizes: dict[str, Dim] = {}
        for labels, operand in zip(operand_labels, (x, y), strict=True):
            require_one_for_each_axis(operand.rank, labels)
            for label, size in zip(labels, operand.shape, strict=True):
                sizes[label] = check.equal(sizes.get(label, size), size, "contracted sizes must agree")
        if not set(result_labels) <= set(sizes):
            raise ShapeError(f"the result of {equation!r} has an axis that no operand has")
        if dtype is not None and not {x.dtype.name, y.dtype.name} <= _HELD_BY.get(dtype, set()):
            raise ShapeError(f"products of {x.dtype} and {y.dtype} cannot be summed in {dtype}")
        return TensorType([sizes[label] for label in result_labels], dtype or common_dtype(require_kind(x, "iuf"), y))

    def inner_extents(self, op: Operation) -> Shape:
        return tuple(_contracted(op).values())

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        *operands, result = split_equation(op["equation"])
        positions = dict(zip([*result, *_contracted(op)], index + inner, strict=True))
        return [tuple(positions[label] for label in labels) for labels in operands]

    def combiner(self, op: Operation) -> Combiner:
        return SUM

    def to_pd(self, b: Builder, op: Operation) -> Value:
        """A contraction's labels are any characters, and those of `einsum` are letters."""
        parts = split_equation(op["equation"])
        letters = dict(zip(dict.fromkeys("".join(parts)), string.ascii_letters, strict=False))
        left, right, result = ("".join(letters[label] for label in part) for part in parts)
        working = "float64" if op["dtype"] == "int32" else op["dtype"]  # as exact for bytes, and BLAS has it
        total = b.einsum([b.cast(x, working) if working else x for x in op.operands], f"{left},{right}->{result}")
        return b.cast(b.cast(total, "int64"), "int32") if op["dtype"] == "int32" else total

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        if is_integer(op):
            return exact_if_certain(b, op, operands, b.any)
        if op["dtype"]:
            operands = [_widened(b, operand, op["dtype"]) for operand in operands]
            op = b.cinn.contract(*(operand.value for operand in operands), op["equation"]).producer
        terms, labels = size_of(self.inner_extents(op)), split_equation(op["equation"])[1]
        taps = [axis for axis, label in enumerate(labels) if label in _contracted(op)]
        shared = summation.shared_taps(taps, op.result.dtype)
        return summed(b, op, operands, terms, summation.longest_chain + terms // SHORTEST_BLOCK, shared)


def _contracted(op: Operation) -> dict[str, Dim]:
    """The size of each axis that is summed over, by its label."""
    left, right, result = split_equation(op["equation"])
    sizes = zip(left + right, op.operands[0].shape + op.operands[1].shape, strict=True)
    return {label: size for label, size in sizes if label not in result}


def _widened(b: Builder, x: Bounds, dtype: str) -> Bounds:
    wide = {end: b.cast(end, dtype) for end in dict.fromkeys(x)}
    return Bounds(*map(wide.__getitem__, x))


contract = cinn_op.add(Contract("contract"))
