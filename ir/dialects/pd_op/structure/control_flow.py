"""Branches and loops. Their regions read outer values freely, and end in `cf.yield`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, require_kind
from ....core.operations import Block, Value
from ....core.types import ArrayType, TensorType, Type, dims_of, size_of
from ....dims import Dim, Expr, Symbol, symbols_in
from ....errors import ShapeError, UnsupportedError
from ..creation import full


def joined(first: Type, second: Type, unknown: Callable[[], Dim]) -> Type:
    """A type that covers both: `unknown()` stands wherever their dims differ."""
    if isinstance(first, ArrayType) and isinstance(second, ArrayType):
        return first.joined(second)
    if not isinstance(first, TensorType) or not isinstance(second, TensorType):
        raise ShapeError(f"a value is {first} on one path and {second} on another")
    if (first.dtype, first.rank) != (second.dtype, second.rank):
        raise UnsupportedError(f"a value must keep its rank and element type on every path, not be {first} or {second}")
    return first.with_shape([a if a == b else unknown() for a, b in zip(first.shape, second.shape, strict=True)])


def _check_condition(check: Inference, condition: Type) -> None:
    if not isinstance(condition, TensorType):
        raise ShapeError("a condition is a tensor")
    check.equal(require_kind(condition, "b", "a condition").size, 1, "a condition is one boolean")


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type.on(None) for value in values]


@pd_op.define()
def if_(check: Inference, condition: TensorType, *, regions: tuple[Block, ...]) -> list[Type]:
    _check_condition(check, condition)
    if len(regions) != 2 or any(region.arguments for region in regions) or len({len(r.yielded) for r in regions}) > 1:
        raise ShapeError("an `if` has two regions, which take nothing and yield equally many values")
    if_true, if_false = (_types(region.yielded) for region in regions)
    return [joined(first, second, check.unknown) for first, second in zip(if_true, if_false, strict=True)]


@pd_op.define()
def while_(
    check: Inference, condition: TensorType, values: tuple[Type, ...], *, regions: tuple[Block, ...]
) -> list[Type]:
    """The body yields the next condition, then the next values. A dim that changes is a symbol of the loop's own."""
    _check_condition(check, condition)
    if len(regions) != 1 or not len(values) == len(regions[0].arguments) == len(regions[0].yielded) - 1:
        raise ShapeError("a `while` has one region, which takes the values and yields a condition and the next values")
    carried, (again, *following) = _types(regions[0].arguments), _types(regions[0].yielded)
    _check_condition(check, again)
    if not {symbol for op in regions[0].walk() for symbol in op.symbols}.isdisjoint(
        symbols_in(size_of(dims_of(again)))
    ):
        raise UnsupportedError("the size of the next condition depends on data; reshape it to one element")
    for first, declared, later in zip(values, carried, following, strict=True):
        own = _own_symbols(declared, first)
        for symbol in own:
            check.defines(symbol)
        if any(_widened(declared, other, own, lambda: -1) != declared for other in (first, later)):
            raise ShapeError(f"the loop carries {declared}, which does not cover both {first} and {later}")
    return carried


def _own_symbols(declared: Type, first: Type) -> list[Symbol]:
    if not isinstance(declared, TensorType) or not isinstance(first, TensorType):
        return []
    changed = [dim for dim, initial in zip(declared.shape, first.shape, strict=False) if dim != initial]
    return [dim.atom for dim in changed if isinstance(dim, Expr) and isinstance(dim.atom, Symbol)]


def _widened(declared: Type, other: Type, own: Sequence[Symbol], unknown: Callable[[], Dim]) -> Type:
    """Like `joined`, but the loop's own symbols already cover anything."""
    if isinstance(declared, TensorType) and isinstance(other, TensorType) and declared.rank == other.rank:
        covering = [symbol.dim for symbol in own]
        other = other.with_shape(a if a in covering else b for a, b in zip(declared.shape, other.shape, strict=True))
    return joined(declared, other, unknown)


def build_if(
    b: Builder, condition: Value, if_true: Callable[[], Iterable[Value]], if_false: Callable[[], Iterable[Value]]
) -> tuple[Value, ...]:
    return b.create(if_, condition, regions=[b.region((), if_true), b.region((), if_false)])


def _stand_in(b: Builder, region: Block, number: int, first: Value) -> Value:
    """Paddle starts a variable that is first set inside a loop as a 0-d constant, whatever rank it goes on to have."""
    argument, later = region.arguments[number], region.yielded[number + 1].type
    is_placeholder = first.made_by(full) and not first.rank and all(argument not in op.reads() for op in region.ops)
    if is_placeholder and isinstance(later, TensorType) and later.rank:
        return b.full((0,) * later.rank, 0, later.dtype)
    return first


def _is_promoted(first: Type, later: Type) -> bool:
    """Whether a value starts as a lone number, as in `total = 0`, and takes another type from what it is added to."""
    if not isinstance(first, TensorType) or not isinstance(later, TensorType) or first.rank:
        return False
    return later.rank > 0 or later.dtype != first.dtype


def _with_first_trip_apart(
    b: Builder, condition: Value, values: Sequence[Value], body: Callable[..., Iterable[Value]], promotions: int
) -> tuple[Value, ...]:
    """The first trip runs on the numbers as they are. If there is none, they take the types that it would give them."""

    def trips() -> tuple[Value, ...]:
        again, *following = body(*values)
        return build_while(b, again, following, body, promotions=promotions - 1)

    taken = b.region((), trips)
    inner = {symbol for op in taken.walk() for symbol in op.symbols}

    def promoted(first: Value, later: Value) -> Value:
        if not _is_promoted(first.type.on(None), later.type):
            return first
        shape = [size if inner.isdisjoint(symbols_in(size)) else 1 for size in later.shape]
        return b.cinn.broadcast(b.cast(first, later.dtype), shape)

    return b.create(if_, condition, regions=[taken, b.region((), lambda: map(promoted, values, taken.yielded))])


def _with_one_condition(b: Builder, yielded: list[Value]) -> list[Value]:
    """A size that only the body knows must be checked in the body."""
    if yielded and isinstance(type := getattr(yielded[0], "type", None), TensorType) and not type.is_static:
        return [b.cinn.reshape(yielded[0], [1] * type.rank), *yielded[1:]]
    return yielded


def build_while(
    b: Builder, condition: Value, values: Sequence[Value], body: Callable[..., Iterable[Value]], *, promotions: int = 3
) -> tuple[Value, ...]:
    """`body` is built again until the types that it takes cover those that it yields.

    One number may take its type from another, a trip later. `promotions` is the most trips that may take.
    """
    carried = initial = _types(values)
    while True:
        region = b.region(carried, lambda *now: _with_one_condition(b, list(body(*now))))
        if len(region.yielded) != len(values) + 1:
            raise ShapeError("a loop's body returns the next condition and the next of each value")
        stand_ins = [_stand_in(b, region, number, value) for number, value in enumerate(values)]
        if stand_ins != list(values):
            return build_while(b, condition, stand_ins, body, promotions=promotions)
        if promotions and any(map(_is_promoted, carried, _types(region.yielded[1:]))):
            return _with_first_trip_apart(b, condition, values, body, promotions)
        widened = [
            _widened(declared, later, _own_symbols(declared, first), lambda: b.new_symbol().dim)
            for declared, first, later in zip(carried, initial, _types(region.yielded[1:]), strict=True)
        ]
        if widened == carried:
            return b.create(while_, condition, tuple(values), regions=[region])
        carried = widened
