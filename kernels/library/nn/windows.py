"""Windows that slide over an image."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.core.attributes import Ints
from ....ir.core.inference import normal_axes
from ....ir.dialects.pd_op.nn.windows import Slide
from ..registry import Array, ArrayModule, is_cupy, keeps_halves, kernel
from ..shape.pad import pad_with_value


@kernel("cinn_op.windows")
@keeps_halves
def windows(xp: ArrayModule, x: Array, *, axes: Ints, sizes: Ints, steps: Ints, dilations: Ints) -> Array:
    shape, strides = [*x.shape, *sizes], list(x.strides)
    for axis, size, step, dilation in zip(normal_axes(axes, x.ndim), sizes, steps, dilations, strict=True):
        shape[axis] = max((shape[axis] - (size - 1) * dilation - 1) // step + 1, 0)
        strides.append(strides[axis] * dilation)
        strides[axis] *= step
    if is_cupy(xp):
        return xp.lib.stride_tricks.as_strided(x, shape, strides)[...]  # CuPy's has no `base` to tell that it is a view
    return xp.lib.stride_tricks.as_strided(x, shape, strides, writeable=False)  # windows overlap


def padded_windows(xp: ArrayModule, x: Array, moves: Sequence[Slide], fill: float) -> Array:
    before, after = [0] * x.ndim, [0] * x.ndim
    for slide in moves:
        before[slide.axis], after[slide.axis] = int(slide.before), int(slide.after)
    padded = pad_with_value(xp, x, before=tuple(before), after=tuple(after), value=fill)
    axes, sizes, steps, dilations = zip(*((s.axis, s.size, s.step, s.dilation) for s in moves), strict=True)
    return windows(xp, padded, axes=axes, sizes=sizes, steps=steps, dilations=dilations)
