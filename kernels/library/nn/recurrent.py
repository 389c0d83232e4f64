"""Recurrent layers. The input's share of every step is one matrix product; only the state's is in the loop."""

from __future__ import annotations

from collections.abc import Sequence

from ..registry import Array, ArrayModule, kernel
from .activation import sigmoid


def _step(xp: ArrayModule, mode: str, given: Array, remembered: Array, state: list[Array]) -> list[Array]:
    """The next state, from the input's and the state's share of each gate."""
    size = state[0].shape[1]
    if mode == "GRU":
        gates = sigmoid(xp, given[:, : 2 * size] + remembered[:, : 2 * size])
        candidate = xp.tanh(given[:, 2 * size :] + gates[:, :size] * remembered[:, 2 * size :])
        return [candidate + gates[:, size:] * (state[0] - candidate)]
    total = given + remembered
    if mode == "LSTM":
        gates = sigmoid(xp, total)
        cell = gates[:, size : 2 * size] * state[1] + gates[:, :size] * xp.tanh(total[:, 2 * size : 3 * size])
        return [gates[:, 3 * size :] * xp.tanh(cell), cell]
    return [xp.maximum(total, 0) if mode == "RNN_RELU" else xp.tanh(total)]


def _sweep(
    xp: ArrayModule, mode: str, x: Array, state: list[Array], weights: Sequence[Array], lengths: Array, backward: bool
) -> tuple[Array, list[Array]]:
    """Past a sequence's length, the state is held and the output is zero."""
    from_input, from_state, input_bias, state_bias = weights
    steps, batch, features = x.shape
    given = (x.reshape(steps * batch, features) @ from_input.T + input_bias).reshape(steps, batch, len(from_input))
    outputs = xp.empty((steps, *state[0].shape), x.dtype)
    for time in range(steps)[:: -1 if backward else 1]:
        following = _step(xp, mode, given[time], state[0] @ from_state.T + state_bias, state)
        if lengths is None:
            state, outputs[time] = following, following[0]
        else:
            is_live = (time < lengths)[:, None]
            state = [xp.where(is_live, *pair) for pair in zip(following, state, strict=True)]
            outputs[time] = xp.where(is_live, following[0], 0)
    return outputs, state


@kernel()
def rnn(
    xp: ArrayModule,
    x: Array,
    states: Sequence[Array],
    weights: Sequence[Array],
    lengths: Array | None,
    dropout_state: Array | None,
    *,
    is_bidirec: bool,
    num_layers: int,
    mode: str,
) -> list[Array]:
    matrices, biases = weights[: len(weights) // 2], weights[len(weights) // 2 :]
    finals = []
    for _ in range(num_layers):
        halves = []
        for backward in (False, True)[: 1 + is_bidirec]:
            cell = len(finals)
            own = [*matrices[2 * cell : 2 * cell + 2], *biases[2 * cell : 2 * cell + 2]]
            outputs, final = _sweep(xp, mode, x, [state[cell] for state in states], own, lengths, backward)
            halves.append(outputs)
            finals.append(final)
        x = xp.concatenate(halves, -1)
    return [x, *(xp.stack(state) for state in zip(*finals, strict=True))]
