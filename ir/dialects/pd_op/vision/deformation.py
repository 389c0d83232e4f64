"""Convolution whose taps are moved by offsets that a tensor holds."""

from __future__ import annotations

from ....core.attributes import Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_rank
from ....core.operations import Value
from ....core.types import TensorType, size_of
from ....errors import ShapeError
from ..nn.convolution import conv2d
from ..nn.windows import slides
from .sampling import read_between_pixels


@pd_op.define()
def deformable_conv(
    check: Inference,
    x: TensorType,
    offset: TensorType,
    filter: TensorType,
    mask: TensorType | None = None,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    deformable_groups: int = 1,
    groups: int = 1,
) -> TensorType:
    """The channels of `offset` run over the deformable groups, then the taps, then down and across."""
    require_rank(x, 4)
    if deformable_groups < 1:
        raise ShapeError("there must be at least one deformable group")
    check.equal(x.shape[1] % deformable_groups, 0, "the deformable groups have equally many channels")
    result = conv2d.infer(check, x, filter, strides=strides, paddings=paddings, dilations=dilations, groups=groups)
    for field, per_tap in [(offset, 2), *([(mask, 1)] if mask else [])]:
        channels = deformable_groups * size_of(filter.shape[2:]) * per_tap
        check.equal_shapes(field.shape, (x.shape[0], channels, *result.shape[2:]), "offsets and mask fit the taps")
        common_dtype(x, field)
    return result


@deformable_conv.decomposition
def _(
    b: Builder,
    x: Value,
    offset: Value,
    filter: Value,
    mask: Value | None,
    *,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    deformable_groups: int,
    groups: int,
    result: TensorType,
) -> Value:
    (batch, channels, *extents), (outputs, inputs, *sizes) = x.shape, filter.shape
    taps = [batch * deformable_groups, *sizes, *result.shape[2:]]  # each deformable group is an image of its own
    offsets = b.unbind(b.cinn.reshape(offset, [*taps[:3], 2, *taps[3:]]), 3)
    moves = slides(x.shape, "NCHW", tuple(map(int, sizes)), strides, dilations, paddings, "EXPLICIT")
    positions = [
        b.cinn.iota(taps, s.axis + 1, x.dtype) * s.step
        + b.cinn.iota(taps, s.axis - 1, x.dtype) * s.dilation
        - s.before
        + moved
        for s, moved in zip(moves, offsets, strict=True)
    ]
    planes = b.transpose(b.cinn.reshape(x, [taps[0], channels // deformable_groups, *extents]), [1, 0, 2, 3])
    samples = read_between_pixels(b, planes, positions)
    samples = b.transpose(samples * b.cinn.reshape(mask, taps) if mask else samples, [1, 0, 2, 3, 4, 5])
    columns = b.cinn.reshape(samples, [batch, groups, inputs, *taps[1:]])
    weights = b.cinn.reshape(filter, [groups, outputs // groups, inputs, *sizes])
    return b.cinn.reshape(b.cinn.contract(columns, weights, "ngcrsxy,gocrs->ngoxy"), result.shape)
