"""Recurrent layers. The usual ones are Paddle's `rnn`; a loop over the steps serves for all the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from .....ir.core.attributes import Floats
from .....ir.core.inference import fixed_sizes
from .....ir.core.operations import Value
from .....ir.core.types import INT64
from .....ir.errors import ShapeError, UnsupportedError
from ..folding import FoldingBuilder
from ..operands import converted, moved_axis, on_axis, picked, positions, reshaped
from ..rules import rule
from .control import scan_over
from .indexing import reverse_sequence

Activation = Callable[[Value], Value]

_IS_BACKWARD = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
# By name: the function of `(b, x, alpha, beta)`, and the defaults of those of the two that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], Floats]] = {
    "relu": (lambda b, x: b.relu(x), ()),
    "tanh": (lambda b, x: b.tanh(x), ()),
    "sigmoid": (lambda b, x: b.sigmoid(x), ()),
    "softsign": (lambda b, x: b.softsign(x), ()),
    "softplus": (lambda b, x: b.softplus(x), ()),
    "affine": (lambda b, x, alpha, beta: x * alpha + beta, (1.0, 0.0)),
    "leakyrelu": (lambda b, x, alpha: b.leaky_relu(x, alpha), (0.01,)),
    "thresholdedrelu": (lambda b, x, alpha: b.where(x > alpha, x, 0), (1.0,)),
    "scaledtanh": (lambda b, x, alpha, beta: b.tanh(x * beta) * alpha, (1.0, 1.0)),
    "hardsigmoid": (lambda b, x, alpha, beta: b.hardsigmoid(x, alpha, beta), (0.2, 0.5)),
    "elu": (lambda b, x, alpha: b.elu(x, alpha), (1.0,)),
}


@dataclass(frozen=True)
class _Kind:
    mode: str  # in Paddle
    gate_order: tuple[int, ...]  # where ONNX has each of Paddle's gates
    activations: tuple[str, ...]
    states: int


_KINDS = {
    "RNN": _Kind("RNN_TANH", (0,), ("tanh",), 1),
    "GRU": _Kind("GRU", (1, 0, 2), ("sigmoid", "tanh"), 1),
    "LSTM": _Kind("LSTM", (0, 2, 3, 1), ("sigmoid", "tanh", "tanh"), 2),
}


@dataclass(frozen=True)
class _Cell:
    """One direction of a layer."""

    b: FoldingBuilder
    kind: _Kind
    from_input: Value
    from_state: Value
    input_bias: Value
    state_bias: Value
    peepholes: Value | None
    activations: Sequence[Activation]
    clip: float | None
    linear_before_reset: bool
    input_forget: bool
    is_paddles: bool  # whether `rnn` computes the same

    def gates(self, x: Value, axis: int = -1) -> tuple[Value, ...]:
        return self.b.split_with_num(x, axis, len(self.kind.gate_order))

    def activate(self, number: int, x: Value) -> Value:
        return self.activations[number](x if self.clip is None else self.b.clip(x, -self.clip, self.clip))

    def paddle_weights(self) -> list[Value]:
        parts = (self.gates(each, 0) for each in (self.from_input, self.from_state, self.input_bias, self.state_bias))
        return [self.b.concat([gates[number] for number in self.kind.gate_order]) for gates in parts]

    def step(self, given: Value, hidden: Value, memory: Value | None = None) -> list[Value]:
        """The next state. `given` is the input's share of each gate."""
        remembered = self.b.matmul(hidden, self.from_state, transpose_y=True) + self.state_bias
        if self.kind.mode == "GRU":
            return [self._gated_step(self.gates(given), self.gates(remembered), hidden)]
        return self._memory_step(given + remembered, memory) if memory else [self.activate(0, given + remembered)]

    def _gated_step(self, given: Sequence[Value], remembered: Sequence[Value], hidden: Value) -> Value:
        update, reset = (self.activate(0, given[number] + remembered[number]) for number in (0, 1))
        if self.linear_before_reset:
            recalled = reset * remembered[2]
        else:
            matrix, bias = self.gates(self.from_state, 0)[2], self.gates(self.state_bias)[2]
            recalled = self.b.matmul(reset * hidden, matrix, transpose_y=True) + bias
        return (1 - update) * self.activate(1, given[2] + recalled) + update * hidden

    def _memory_step(self, total: Value, memory: Value) -> list[Value]:
        *gates, candidate = self.gates(total)
        peepholes = self.peepholes and self.b.split_with_num(self.peepholes, 0, 3)

        def gate(number: int, seen: Value) -> Value:
            return self.activate(0, gates[number] + peepholes[number] * seen if peepholes else gates[number])

        admitted = gate(0, memory)
        memory = (1 - admitted if self.input_forget else gate(2, memory)) * memory + admitted * self.activate(
            1, candidate
        )
        return [gate(1, memory) * self.activations[2](memory), memory]


