"""Branches and loops. A graph among the attributes is a function, which builds its nodes each time it is called."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .....ir.core.attributes import Ints
from .....ir.core.operations import Value
from .....ir.core.types import BOOL, INT64, ArrayType
from .....ir.dialects.pd_op.structure.control_flow import build_if, build_while
from .....ir.dims import Dim, symbols_in
from .....ir.errors import ShapeError, UnsupportedError
from ..folding import FoldingBuilder
from ..operands import axis_of, converted, moved_axis, reshaped
from ..rules import rule
from .sequences import as_value

Graph = Callable[..., list[Any]]

_MOST_UNROLLED_TRIPS = 64


@rule("If")
def branch(b: FoldingBuilder, condition: Value, *, then_branch: Graph, else_branch: Graph) -> list[Any]:
    """Exporters branch on ranks and fixed sizes. The other branch of those need not even make sense."""
    if (known := b.array_of(condition)) is not None:
        return then_branch() if known.item() else else_branch()

    def region(graph: Graph) -> Callable[[], list[Value]]:
        return lambda: [as_value(b, result) for result in graph()]

    return list(build_if(b, condition, region(then_branch), region(else_branch)))


def repeat(
    b: FoldingBuilder, trips: Value | None, condition: Value, state: Sequence[Any], scans: int, body: Graph
) -> list[Value]:
    """The last state, and then what every trip gave, stacked.

    `body(trip, *state)` returns whether to go on, the next state, and `scans` more tensors.
    """

    def goes_on(trip: Value, wish: Value) -> Value:
        wish = reshaped(b, wish, ())
        return wish & (trip < trips) if trips else wish

    def one_trip(trip: Value, *carried: Value) -> list[Value]:
        wish, *results = (as_value(b, result) for result in body(trip, *carried[: len(state)]))
        if len(results) != len(carried):
            raise ShapeError(f"the loop has {len(carried)} outputs, and its body gives {len(results)}")
        arrays = [b.array_write(*pair, trip) for pair in zip(carried[len(state) :], results[len(state) :], strict=True)]
        return [goes_on(following := trip + 1, wish), following, *results[: len(state)], *arrays]

    first, start = (
        b.full((), 0, INT64),
        [*(as_value(b, each) for each in state), *(b.create_array() for _ in range(scans))],
    )
    count, *results = build_while(b, goes_on(first, condition), [first, *start], one_trip, promotions=0)
    return [*results[: len(state)], *(_stacked(b, array, count) for array in results[len(state) :])]


def _stacked(b: FoldingBuilder, array: Value, count: Value) -> Value:
    """With no trip there is no tensor to take a shape from."""
    assert isinstance(array.type, ArrayType) and count.producer is not None
    inner = {symbol for op in count.producer.walk() for symbol in op.symbols}
    sizes = [size if size is not None and inner.isdisjoint(symbols_in(size)) else 0 for size in array.type.sizes]
    (stack,) = build_if(
        b, count > 0, lambda: [b.array_to_tensor(array, 0, True)], lambda: [b.full([0, *sizes], 0, array.type.dtype)]
    )
    return stack


@rule("Loop")
def loop(
    b: FoldingBuilder,
    trips: Value | None = None,
    condition: Value | None = None,
    *state: Any,
    body: Graph,
    outputs: int,
) -> list[Any]:
    """With no condition to start from, the one that the body gives is ignored."""
    if not trips and not condition:
        raise UnsupportedError("a loop with neither a count of trips nor a condition never ends")
    true = b.full((), True, BOOL)

    def one_trip(trip: Value, *now: Any) -> list[Any]:
        wish, *results = body(trip, true, *now)
        return [wish if condition else true, *results]

    trips, scans = trips and converted(b, reshaped(b, trips, ()), INT64), max(outputs - len(state), 0)
    carries_sequences = not all(isinstance(each, Value) for each in state)
    if trips and carries_sequences and not scans and (last := _unrolled(b, trips, condition or true, state, one_trip)):
        return last
    return repeat(b, trips, condition or true, state, scans, one_trip)


def _unrolled(b: FoldingBuilder, trips: Value, wish: Value, state: Sequence[Any], body: Graph) -> list[Any] | None:
    """A short loop that is written out leaves its sequences with known lengths. None if only a run can count it."""
    if (count := b.array_of(trips)) is None or count > _MOST_UNROLLED_TRIPS:
        return None
    for trip in range(int(count)):
        if (goes_on := b.array_of(wish)) is None:
            return None
        if not goes_on.item():
            break
        wish, *state = body(b.full((), trip, INT64), *state)
    return list(state)


def scan_over(b: FoldingBuilder, state: Sequence[Value], xs: Sequence[Value], scans: int, body: Graph) -> list[Value]:
    """`body(*state, *elements)` gets a row of each of `xs`, and returns the next state and `scans` more tensors."""
    steps: Dim = xs[0].shape[0]
    xs = [reshaped(b, x, [steps, *x.shape[1:]]) for x in xs]
    true = b.full((), True, BOOL)

    def one_trip(trip: Value, *now: Value) -> list[Any]:
        return [true, *body(*now, *(b.gather(x, trip) for x in xs))]

    results = repeat(b, b.full((), steps, INT64), true, state, scans, one_trip)
    return [*results[: len(state)], *(reshaped(b, y, [steps, *y.shape[1:]]) for y in results[len(state) :])]


@rule("Scan", since=9)
def scan(
    b: FoldingBuilder,
    *inputs: Value,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    outputs: int,
) -> list[Value]:
    if not 0 < num_scan_inputs <= len(inputs):
        raise ShapeError(f"{num_scan_inputs} of {len(inputs)} inputs cannot be scanned")
    state, xs = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:]
    xs = [moved_axis(b, x, axis, 0) for x, axis in _paired(xs, scan_input_axes)]
    xs = [b.flip(x, 0) if is_backward else x for x, is_backward in _paired(xs, scan_input_directions)]
    results = scan_over(b, state, xs, outputs - len(state), body)
    ys = [
        b.flip(y, 0) if is_backward else y for y, is_backward in _paired(results[len(state) :], scan_output_directions)
    ]
    return [
        *results[: len(state)],
        *(moved_axis(b, y, 0, axis_of(axis, y)) for y, axis in _paired(ys, scan_output_axes)),
    ]


def _paired(xs: Sequence[Value], settings: Ints) -> list[tuple[Value, int]]:
    return list(zip(xs, settings or (0,) * len(xs), strict=True))


@rule("Scan", since=8)
def batched_scan(
    b: FoldingBuilder,
    lengths: Value | None,
    *inputs: Value,
    body: Graph,
    num_scan_inputs: int,
    directions: Ints = (),
    outputs: int,
) -> list[Value]:
    """In opset 8 every input has a batch axis in front."""
    if lengths:
        raise UnsupportedError("a Scan of opset 8 cannot take sequence_lens")

    def one_sample(*own: Value) -> list[Value]:
        return scan(
            b, *own, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions, outputs=outputs
        )

    return scan_over(b, (), inputs, outputs, one_sample)
