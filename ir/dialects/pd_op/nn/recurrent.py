"""Recurrent layers, over a sequence whose time axis comes first."""

from __future__ import annotations

from typing import Literal

from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.types import TensorType
from ....errors import ShapeError, UnsupportedError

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
