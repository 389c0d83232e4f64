"""What the rules share: reading the inputs that are settings, and the commonest views."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ....ir import dims
from ....ir.core.attributes import Dims, Floats, Ints
from ....ir.core.inference import normal_axis
from ....ir.core.operations import Value
from ....ir.core.types import FLOAT32, is_half, kind_of
from ....ir.dims import Dim
from ....ir.errors import ShapeError, UnsupportedError
from .folding import FoldingBuilder

# An attribute in the older opsets, and an input in the newer.
IntsOrValue = Ints | Value | None
FloatsOrValue = Floats | Value | None


def known_numbers(b: FoldingBuilder, given: Value | Sequence[Any] | None, what: str) -> tuple[Any, ...]:
    """The elements of a setting that decides what is compiled, such as an axis. An absent one has none."""
    if not isinstance(given, Value):
        return tuple(given or ())
    if (array := b.array_of(given)) is None:
        raise UnsupportedError(f"{what} must be constant, and not be fed or computed during the run")
    return tuple(array.ravel().tolist())


def known_number(b: FoldingBuilder, given: Value | None, what: str, default: Any = None) -> Any:
    (number,) = known_numbers(b, given, what) or (default,)
    return number


def sizes_in(b: FoldingBuilder, given: Value | Sequence[Dim] | None) -> Dims:
    """The integers of a setting, as dims. Those that depend on data become symbols, which a run reads."""
    if not isinstance(given, Value):
        return tuple(given or ())
    if given.tensor.size == 0:
        return ()
    if kind_of(given.dtype) not in "iu":
        raise ShapeError(f"sizes must be integers, not {given.type}")
    if (array := b.array_of(given)) is not None:
        return tuple(array.ravel().tolist())
    contents = given.contents if given.contents is not None else b.builtin.read_dims(given).contents
    return tuple(contents.flat)


def size_in(b: FoldingBuilder, given: Value) -> Dim:
    (size,) = sizes_in(b, given)
    return size


def axis_of(axis: int, x: Value) -> int:
    if not x.rank:
        raise ShapeError("a 0-d tensor has no axis")
    return normal_axis(axis, x.rank)


def reshaped(b: FoldingBuilder, x: Value, shape: Iterable[Dim]) -> Value:
    shape = tuple(shape)
    return x if shape == x.shape else b.reshape(x, shape, exact=True)


def expanded(b: FoldingBuilder, x: Value, shape: Iterable[Dim]) -> Value:
    shape = tuple(shape)
    return x if shape == x.shape else b.expand(x, shape, exact=True)


def converted(b: FoldingBuilder, x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype else b.cast(x, dtype)


def widened(b: FoldingBuilder, x: Value) -> Value:
    """One op rounds once, so a rule of several steps computes halves in float32."""
    return b.cast(x, FLOAT32) if is_half(x.dtype) else x


def on_axis(b: FoldingBuilder, vector: Value, axis: int, rank: int) -> Value:
    """A vector, shaped to broadcast along one axis of a tensor of this rank."""
    return reshaped(b, vector, [vector.tensor.size if number == axis else 1 for number in range(rank)])


def positions(b: FoldingBuilder, size: Dim, axis: int = 0, rank: int = 1, dtype: Any = "int64") -> Value:
    """The numbers from 0 up, shaped to broadcast along one axis of a tensor of this rank."""
    return on_axis(b, b.arange(0, size, 1, dtype), axis, rank)


def cut(b: FoldingBuilder, x: Value, axis: int, start: Dim, end: Dim) -> Value:
    return b.slice(x, [start], [end], [axis])


def picked(b: FoldingBuilder, x: Value, axis: int, index: Dim) -> Value:
    """`x` at one index of an axis, without that axis."""
    return b.slice(x, [index], [index + 1], [axis], [axis])


def moved_axis(b: FoldingBuilder, x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(axis_of(target, x), order.pop(axis_of(source, x)))
    return x if order == sorted(order) else b.transpose(x, order)


def padded(b: FoldingBuilder, x: Value, margins: dict[int, tuple[Dim, Dim]], fill: Any = 0) -> Value:
    """`margins` has what comes before and after each padded axis. A negative amount crops what was padded."""
    amounts = [amount for axis in range(x.rank) for amount in margins.get(axis, (0, 0))]
    shape = [size + sum(margins.get(axis, ())) for axis, size in enumerate(x.shape)]
    for keep in (dims.maximum, dims.minimum):
        paddings = [keep(amount, 0) for amount in amounts]
        x = b.pad(x, fill, paddings) if any(amount != 0 for amount in paddings) else x
    return reshaped(b, x, shape)


def fitted(b: FoldingBuilder, x: Value, axis: int, size: Dim) -> Value:
    """`x` with an axis cut short, or filled up with zeros."""
    return padded(b, x, {axis: (0, size - x.shape[axis])})
