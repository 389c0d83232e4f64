"""Branches and loops that depend on the data, and printing from inside them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...ir.core.operations import Value
from ...ir.dialects.pd_op.structure.control_flow import build_if, build_while
from ...ir.errors import ShapeError
from ..tracing import Tensor, Trace, Traced, active_trace, apply, as_tensor, cast, to_value
from ..tracing.trees import put_together, take_apart


def print(x: Tensor, message: str = "", summarize: int = 20) -> Tensor:
    """Print `message` and the first `summarize` elements of `x` (all, for -1), and return `x`.

    Under `to_static` this prints on every run, where Python's `print` would do so only while tracing.
    """
    return apply("print", as_tensor(x), message=message, summarize=summarize)


def cond(pred: Tensor, true_fn: Callable[[], Any] | None = None, false_fn: Callable[[], Any] | None = None) -> Any:
    """`true_fn()` if `pred`, a tensor of one element, is true, and else `false_fn()`.

    Under `to_static` both are traced, and must return tensors that are nested alike and agree in rank and element type.
    """
    pred, branches = _condition(pred), [true_fn or _nothing, false_fn or _nothing]
    if not isinstance(pred, Traced):
        return _with_copies(branches[0]() if pred else branches[1]())
    trace, layouts = pred.trace, []

    def traced(branch: Callable[[], Any]) -> list[Value]:
        with trace.recording():
            layouts.append(_Layout(branch()))
            if layouts[0] != layouts[-1]:
                raise ShapeError("the branches of pg.cond must return results that are nested alike")
            return layouts[-1].values()

    results = build_if(trace.builder, pred.value, lambda: traced(branches[0]), lambda: traced(branches[1]))
    return layouts[0].filled(results, trace)


def while_loop(cond: Callable[..., Tensor], body: Callable[..., Any], loop_vars: Sequence[Any]) -> list[Any]:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` is true, and return them in a list.

    Under `to_static` each keeps its rank and element type, unless it starts as a lone number. Its sizes may change.
    """
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise ShapeError("loop_vars must be a list or a tuple, and not empty")
    variables = _with_copies(list(loop_vars))
    layout = _Layout(variables)

    def step(variables: list[Any]) -> list[Any]:
        following = body(*variables)
        following = _with_copies(list(following) if isinstance(following, list | tuple) else [following])
        if _Layout(following) != layout:
            raise ShapeError("the body of pg.while_loop must return values that are nested like loop_vars")
        return following

    if (trace := active_trace()) is None:
        while _condition(cond(*variables)):
            variables = step(variables)
        return variables

    def traced(*values: Value) -> list[Value]:
        with trace.recording():
            following = step(layout.filled(values, trace))
            return [to_value(_condition(cond(*following))), *_Layout(following).values()]

    first = to_value(_condition(cond(*variables)))
    return layout.filled(build_while(trace.builder, first, layout.values(), traced), trace)


class _Layout:
    """Nested tensors, among which there may be Nones. Two are equal if they are nested alike."""

    def __init__(self, tree: Any) -> None:
        self._leaves, self._structure = take_apart(tree)
        self._gaps = [leaf is None for leaf in self._leaves]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Layout) and (self._structure, self._gaps) == (other._structure, other._gaps)

    def values(self) -> list[Value]:
        return [to_value(leaf) for leaf in self._leaves if leaf is not None]

    def filled(self, values: Sequence[Value], trace: Trace) -> Any:
        tensors = (Traced(value, trace) for value in values)
        return put_together(self._structure, (None if is_gap else next(tensors) for is_gap in self._gaps))


def _nothing() -> None:
    return None


def _with_copies(tree: Any) -> Any:
    """Numbers become tensors, and no tensor shares memory with another, whether or not we are tracing."""
    leaves, structure = take_apart(tree)
    return put_together(structure, (None if leaf is None else _copy(as_tensor(leaf)) for leaf in leaves))


def _copy(x: Tensor) -> Tensor:
    return Traced(to_value(x), trace) if (trace := active_trace()) else x.copy()


def _condition(pred: Tensor) -> Tensor:
    pred = cast(pred, bool)
    if not isinstance(pred, Traced) and pred.size != 1:
        raise ShapeError(f"a condition is one boolean, not {pred.size}")
    return pred
