"""Winograd's F(4, 3) along an image's rows: four outputs of three taps from six products in place of twelve.

Along one axis only, it halves the work for twice the weights. Along both it would quarter the work, but take
four times the weights, twice the passes over the image, and a larger rounding error.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.polynomial import polynomial

from .. import dims
from ..builder import Builder
from ..core import Operation, Value
from ..dialects import builtin
from ..dialects.pd_op.convolution import conv2d
from ..dialects.pd_op.slicing import sliced
from ..dialects.pd_op.sliding import Slide, padded, slides
from ..inference import replaced
from ..rewriting import RuleSet
from ..types import FLOAT32, TensorType

_OUTPUTS, _TAPS = 4, 3
_POINTS = np.array([0, 1, -1, 0.5, -2])  # and infinity; powers of two, so that the transforms' coefficients are exact
_FEWEST_CHANNELS = 64  # in and out; with fewer, the transforms cost what the products save

use_winograd = RuleSet("use_winograd")


@use_winograd.rule(conv2d)
def halve_the_products(op: Operation, b: Builder) -> Value | None:
    """Changes the rounding. An infinity in the image becomes NaN, in all four outputs of a block that reads it."""
    x, filter = op.operands
    if not filter.made_by(builtin.parameter) or filter.dtype != FLOAT32 or op["groups"] != 1 or x.rank != 4:
        return None
    outputs, inputs, *sizes = map(int, filter.shape)
    geometry = (op[name] for name in ("strides", "dilations", "paddings", "padding_algorithm"))
    column, row = slides(x.shape, op["data_format"], tuple(sizes), *geometry)
    is_large = min(outputs, inputs) >= _FEWEST_CHANNELS and not dims.at_most(row.count, _OUTPUTS)
    if not is_large or (row.size, row.step, row.dilation) != (_TAPS, 1, 1):
        return None
    return _convolve(b, x, filter, column, row, op.result.tensor)


def _evaluation(coefficients: int) -> np.ndarray:
    """Gives a polynomial's values at the points."""
    return np.vstack([polynomial.polyvander(_POINTS, coefficients - 1), np.eye(coefficients)[-1]])


def _transforms() -> list[np.ndarray]:
    """For the input, the filter and the output. The filter's takes the divisions, which leaves the others exact."""
    rows = [polynomial.polyfromroots(np.delete(_POINTS, number)) for number in range(len(_POINTS))]
    scales = [*map(polynomial.polyval, _POINTS, rows), 1]
    interpolation = np.vstack([np.pad(rows, [(0, 0), (0, 1)]), polynomial.polyfromroots(_POINTS)])
    matrices = interpolation, _evaluation(_TAPS) / np.c_[scales], _evaluation(_OUTPUTS)
    return [matrix.astype(FLOAT32) for matrix in matrices]


def _convolve(b: Builder, x: Value, filter: Value, column: Slide, row: Slide, result: TensorType) -> Value:
    blocks = dims.ceil_divide(row.count, _OUTPUTS)
    image = "ncxy" if row.axis == 3 else "nxyc"
    output = image.replace("c", "o")
    for_input, for_filter, for_output = map(b.constant, _transforms())
    x = padded(b, x, [column, replace(row, after=row.after + blocks * _OUTPUTS - row.count)], 0)
    x = b.cinn.windows(x, row.axis, _OUTPUTS + _TAPS - 1, _OUTPUTS, 1)
    x = b.cinn.contract(x, for_input, f"{image}k,pk->p{image}")
    x = b.cinn.windows(x, column.axis + 1, column.size, column.step, column.dilation)
    products = b.cinn.contract(x, b.cinn.contract(filter, for_filter, "ocrs,ps->pocr"), f"p{image}r,pocr->p{output}")
    y = b.cinn.contract(products, for_output, f"p{output},pj->{output.replace('y', 'yj')}")
    y = b.cinn.reshape(y, replaced(result.shape, row.axis, blocks * _OUTPUTS))
    return sliced(b, y, {row.axis: (0, 1, result.shape[row.axis])})
