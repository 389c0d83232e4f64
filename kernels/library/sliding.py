"""Padding, and windows that slide over an image."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.attributes import Ints
from ...ir.contents import as_element
from ...ir.dialects.pd_op.sliding import Slide
from .registry import Array, ArrayModule, keeps_halves, kernel


@kernel("cinn_op.pad")
def pad_with_value(xp: ArrayModule, x: Array, *, before: Ints, after: Ints, value: float) -> Array:
    if not any(before + after):
        return x
    return xp.pad(x, list(zip(before, after, strict=True)), constant_values=as_element(value, x.dtype))


@kernel("cinn_op.windows")
@keeps_halves
def windows(xp: ArrayModule, x: Array, *, axes: Ints, sizes: Ints, steps: Ints, dilations: Ints) -> Array:
    reaches = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    index = [slice(None)] * x.ndim + [slice(None, None, dilation) for dilation in dilations]
    for axis, step in zip(axes, steps, strict=True):
        index[axis % x.ndim] = slice(None, None, step)
    return xp.lib.stride_tricks.sliding_window_view(x, reaches, axes)[tuple(index)]


def padded_windows(xp: ArrayModule, x: Array, moves: Sequence[Slide], fill: float) -> Array:
    before, after = [0] * x.ndim, [0] * x.ndim
    for slide in moves:
        before[slide.axis], after[slide.axis] = int(slide.before), int(slide.after)
    padded = pad_with_value(xp, x, before=tuple(before), after=tuple(after), value=fill)
    axes, sizes, steps, dilations = zip(*((s.axis, s.size, s.step, s.dilation) for s in moves), strict=True)
    return windows(xp, padded, axes=axes, sizes=sizes, steps=steps, dilations=dilations)
