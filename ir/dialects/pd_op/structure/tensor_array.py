"""Lists of tensors. They are values like any other: a write makes a new list."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import Inference, normal_axis, require_kind
from ....core.types import INT64, ArrayType, TensorType, Type
from ....errors import ShapeError


def _array(array: Type) -> ArrayType:
    if not isinstance(array, ArrayType):
        raise ShapeError(f"expected a tensor array, not {array}")
    return array


def _element(check: Inference, array: Type) -> TensorType:
    array = _array(array)
    if array.dtype is None:
        raise ShapeError("the array is read, but nothing is ever written to it before")
    return TensorType([check.unknown() if size is None else size for size in array.sizes], array.dtype)


def _check_index(check: Inference, index: TensorType) -> None:
    check.equal(require_kind(index, "iu", "an index").size, 1, "an index is one integer")


@pd_op.define()
def create_array() -> ArrayType:
    return ArrayType()


@pd_op.define()
def array_length(array: Type) -> TensorType:
    _array(array)
    return TensorType([1], INT64)


@pd_op.define()
def array_write(check: Inference, array: Type, x: TensorType, index: TensorType) -> ArrayType:
    _check_index(check, index)
    return _array(array).joined(ArrayType(x.dtype, x.shape))


@pd_op.define()
def array_read(check: Inference, array: Type, index: TensorType) -> TensorType:
    _check_index(check, index)
    return _element(check, array)


pd_op.define(name="slice_array_dense")(array_read.infer)


@pd_op.define()
def array_pop(check: Inference, array: Type, *, index: int = -1) -> tuple[ArrayType, TensorType]:
    return _array(array), _element(check, array)


@pd_op.define()
def array_to_tensor(check: Inference, array: Type, *, axis: int = 0, use_stack: bool = False) -> TensorType:
    sizes = _array(array).sizes
    axis = normal_axis(axis, len(sizes) + use_stack)
    return _element(check, ArrayType(_array(array).dtype, (*sizes[:axis], None, *sizes[axis + (not use_stack) :])))
