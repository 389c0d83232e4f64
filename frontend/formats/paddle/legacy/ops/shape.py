"""Ops that move elements, or give sizes."""

from __future__ import annotations

from typing import Any, Literal

from ......ir import Builder, dims
from ......ir.core.attributes import Dims
from ......ir.core.inference import require_rank
from ......ir.core.operations import Value, flatten
from ......ir.core.types import size_of
from ......ir.dialects.pd_op.elementwise.arithmetic import scalar_like
from ......ir.errors import ShapeError
from .rule import Given, keep, rename, spelled

keep("flip is_empty")
keep("shape", "Input")
keep("stack", "X*", "Y")
keep("unstack", "X", "Y*")
keep("unbind", "X", "Out*")
keep("meshgrid broadcast_tensors", "X*", "Out*")
keep("roll", shifts="ShiftsTensor shifts")
keep("tile", repeat_times="RepeatTimes repeat_times_tensor repeat_times")
keep("pad3d", paddings="Paddings paddings", pad_value="value")
keep("frame overlap_add")
rename("size", "numel", "Input")
rename("reverse", "flip")
rename("expand", "tile", repeat_times="ExpandTimes expand_times_tensor expand_times")
rename("expand_v2", "expand", shape="Shape expand_shapes_tensor shape")
rename("flatten_contiguous_range", "flatten", start_axis=("start_axis", Given(1)), stop_axis=("stop_axis", Given(1)))
for _ending in ("", "2"):  # the second versions have a further result, for gradients
    rename(f"reshape{_ending}", "reshape", shape="ShapeTensor Shape shape")
    rename(f"transpose{_ending}", "transpose", perm="axis")
    rename(f"squeeze{_ending}", "squeeze", axis="axes")
    rename(f"unsqueeze{_ending}", "unsqueeze", axis="AxesTensor AxesTensorList axes")


def as_matrix(b: Builder, x: Value, row_axes: int) -> Value:
    if not 0 <= row_axes <= x.rank:
        raise ShapeError(f"a tensor of rank {x.rank} cannot be cut into rows after {row_axes} axes")
    return b.cinn.reshape(x, [size_of(x.shape[:row_axes]), size_of(x.shape[row_axes:])])


@spelled("flatten flatten2")
def _(b: Builder, x: Value, *, axis: int = 1) -> Value:
    return as_matrix(b, x, axis)


@spelled("concat", "X*", axis="AxisTensor axis")
def _(b: Builder, xs: tuple[Value, ...], *, axis: Any = 0) -> Value:
    return b.concat(xs, axis)


@spelled("split", "X", "Out*", axis="AxisTensor axis", sections="SectionsTensorList sections")
def _(b: Builder, x: Value, *, axis: Any = 0, sections: Any = (), num: int = 0) -> tuple[Value, ...]:
    return b.split_with_num(x, axis, num) if num > 0 else b.split(x, sections, axis)


@spelled("expand_as", "X target_tensor")
def _(b: Builder, x: Value, target: Value) -> Value:
    """It repeats whole axes, where its successor broadcasts."""
    require_rank(x.tensor, target.rank)
    times = [wanted // dims.maximum(size, 1) for size, wanted in zip(x.shape, target.shape, strict=True)]
    return b.cinn.reshape(b.tile(x, times), target.shape)


@spelled("expand_as_v2", "X Y target_tensor", "Out", "expand_as")
def _(b: Builder, x: Value, target: Value | None = None, early: Value | None = None, *, attributes: Any) -> Value:
    """Its second operand has had two names."""
    return b.expand_as(x, target or early, **attributes)


@spelled("repeat_interleave", "X RepeatsTensor", repeats="Repeats")
def _(b: Builder, x: Value, counts: Value | None = None, *, repeats: int = 0, dim: int = 0) -> Value:
    return b.repeat_interleave_with_tensor_index(x, counts, dim) if counts else b.repeat_interleave(x, repeats, dim)


@spelled("pad")
def _(b: Builder, x: Value, *, paddings: Any, pad_value: Any = 0) -> Value:
    tensors = [each for each in flatten(pad_value) if isinstance(each, Value)]
    if not tensors:
        return b.pad(x, pad_value, paddings)
    is_inside = b.pad(b.full(x.shape, 1, x.dtype), 0, paddings) > 0
    return b.where(is_inside, b.pad(x, 0, paddings), scalar_like(b, tensors[0], x))


_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate"}


@spelled("pad2d", paddings="Paddings paddings")
def _(
    b: Builder,
    x: Value,
    *,
    paddings: Dims,
    mode: Literal["constant", "reflect", "edge"] = "constant",
    pad_value: float = 0.0,
    data_format: Literal["NCHW", "NHWC"] = "NCHW",
) -> Value:
    """The paddings are top, bottom, left and right."""
    require_rank(x.tensor, 4)
    depth, layout = (2, "NCDHW") if data_format == "NCHW" else (1, "NDHWC")
    sides = [*paddings[2:], *paddings[:2], 0, 0]
    return b.squeeze(b.pad3d(b.unsqueeze(x, depth), sides, _PAD_MODES[mode], pad_value, layout), depth)


@spelled("tril_triu")
def _(b: Builder, x: Value, *, diagonal: int = 0, lower: bool = False) -> Value:
    return b.create("tril" if lower else "triu", x, diagonal)