def _by_library(cell: _Cell, x: Value, state: Sequence[Value], lengths: Value | None) -> list[Value]:
    b, (size,) = cell.b, fixed_sizes(cell.from_state.shape[1:], "a hidden state")
    stacked = [b.unsqueeze(each, 0) for each in state]
    ys, _, last = b.rnn(x, stacked, cell.paddle_weights(), lengths, hidden_size=size, mode=cell.kind.mode)
    return [*(picked(b, each, 0, 0) for each in last), ys]


def _by_loop(cell: _Cell, x: Value, state: Sequence[Value], lengths: Value | None) -> list[Value]:
    """Past a sequence's length, the state is held and the output is zero."""
    b = cell.b

    def step(*arguments: Value) -> list[Value]:
        *now, given, time = arguments
        following = [reshaped(b, each, now[0].shape) for each in cell.step(given, *now)]
        if lengths is None:
            return [*following, following[0]]
        is_live = time < on_axis(b, reshaped(b, converted(b, lengths, INT64), now[0].shape[:1]), 0, 2)
        return [
            *(b.where(is_live, *pair) for pair in zip(following, now, strict=True)),
            b.where(is_live, following[0], 0),
        ]

    given = b.matmul(x, cell.from_input, transpose_y=True) + cell.input_bias
    return scan_over(b, state, [given, positions(b, x.shape[0])], 1, step)


def _activations(b: FoldingBuilder, names: Sequence[str], alphas: Floats, betas: Floats) -> list[Activation]:
    """Each function takes the next alpha and the next beta, if it has a use for them."""
    sources = iter(alphas), iter(betas)

    def bound(name: str) -> Activation:
        if name not in _ACTIVATIONS:
            raise UnsupportedError(f"there is no activation {name!r}")
        function, defaults = _ACTIVATIONS[name]
        settings = [next(source, default) for source, default in zip(sources, defaults, strict=False)]
        return lambda x: function(b, x, *settings)

    return list(map(bound, names))


def _sweep(
    cell: _Cell, x: Value, first: Sequence[Value | None], lengths: Value | None, is_backward: bool
) -> list[Value]:
    """The output of every step, and then the last state. A state that is not given starts as zeros."""
    b, shape = cell.b, [x.shape[1], cell.from_state.shape[1]]

    def in_order(steps: Value) -> Value:
        return steps if not is_backward else reverse_sequence(b, steps, lengths) if lengths else b.flip(steps, 0)

    state = [reshaped(b, each, shape) if each else b.full(shape, 0, x.dtype) for each in first]
    *last, ys = (_by_library if cell.is_paddles else _by_loop)(cell, in_order(x), state, lengths)
    return [in_order(ys), *last]


def _declare_layer(op: str, kind: _Kind) -> None:
    @rule(op)
    def _(
        b: FoldingBuilder,
        x: Value,
        from_input: Value,
        from_state: Value,
        bias: Value | None = None,
        lengths: Value | None = None,
        hidden: Value | None = None,
        memory: Value | None = None,
        peepholes: Value | None = None,
        *,
        activation_alpha: Floats = (),
        activation_beta: Floats = (),
        activations: tuple[str, ...] = (),
        clip: float | None = None,
        direction: Literal["forward", "reverse", "bidirectional"] = "forward",
        hidden_size: int = 0,
        input_forget: bool = False,
        layout: bool = False,
        linear_before_reset: bool = False,
    ) -> list[Value]:
        ways = _IS_BACKWARD[direction]
        if from_input.shape[0] != len(ways):
            raise ShapeError(f"a {direction} layer has weights for {len(ways)} directions")
        biases: Value = bias or b.full([len(ways), 2 * from_state.shape[1]], 0, x.dtype)
        names = tuple(name.lower() for name in activations) or kind.activations * len(ways)
        functions, count = _activations(b, names, activation_alpha, activation_beta), len(kind.activations)
        is_usual = clip is None and not peepholes and not input_forget and (linear_before_reset or op != "GRU")

        def cell(way: int) -> _Cell:
            own = slice(way * count, (way + 1) * count)
            matrices = picked(b, from_input, 0, way), picked(b, from_state, 0, way)
            input_bias, state_bias = b.split_with_num(picked(b, biases, 0, way), 0, 2)
            extras = (
                peepholes and picked(b, peepholes, 0, way),
                functions[own],
                clip,
                linear_before_reset,
                input_forget,
            )
            return _Cell(
                b, kind, *matrices, input_bias, state_bias, *extras, is_usual and names[own] == kind.activations
            )

        steps = moved_axis(b, x, int(layout), 0)
        sweeps = []
        for way, is_backward in enumerate(ways):
            state = [picked(b, each, int(layout), way) if each else None for each in [hidden, memory][: kind.states]]
            sweeps.append(_sweep(cell(way), steps, state, lengths, is_backward))
        ys, *last = zip(*sweeps, strict=True)
        return [moved_axis(b, b.stack(ys, 1), 2, 0 if layout else 2), *(b.stack(each, int(layout)) for each in last)]


for _op, _kind in _KINDS.items():
    _declare_layer(_op, _kind)
