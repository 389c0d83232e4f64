"""Convolutions, which are contractions over windows."""

from __future__ import annotations

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.definition import Trait, pd_op
from ....core.inference import Inference, common_dtype, fixed_sizes, replaced, require_kind, require_rank
from ....core.operations import Value
from ....core.types import TensorType
from ....dims import Dim
from ....errors import ShapeError
from ..data_formats import DataFormat, channel_axis
from ..shape.slice import sliced
from .windows import PaddingAlgorithm, Slide, padded_windows, slid_shape, slides

_POSITIONS, _TAPS = "xyz", "rst"


def _check_filter(check: Inference, x: TensorType, filter: TensorType, groups: int) -> Ints:
    """Returns the size of the window. The channels may be dynamic: some networks predict their filters."""
    require_rank(filter, x.rank, "the filter")
    if not 3 <= x.rank <= 5 or groups < 1:
        raise ShapeError(f"a filter of shape {list(filter.shape)} cannot be applied in {groups} groups")
    check.equal(filter.shape[0] % groups, 0, "the groups have equally many filters")
    common_dtype(require_kind(x, "f"), filter)
    return fixed_sizes(filter.shape[2:], "a filter's window")


def _convolution(
    check: Inference,
    x: TensorType,
    filter: TensorType,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    dilations: Ints = (1, 1),
    groups: int = 1,
    data_format: DataFormat = "NCHW",
) -> TensorType:
    sizes, (outputs, inputs) = _check_filter(check, x, filter, groups), filter.shape[:2]
    channel = channel_axis(data_format, x.rank)
    check.equal(x.shape[channel], inputs * groups, "the input has the channels that the filter takes")
    moves = slides(x.shape, data_format, sizes, strides, dilations, paddings, padding_algorithm)
    return x.with_shape(replaced(slid_shape(check, x.shape, moves), channel, outputs))


def _split_groups(b: Builder, x: Value, axis: int, groups: int, per_group: Dim) -> Value:
    return b.cinn.reshape(x, replaced(x.shape, axis, groups, per_group))


def _image_labels(channels: str, positions: str, channel: int) -> str:
    return f"n{channels}{positions}" if channel == 1 else f"n{positions}{channels}"


def _contract_windows(
    b: Builder,
    x: Value,
    filter: Value,
    *,
    strides: Ints,
    paddings: Ints,
    padding_algorithm: str,
    dilations: Ints,
    groups: int,
    data_format: str,
    result: TensorType,
) -> Value:
    sizes, (outputs, inputs) = tuple(map(int, filter.shape[2:])), filter.shape[:2]
    channel, positions, taps = channel_axis(data_format, x.rank), _POSITIONS[: len(sizes)], _TAPS[: len(sizes)]
    moves = slides(x.shape, data_format, sizes, strides, dilations, paddings, padding_algorithm)
    patches = _split_groups(b, padded_windows(b, x, moves, 0), channel, groups, inputs)
    equation = f"{_image_labels('gc', positions, channel)}{taps},goc{taps}->{_image_labels('go', positions, channel)}"
    product = b.cinn.contract(patches, _split_groups(b, filter, 0, groups, outputs // groups), equation)
    return b.cinn.reshape(product, result.shape)


conv2d, depthwise_conv2d, conv3d = (
    pd_op.define(Trait.BILINEAR, name=name)(_convolution) for name in ("conv2d", "depthwise_conv2d", "conv3d")
)
for _definition in (conv2d, depthwise_conv2d, conv3d):
    _definition.decomposition(_contract_windows)


def _transposed_convolution(
    check: Inference,
    x: TensorType,
    filter: TensorType,
    *,
    output_size: Dims = (),
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    output_padding: Ints = (),
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    dilations: Ints = (1, 1),
    groups: int = 1,
    data_format: DataFormat = "NCHW",
) -> TensorType:
    sizes, (inputs, outputs) = _check_filter(check, x, filter, groups), filter.shape[:2]
    channel = channel_axis(data_format, x.rank)
    check.equal(x.shape[channel], inputs, "the input has the channels that the filter takes")
    if any(len(given) not in (0, len(sizes)) for given in (output_size, output_padding)):
        raise ShapeError("output_size and output_padding need an entry for each spatial axis")
    shape = list(replaced(x.shape, channel, outputs * groups))
    moves = slides(x.shape, data_format, sizes, strides, dilations, paddings, padding_algorithm)
    for number, slide in enumerate(moves):
        least = (slide.extent - 1) * slide.step + slide.reach - slide.before - slide.after
        shape[slide.axis] = (
            output_size[number] if output_size else least + (output_padding or (0,) * len(sizes))[number]
        )
        check.at_most(least, shape[slide.axis], "the output is at least what the input spreads over")
        check.at_most(shape[slide.axis], least + max(slide.step, slide.dilation) - 1, "the output is too large")
    return x.with_shape(check.sizes(shape))


def _spread_and_add(
    b: Builder,
    x: Value,
    filter: Value,
    *,
    strides: Ints,
    paddings: Ints,
    padding_algorithm: str,
    dilations: Ints,
    groups: int,
    data_format: str,
    result: TensorType,
) -> Value | None:
    """Each pixel gives a share to the output under each tap of the filter, and the shares that meet are added up.

    A convolution over the stride's phases would need zeros in its filter and around its image, and zero times an
    infinity is NaN.
    """
    sizes, inputs = tuple(map(int, filter.shape[2:])), filter.shape[0]
    moves = slides(x.shape, data_format, sizes, strides, dilations, paddings, padding_algorithm)
    if any(slide.dilation != 1 for slide in moves):
        return None
    channel, positions, taps = channel_axis(data_format, x.rank), _POSITIONS[: len(sizes)], _TAPS[: len(sizes)]
    spread = "".join(map("".join, zip(positions, taps, strict=True)))
    equation = f"{_image_labels('gc', positions, channel)},gco{taps}->{_image_labels('go', spread, channel)}"
    x, filter = (_split_groups(b, each, axis, groups, inputs // groups) for each, axis in [(x, channel), (filter, 0)])
    shares = b.cinn.contract(x, filter, equation)
    for slide in moves:
        shares = overlapped(b, shares, slide.axis + (channel == 1), slide, result.shape[slide.axis])
    return b.cinn.reshape(shares, result.shape)


def overlapped(b: Builder, shares: Value, axis: int, slide: Slide, size: Dim) -> Value:
    """`axis` counts pixels and the next one taps. They become one axis of outputs, in which pixels are a step apart."""
    taps = int(slide.size)
    steps = -(-taps // slide.step)  # that one pixel's taps reach over
    count = dims.maximum(slide.extent + steps - 1, dims.ceil_divide(slide.before + size, slide.step))
    layers = []
    for shift in range(steps):
        width = min(slide.step, taps - shift * slide.step)
        layer = sliced(b, shares, {axis + 1: (shift * slide.step, 1, width)})
        margins = [(shift, 0), (count - slide.extent - shift, slide.step - width)]
        layers.append(b.cinn.pad(layer, *([*[0] * axis, *each, *[0] * (layer.rank - axis - 2)] for each in margins)))
    total = sum(layers[1:], layers[0])
    whole = b.cinn.reshape(total, [*total.shape[:axis], count * slide.step, *total.shape[axis + 2 :]])
    return sliced(b, whole, {axis: (slide.before, 1, size)})


for _name in ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose"):
    pd_op.define(Trait.BILINEAR, name=_name)(_transposed_convolution).decomposition(_spread_and_add)
