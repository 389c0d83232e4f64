"""The layers of neural networks, as in `paddle.nn.functional`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...ir.errors import ShapeError
from ..numpy import searching
from ..numpy.promotion import promoted
from ..numpy.shapes import as_shape, flattened
from ..tracing import Tensor, apply, as_tensor, cast, dims_of

Pair = int | Sequence[int]  # for height and width


def relu(x: Tensor) -> Tensor:
    """`maximum(x, 0)`."""
    return apply("relu", as_tensor(x))


def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return apply("leaky_relu", as_tensor(x), negative_slope=negative_slope)


def sigmoid(x: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return apply("sigmoid", as_tensor(x))


def silu(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""
    return apply("silu", as_tensor(x))


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    """`x` times the standard normal distribution function of `x`, or its approximation by `tanh`."""
    return apply("gelu", as_tensor(x), approximate=approximate)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow."""
    return apply("softmax", as_tensor(x), axis=axis)


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return apply("log_softmax", as_tensor(x), axis=axis)


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """Give the last axes, whose sizes are `normalized_shape`, mean 0 and variance 1; then scale and shift."""
    x, shape = as_tensor(x), as_shape(normalized_shape)
    first = x.ndim - len(shape)
    fixed = [pair for pair in zip(dims_of(x)[first:], shape, strict=False) if all(type(dim) is int for dim in pair)]
    if first < 0 or any(size != expected for size, expected in fixed):
        raise ShapeError(f"normalized_shape {list(shape)} is not the end of the shape {list(x.shape)}")
    weight, bias = (None if each is None else flattened(cast(each, x.dtype)) for each in (weight, bias))
    return apply("layer_norm", x, weight, bias, epsilon=epsilon, begin_norm_axis=first)


def embedding(x: Tensor, weight: Tensor) -> Tensor:
    """The row of `weight` for each integer in `x`."""
    return searching.take(as_tensor(weight), x, axis=0)


def one_hot(x: Tensor, num_classes: int) -> Tensor:
    """For each integer, a float32 vector with a 1 at that index."""
    return apply("one_hot", as_tensor(x), num_classes=num_classes)


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Correlate images with filters of shape [outputs, inputs / groups, height, width]. `data_format` may be "NHWC"."""
    window = {"strides": _pair(stride), "paddings": _pair(padding), "dilations": _pair(dilation)}
    result = apply("conv2d", *promoted(x, weight), **window, groups=groups, data_format=data_format)
    if bias is None:
        return result
    per_channel = apply("reshape", cast(bias, result.dtype), shape=(-1, 1, 1) if data_format == "NCHW" else (-1,))
    return apply("add", result, per_channel)


def max_pool2d(
    x: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    *,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Tensor:
    """The largest element of each window. `stride` defaults to the window's size."""
    return _pool(x, kernel_size, stride, padding, pooling_type="max", ceil_mode=ceil_mode, data_format=data_format)


def avg_pool2d(
    x: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    *,
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    """The mean of each window, not counting padding if `exclusive`. `stride` defaults to the window's size."""
    options = {"ceil_mode": ceil_mode, "exclusive": exclusive, "data_format": data_format}
    return _pool(x, kernel_size, stride, padding, pooling_type="avg", **options)


def _pool(x: Tensor, size: Pair, stride: Pair | None, padding: Pair, **options: Any) -> Tensor:
    strides = _pair(size if stride is None else stride)
    return apply("pool2d", as_tensor(x), kernel_size=_pair(size), strides=strides, paddings=_pair(padding), **options)


def _pair(sizes: Pair) -> Sequence[int]:
    return sizes if isinstance(sizes, Sequence) else (sizes, sizes)
