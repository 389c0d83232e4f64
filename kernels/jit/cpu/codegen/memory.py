"""Loads and stores, in the cheapest form that the pattern of offsets across the lanes allows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .....ir.dims import Dim, substitute, symbols_in
from .....ir.dims.polynomial import terms_of, total
from .....scope.buffers import ALIGNMENT
from ...loops.analysis import stride_of
from ..llvm_builder import BOOL, I32, U8, Register
from .addresses import address
from .context import Context

_WIDEST_SPAN = 3  # vectors that are loaded whole to pick one vector's worth of elements from


def _in_memory(dtype: np.dtype) -> np.dtype:
    return U8 if dtype == BOOL else dtype


def _by_lane(offset: Dim, context: Context) -> tuple[Dim, list[Dim]] | None:
    """A common offset and each lane's distance from it, unless the lanes need arithmetic of their own."""
    lane = context.lane
    own = total(term for term in terms_of(offset).items() if any(lane in atom.symbols for atom in term[0]))
    if context.varies(offset - own):
        return None
    if lane is None or any(context.varies(symbol.dim) for symbol in symbols_in(own) - {lane}):
        return None
    if (stride := stride_of(own, lane)) is not None:
        return offset - own, [stride * number for number in range(context.lanes)]
    return offset - own, [substitute(own, {lane: number}) for number in range(context.lanes)]


def _fixed(distances: Sequence[Dim]) -> list[int] | None:
    numbers = [distance for distance in distances if isinstance(distance, int)]
    return numbers if len(numbers) == len(distances) else None


def load(base: Register, dtype: np.dtype, offset: Dim, context: Context) -> Register:
    if dtype.shape:
        return _load_bundles(base, dtype, context.resolve(offset), context)
    return _load(base, _in_memory(dtype), context.resolve(offset), context).convert(dtype)


def first_address(base: Register, dtype: np.dtype, offset: Dim, context: Context) -> Register:
    """That of the first lane's element."""
    return address(base, _in_first_lane(context.resolve(offset), context), dtype, context)


def _in_first_lane(offset: Dim, context: Context) -> Dim:
    return offset if context.lane is None else substitute(offset, {context.lane: 0})


def _load_bundles(base: Register, bundle: np.dtype, offset: Dim, context: Context) -> Register:
    """The offset counts their elements. Only a panel's differ between lanes, and it holds one for each in turn."""
    first = address(base, _in_first_lane(offset, context), bundle.base, context)
    return first.load(bundle, context.lanes if context.varies(offset) else 1)


def _load(base: Register, dtype: np.dtype, offset: Dim, context: Context) -> Register:
    if not context.varies(offset):
        return address(base, offset, dtype, context).load(dtype)
    lanes, blank = context.lanes, context.function.constant(0, dtype, context.lanes)
    if pattern := _by_lane(offset, context):
        start, picks = address(base, pattern[0], dtype, context), _fixed(pattern[1])
        if picks == list(range(lanes)):
            return start.load(dtype, lanes) if context.mask is None else _masked("load", start, blank, context)
        if context.mask is None and picks and (span := max(picks) - min(picks) + 1) <= _WIDEST_SPAN * lanes:
            whole = start.offset(min(picks), dtype).load(dtype, span)
            return whole.shuffle([pick - min(picks) for pick in picks]) if span > 1 else whole
        if context.mask is None:
            for number, distance in enumerate(pattern[1]):
                blank = blank.with_lane(number, start.offset(context.compute(distance), dtype).load(dtype))
            return blank
    return _masked("gather", base.offset(context.compute(offset), dtype), blank, context)


def store(base: Register, offset: Dim, value: Register, context: Context) -> None:
    value, offset = value.convert(_in_memory(value.dtype)), context.resolve(offset)
    if not context.varies(offset):
        return address(base, offset, value.dtype, context).store(value)
    value = value.splat(context.lanes)
    if pattern := _by_lane(offset, context):
        start = address(base, pattern[0], value.dtype, context)
        if pattern[1] == list(range(context.lanes)):
            return start.store(value) if context.mask is None else _masked_write("store", start, value, context)
        if context.mask is None:
            for number, distance in enumerate(pattern[1]):
                start.offset(context.compute(distance), value.dtype).store(value.lane(number))
            return None
    return _masked_write("scatter", base.offset(context.compute(offset), value.dtype), value, context)


def prefetch(base: Register, byte: Dim, context: Context, *, to_write: bool) -> None:
    """Ask for memory to be brought into the second-level cache: a line for each line's worth of lanes."""
    options = [context.function.constant(option, I32) for option in (int(to_write), 2, 1)]
    byte = context.resolve(byte)
    first, last = (substitute(byte, {context.lane: lane}) for lane in (0, context.lanes - 1))
    start, span = address(base, first, U8, context).lane(0), last - first
    is_dense = isinstance(span, int) and 0 < span < context.lanes * 8
    for distance in range(0, int(span) + 1 if is_dense else 1, ALIGNMENT):
        context.function.call_void("llvm.prefetch.p0", [start.offset(distance, U8), *options])


def _to_power_of_two(value: Register, filler: Register) -> Register:
    """LLVM would fill it out with lanes that are undefined, and may then take them to be wanted."""
    return value.filled_out(1 << (value.lanes - 1).bit_length(), filler)


def _masked_call(kind: str, pointers: Register, data: Register, context: Context) -> tuple[str, list[Register]]:
    """Returns the intrinsic's name, and the data, the pointers, their alignment and the mask."""
    mask = context.function.constant(True, BOOL, data.lanes) if context.mask is None else context.mask
    data, pointers, mask = (
        _to_power_of_two(data, data),
        _to_power_of_two(pointers, pointers),
        _to_power_of_two(mask, mask.like(False)),
    )
    name = f"llvm.masked.{kind}.{data.mangled_type}.{'p0' if pointers.lanes == 1 else f'v{pointers.lanes}p0'}"
    return name, [data, pointers, context.function.constant(data.dtype.itemsize, I32), mask]


def _masked(kind: str, pointers: Register, blank: Register, context: Context) -> Register:
    name, (wide, *arguments) = _masked_call(kind, pointers, blank, context)
    loaded = context.function.call(name, [*arguments, wide], wide.dtype, wide.lanes)
    return loaded if wide is blank else loaded.shuffle(range(blank.lanes))


def _masked_write(kind: str, pointers: Register, value: Register, context: Context) -> None:
    context.function.call_void(*_masked_call(kind, pointers, value, context))
