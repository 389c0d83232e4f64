"""Recurrent layers, over a sequence whose time axis comes first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.operations import Value
from ....core.types import BOOL, INT64, TensorType
from ....dims import Dim
from ....errors import ShapeError, UnsupportedError
from ..shape.slice import sliced
from ..structure.control_flow import build_if, build_while

_GATES = {"LSTM": 4, "GRU": 3, "RNN_RELU": 1, "RNN_TANH": 1}


@pd_op.define()
def rnn(
    check: Inference,
    x: TensorType,
    states: tuple[TensorType, ...],
    weights: tuple[TensorType, ...],
    sequence_length: TensorType | None = None,
    dropout_state: TensorType | None = None,
    *,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    hidden_size: int,
    num_layers: int = 1,
    mode: Literal["LSTM", "GRU", "RNN_RELU", "RNN_TANH"] = "RNN_TANH",
    is_test: bool = True,
) -> tuple[TensorType, None, tuple[TensorType, ...]]:
    """The outputs, a gap where Paddle has its dropout state, and the final states.

    `weights` has the input and hidden matrices of each layer and direction, and then the biases in the same order.
    """
    if dropout_prob and num_layers > 1 and not is_test:
        raise UnsupportedError("rnn was saved in training mode; call eval() on the model before saving it")
    require_rank(require_kind(x, "f"), 3)
    (steps, batch, features), directions = x.shape, 1 + is_bidirec
    cells, rows = num_layers * directions, _GATES[mode] * hidden_size
    if cells < 1 or len(states) != 1 + (mode == "LSTM") or len(weights) != 4 * cells:
        raise ShapeError(f"{len(states)} states and {len(weights)} weights do not fit {cells} cells of mode {mode}")
    common_dtype(x, *states, *weights)
    for state in states:
        check.equal_shapes(state.shape, (cells, batch, hidden_size), "each cell has a state for each sequence")
    for number, weight in enumerate(weights):
        columns = hidden_size if number % 2 else features if number < 2 * directions else directions * hidden_size
        check.equal_shapes(weight.shape, (rows, columns) if number < 2 * cells else (rows,), "a weight fits its cell")
    if sequence_length is not None:
        check.equal_shapes(require_kind(sequence_length, "iu").shape, (batch,), "each sequence has a length")
    final = x.with_shape([cells, batch, hidden_size])
    return x.with_shape([steps, batch, directions * hidden_size]), None, (final,) * len(states)


@rnn.decomposition
def _(
    b: Builder,
    x: Value,
    states: tuple[Value, ...],
    weights: tuple[Value, ...],
    lengths: Value | None,
    *_: Any,
    is_bidirec: bool,
    num_layers: int,
    mode: str,
) -> list[Value]:
    """A loop for each layer, in which the directions run side by side along a leading axis."""
    directions, finals = 1 + is_bidirec, []
    for layer in range(num_layers):
        cells = range(layer * directions, (layer + 1) * directions)
        starts = (0, 1, len(weights) // 2, len(weights) // 2 + 1)
        own = _Weights(*(b.stack([weights[start + 2 * cell] for cell in cells]) for start in starts))
        first = [sliced(b, state, {0: (cells[0], 1, directions)}) for state in states]
        x, final = _layer(b, mode, x, first, own, lengths)
        finals.append(final)
    return [x, *(b.concat(state) for state in zip(*finals, strict=True))]


class _Weights(NamedTuple):
    """Each has a leading axis for the directions."""

    from_input: Value
    from_state: Value
    input_bias: Value
    state_bias: Value


def _layer(
    b: Builder, mode: str, x: Value, first: list[Value], weights: _Weights, lengths: Value | None
) -> tuple[Value, list[Value]]:
    """The input's share of all steps is one product, ahead of the loop.

    A product of an unknown number of rows costs as much for one as for six. So a lone sequence gets a loop of its own.
    """
    steps, (directions, batch, size) = x.shape[0], first[0].shape
    given = b.cinn.contract(x, weights.from_input, "tbf,dgf->tdbg") + b.unsqueeze(weights.input_bias, 1)
    given = b.cinn.reshape(given, [steps * directions, batch, given.shape[-1]])

    def of_all() -> Sequence[Value]:
        return _steps(b, mode, steps, given, first, weights, lengths)

    def of_one() -> Sequence[Value]:
        own, *start = (sliced(b, each, {1: (0, 1, 1)}) for each in (given, *first))
        length = None if lengths is None else sliced(b, lengths, {0: (0, 1, 1)})
        results = _steps(b, mode, steps, own, start, weights, length)
        return [b.cinn.broadcast(each, [each.shape[0], batch, size]) for each in results]

    outputs, *final = of_all() if isinstance(batch, int) else build_if(b, b.full((), batch - 1, BOOL), of_all, of_one)
    by_sequence = b.transpose(b.cinn.reshape(outputs, [steps, directions, batch, size]), [0, 2, 1, 3])
    return b.cinn.reshape(by_sequence, [steps, batch, directions * size]), final


def _steps(
    b: Builder, mode: str, steps: Dim, given: Value, first: list[Value], weights: _Weights, lengths: Value | None
) -> Sequence[Value]:
    """The outputs, a row for each step and direction, and the last state. A sequence that has ended holds its state."""
    directions, batch, size = first[0].shape

    def body(step: Value, outputs: Value, *state: Value) -> list[Value]:
        direction = b.cinn.iota([directions])
        times = step + direction * (steps - 1 - 2 * step)
        rows = times * directions + direction
        remembered = b.cinn.contract(state[0], weights.from_state, "dbh,dgh->dbg") + b.unsqueeze(weights.state_bias, 1)
        following = _next_state(b, mode, b.cinn.gather(given, [rows]), remembered, state)
        output = following[0]
        if lengths is not None:
            is_live = b.cinn.reshape(times, [directions, 1, 1]) < b.cinn.reshape(b.cast(lengths, INT64), [batch, 1])
            following, output = (
                [b.where(is_live, *pair) for pair in zip(following, state, strict=True)],
                b.where(is_live, output, 0),
            )
        return [step + 1 < steps, step + 1, b.scatter(outputs, rows, output), *following]

    start, blank = b.full((), 0, INT64), b.full([steps * directions, batch, size], 0, given.dtype)
    return build_while(b, start < steps, [start, blank, *first], body)[1:]


def _next_state(b: Builder, mode: str, given: Value, remembered: Value, state: Sequence[Value]) -> list[Value]:
    """`given` and `remembered` are the input's and the state's shares of all the gates."""
    size = state[0].shape[-1]
    inputs, memories = (
        [sliced(b, each, {2: (gate * size, 1, size)}) for gate in range(_GATES[mode])] for each in (given, remembered)
    )
    if mode == "GRU":
        reset, keep = (b.sigmoid(inputs[gate] + memories[gate]) for gate in range(2))
        candidate = b.tanh(inputs[2] + reset * memories[2])
        return [candidate + keep * (state[0] - candidate)]
    gates = [first + second for first, second in zip(inputs, memories, strict=True)]
    if mode == "LSTM":
        cell = b.sigmoid(gates[1]) * state[1] + b.sigmoid(gates[0]) * b.tanh(gates[2])
        return [b.sigmoid(gates[3]) * b.tanh(cell), cell]
    return [b.relu(gates[0]) if mode == "RNN_RELU" else b.tanh(gates[0])]
