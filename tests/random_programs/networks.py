"""Steps that are the layers of networks."""

import math

from piragua.ir.core.inference import replaced
from piragua.ir.dialects.pd_op.data_formats import channel_axis

from . import elements, elementwise, reductions
from .maker import MEDIUM, require

CHANNELS = [4, 1, 2, 3, 5, 8, 8, 12, 16, 16, 17, 24, 32, 40, 64, 64, 72]
_WINDOWS = [(1, 1), (3, 3), (3, 3), (1, 1), (3, 3), (2, 2), (1, 3), (3, 1), (5, 5), (4, 2), (7, 7)]


def _image(m, x):
    """As floats, with its format and its number of channels."""
    require(x.rank == 4 and all(0 not in m.in_runs(dim) for dim in x.shape[1:]))
    return m.floating(x), m.data_format, m.fixed(x.shape[channel_axis(m.data_format, 4)])


def _strides(m):
    return m.pick([(1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (2, 1), (1, 2), (3, 3)])


def _paddings(m, window):
    if m.one_in(8):
        return {"padding_algorithm": "SAME"}
    return {"paddings": [m.number(0, 2) for _ in range(4)] if m.one_in(6) else [size // 2 for size in window]}


def _grouping(m, channels):
    """The number of groups, and of outputs in each."""
    groups = m.pick([groups for groups in (1, 1, 1, 1, channels, 2, 4) if channels % groups == 0])
    return groups, m.pick([1, 1, 1, 2] if groups == channels > 1 else CHANNELS)


def _filter(m, shape, dtype):
    fill = None if m.exact or m.one_in(4) else elements.ordinary
    return m.b.cinn.reshape(m.feed(shape, dtype, fill), shape) if m.one_in(8) else m.weight(shape, dtype, fill)


def _convolved(m, name, x, shape, **attributes):
    y = m.sum_of_products(name, x, _filter(m, shape, x.dtype), terms=math.prod(shape[1:]), **attributes)
    return _with_epilogue(m, y, channel_axis(attributes["data_format"], 4))


def convolution(m, x):
    x, data_format, channels = _image(m, x)
    (groups, outputs), window = _grouping(m, channels), m.pick(_WINDOWS)
    geometry = {"strides": _strides(m), "dilations": m.pick([(1, 1)] * 6 + [(2, 2), (1, 3)]), **_paddings(m, window)}
    name, shape = "depthwise_conv2d" if groups == channels else "conv2d", [groups * outputs, channels // groups]
    return _convolved(m, name, x, [*shape, *window], groups=groups, data_format=data_format, **geometry)


def wide_convolution(m, x):
    """The kind that most of a large network's time goes to."""
    x, data_format, channels = _image(m, x)
    require(channels >= 64)
    shape = [m.pick([64, 65, 80, 128]), channels, 3, 3]
    geometry = {"dilations": m.pick([(1, 1), (1, 1), (2, 2), (1, 3)]), **_paddings(m, (3, 3))}
    return _convolved(m, "conv2d", x, shape, data_format=data_format, **geometry)


def transposed_convolution(m, x):
    x, data_format, channels = _image(m, x)
    (groups, outputs), window, strides = _grouping(m, channels), m.pick([(2, 2), (3, 3), (4, 4), (1, 3)]), _strides(m)
    geometry = {"paddings": [m.number(0, 1)] * 2, "output_padding": [m.number(0, step - 1) for step in strides]}
    filter, terms = _filter(m, [channels, outputs, *window], x.dtype), channels * math.prod(window)
    settings = {"strides": strides, "groups": groups, "data_format": data_format, **geometry}
    y = m.sum_of_products("conv2d_transpose", x, filter, terms=terms, **settings)
    return _with_epilogue(m, y, channel_axis(data_format, 4))


def _with_epilogue(m, y, channel):
    if m.flag():
        y = m.add(y, m.weight([y.shape[channel], *[1] * (y.rank - 1 - channel)], y.dtype))
    if m.one_in(4):
        y = m.add(y, m.partner(y))
    return elementwise.activation(m, y) if m.flag() else y


def pool(m, x):
    x, data_format, _ = _image(m, x)
    settings = {"data_format": data_format, "pooling_type": "max" if m.exact else m.pick(["max", "avg"])}
    if m.one_in(4):
        return m.b.pool2d(x, m.pick([(1, 1), (1, 1), (2, 2), (1, 3)]), adaptive=True, **settings)
    window = m.pick([(2, 2), (3, 3), (3, 3), (1, 2), (5, 5)])
    paddings = [m.number(0, size // 2) for size in window]
    return m.b.pool2d(x, window, _strides(m), paddings, not m.exact and m.one_in(3), m.flag(), **settings)


def normalization(m, x):
    x, data_format, channels = _image(m, x)
    if m.exact:
        return _with_epilogue(m, x, channel_axis(data_format, 4))
    scale, bias = reductions.affine(m, x, channels)
    if m.one_in(3):
        groups = m.pick([groups for groups in (1, 2, 4, channels) if channels % groups == 0])
        return m.b.group_norm(x, scale, bias, groups=groups, data_format=data_format)
    mean, variance = (m.weight([channels], x.dtype, fill) for fill in (elements.ordinary, elements.positive))
    return m.b.batch_norm(x, mean, variance, scale, bias, data_format=data_format)


def resample(m, x):
    x, data_format, channels = _image(m, x)
    if channels % 4 == 0 and m.flag():
        return m.pick([m.b.pixel_shuffle, m.b.channel_shuffle])(x, 2, data_format)
    return m.b.nearest_interp(x, data_format=data_format, scale=[2.0, 2.0])


def two_branches(m, x):
    """Of one size, joined along their channels or added."""
    x, data_format, channels = _image(m, x)
    outputs, is_joined = m.pick(CHANNELS), m.flag()
    first, second = (
        _convolved(m, "conv2d", x, [outputs, channels, taps, taps], data_format=data_format, paddings=[taps // 2] * 2)
        for taps in (1, m.pick([1, 3]))
    )
    first, second = (m.cast(y, "float32") if first.dtype != second.dtype else y for y in (first, second))
    return m.b.concat([first, second], channel_axis(data_format, 4)) if is_joined else m.add(first, second)


def _projected(m, x, width):
    return m.sum_of_products("matmul", x, _filter(m, [x.shape[-1], width], x.dtype), terms=x.shape[-1])


def linear(m, x):
    require(x.rank)
    y = _projected(m, m.floating(x), m.pick([*MEDIUM, 200]))
    return _with_epilogue(m, y, y.rank - 1)


def attention(m, x):
    require(x.rank == 3)
    x = m.cast(x, "float32") if m.exact else m.floating(x)
    heads, depth = m.pick([2, 1, 3, 4]), m.pick([4, 8, 15, 16, 32])
    packed = m.b.cinn.reshape(_projected(m, x, 3 * heads * depth), replaced(x.shape, 2, 3, heads, depth))
    queries, keys, values = m.b.unbind(m.b.transpose(packed, [2, 0, 3, 1, 4]), 0)
    scores = m.sum_of_products("matmul", queries, keys, terms=depth, transpose_y=True)
    weights = scores if m.exact else m.b.softmax(scores * (1 / (depth * m.count(x.shape[2:]))))
    mixed = m.sum_of_products("matmul", m.b.tril(weights) if m.one_in(4) else weights, values, terms=x.shape[1])
    return m.b.flatten(m.b.transpose(mixed, [0, 2, 1, 3]), 2, 3)


IMAGE_STEPS = [
    *[convolution] * 5,
    *[wide_convolution] * 3,
    *(transposed_convolution, pool, pool, normalization, resample, two_branches),
]
SEQUENCE_STEPS = [linear, linear, linear, attention, reductions.layer_norm, reductions.softmax, reductions.matmul]
