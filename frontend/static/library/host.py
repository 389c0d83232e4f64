"""Calls a function that we have no op for on the host, as one instruction of the program.

The types of its results come from a trial on made-up operands. If a run then gives others, it stops, and the function
is traced again with what that run showed.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....ir.core.types import SHORT_NAMES, is_half
from ....ir.dialects.builtin import HostFunction
from ....ir.dims import Dim, broadcast
from ....ir.errors import Error, KernelError, TracingError
from ...tracing import Trace, Traced, apply
from ...tracing.trees import Structure, put_together, take_apart

_UNKNOWN = -1
_TRIAL_SIZE = 7
# Any other function is taken to give sizes that follow from those of its operands, until a run shows otherwise.
_SIZES_FROM_DATA = re.compile(
    r"\.(unique\w*|bincount|(union|intersect|setdiff|setxor)1d|compress|extract|trim_zeros|find_peaks|argrel\w+)$"
)


class HostResultsChanged(Error):
    """A host call gave results of other types than the program expects. It never reaches the user."""


class _Result(NamedTuple):
    kind: type
    dtype: np.dtype
    shape: tuple[Dim, ...]


class _Results(NamedTuple):
    structure: Structure | None
    leaves: list[_Result | None]

    def covering(self, other: _Results) -> _Results:
        """`other`, with unknown sizes where the two differ."""
        if self.structure != other.structure:
            return other
        return _Results(self.structure, list(map(_covering, self.leaves, other.leaves)))


def _covering(first: _Result | None, second: _Result | None) -> _Result | None:
    if first is None or second is None or len(first.shape) != len(second.shape):
        return second
    return second._replace(
        shape=tuple(a if a == b else _UNKNOWN for a, b in zip(first.shape, second.shape, strict=True))
    )


def call_on_host(
    trace: Trace,
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    keywords: dict[str, Any],
    *,
    trial: Callable[..., Any] | None = None,
) -> Any:
    """A function that has an effect comes with a `trial`, which gives the same types and has none."""
    leaves, structure = take_apart((tuple(arguments), keywords))
    operands = [leaf for leaf in leaves if isinstance(leaf, Traced)]
    slots = [_Slot(leaf.weak, leaf.is_scalar) if isinstance(leaf, Traced) else leaf for leaf in leaves]

    def call(target: Callable[..., Any], arrays: Sequence[np.ndarray]) -> Any:
        given = iter(arrays)
        filled = (slot.filled(next(given)) if isinstance(slot, _Slot) else slot for slot in slots)
        positional, named = put_together(structure, filled)
        return target(*positional, **named)

    trace.host_calls += 1
    key, lessons = (trace.host_calls, name, tuple(str(operand.type) for operand in operands)), trace.host_results
    is_elementwise = isinstance(function, np.ufunc) and function.signature is None and len(operands) == len(leaves)
    expected, bases = _tried(name, lambda arrays: call(trial or function, arrays), operands, is_elementwise)
    if not is_elementwise and (trace.doubts_host_sizes or _SIZES_FROM_DATA.search(name)):
        expected = expected._replace(leaves=[leaf and _of_unknown_sizes(leaf) for leaf in expected.leaves])
    trace.has_guessed_sizes |= not is_elementwise
    expected = lessons.get(key, expected)

    def run(*arrays: np.ndarray) -> list[Any]:
        try:
            results = call(function, arrays)
        except Exception as error:
            raise KernelError(f"{name} raised {type(error).__name__}: {error}") from error
        if not _fits(expected, actual := _described(name, results), is_elementwise):
            lessons[key] = expected.covering(actual)
            raise HostResultsChanged(f"the types or sizes that {name} returns keep changing; call it outside")
        return [np.asarray(leaf) for leaf in take_apart(results)[0] if leaf is not None]

    # The trace may have gone by the sizes of a result that nothing reads, so the call that checks them must stay.
    return _instruction(trace, HostFunction(name, run), operands, expected, bases, has_effect=not is_elementwise)


def _instruction(
    trace: Trace,
    function: HostFunction,
    operands: list[Traced],
    expected: _Results,
    bases: dict[int, Traced],
    *,
    has_effect: bool,
) -> Any:
    types = [leaf for leaf in expected.leaves if leaf is not None]
    with trace.locating(function.name):
        results = apply(
            "builtin.host_effect" if has_effect else "builtin.host_call",
            tuple(operands),
            function=function,
            dtypes=[each.dtype.name for each in types],
            ranks=[len(each.shape) for each in types],
            sizes=[size for each in types for size in each.shape],
        )
    for number, (result, described) in enumerate(zip(results, types, strict=True)):
        result.is_scalar = described.kind is not np.ndarray
        result.weak = described.kind if described.kind in (bool, int, float, complex) else None
        if number in bases:
            bases[number].view_or_copy(result)
    remaining = iter(results)
    return put_together(expected.structure, [leaf and next(remaining) for leaf in expected.leaves])


class _Slot:
    """Where an operand goes among the arguments."""

    def __init__(self, weak: type | None, is_scalar: bool) -> None:
        self.weak, self.is_scalar = weak, is_scalar

    def filled(self, array: np.ndarray) -> Any:
        if self.is_scalar:
            return array.item() if self.weak else array[()]
        array = array.view()
        array.flags.writeable = False
        return array


def _described(name: str, results: Any) -> _Results:
    leaves, structure = take_apart(results)
    for leaf in leaves:
        is_plain = type(leaf) in (np.ndarray, bool, int, float, complex) or isinstance(leaf, np.generic)
        if leaf is not None and not (is_plain and np.asarray(leaf).dtype.name in SHORT_NAMES):
            what = f"an array of {leaf.dtype}" if type(leaf) is np.ndarray else f"a {type(leaf).__name__}"
            raise TracingError(f"{name} returns {what}, which a program cannot hold; call it outside the function")
    described = [
        None if leaf is None else _Result(type(leaf), np.asarray(leaf).dtype, np.shape(leaf)) for leaf in leaves
    ]
    return _Results(structure, described)


def _fits(expected: _Results, actual: _Results, is_elementwise: bool) -> bool:
    return is_elementwise or expected.covering(actual) == expected


def _tried(
    name: str, call: Callable[[list[np.ndarray]], Any], operands: list[Traced], is_elementwise: bool
) -> tuple[_Results, dict[int, Traced]]:
    """The types of the results, and the operand that each of them is a view of, if any."""
    shapes = [(1,) * operand.ndim if is_elementwise else _trial_shape(operand) for operand in operands]
    arrays, results = _first_success(name, call, operands, shapes)
    described = _described(name, results)
    if is_elementwise:
        rank = max(operand.ndim for operand in operands)
        sizes = zip(*((1,) * (rank - each.ndim) + each.type.shape for each in operands), strict=True)
        shape = tuple(broadcast(*along) for along in sizes)
        return described._replace(leaves=[leaf and leaf._replace(shape=shape) for leaf in described.leaves]), {}
    if not all(operand.trace.knows(dim) for operand in operands for dim in operand.type.shape):
        described = described._replace(leaves=[leaf and _without_trial_size(leaf) for leaf in described.leaves])
    bases = {
        number: operand
        for number, result in enumerate(leaf for leaf in take_apart(results)[0] if leaf is not None)
        for operand, array in zip(operands, arrays, strict=True)
        if np.may_share_memory(result, array)
    }
    return described, bases


def _of_unknown_sizes(result: _Result) -> _Result:
    return result._replace(shape=(_UNKNOWN,) * len(result.shape))


def _without_trial_size(result: _Result) -> _Result:
    return result._replace(shape=tuple(_UNKNOWN if size == _TRIAL_SIZE else size for size in result.shape))


def _trial_shape(operand: Traced) -> tuple[int, ...]:
    trace = operand.trace
    return tuple(trace.pin(dim) if trace.knows(dim) else _TRIAL_SIZE for dim in operand.type.shape)


def _first_success(
    name: str, call: Callable[[list[np.ndarray]], Any], operands: list[Traced], shapes: list[tuple[int, ...]]
) -> tuple[list[np.ndarray], Any]:
    failures = []
    for arrays in zip(*map(_made_up, operands, shapes), strict=True) if operands else [()]:
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return list(arrays), call(list(arrays))
        except Exception as error:
            failures.append(f"{type(error).__name__}: {error}")
    raise TracingError(
        f"{name} has no op, and fails on trial operands of these types ({failures[0]}). "
        "It must not write to its operands; if the call is right, make it outside the function"
    )


def _made_up(operand: Traced, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Operands that most functions accept: positive definite, then ascending, then summing to one, then zeros."""
    size, dtype = int(np.prod(shape)), operand.dtype
    ascending = np.arange(1, size + 1).reshape(shape)
    is_whole = dtype.kind in "biu" and not is_half(dtype)
    first = ascending % 2 if is_whole else ascending / (size + 1)
    if len(shape) >= 2 and not is_whole:
        first = np.broadcast_to(np.eye(shape[-2], shape[-1]) + 0.25, shape)
    for array in (first, ascending, np.full(shape, 1 if is_whole else 1 / max(size, 1)), np.zeros(shape)):
        yield np.array(array, dtype, order="C") if operand.known is None else operand.known
