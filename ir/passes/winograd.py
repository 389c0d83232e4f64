"""Winograd's convolution along an image's rows: m outputs of r taps from m + r - 1 products in place of m * r.

For three taps that halves the work, for twice the weights. Along both axes it would quarter the work, but the further
weights and passes over the image cost about what that saves, and the rounding error doubles.
"""

from __future__ import annotations

import functools
import math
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

_POINTS = np.array([0, 1, -1, 0.5, -2])  # and infinity; powers of two, so that the transforms' coefficients are exact
_PRODUCTS = len(_POINTS) + 1
_FEWEST_CHANNELS = 16  # in and out
_TYPICAL_SIDE = 512  # of an image whose size is not known, before any layer shrinks it
_READING_A_WEIGHT, _TRANSFORMING_AN_INPUT, _TRANSFORMING_AN_OUTPUT = 20, 72, 12  # measured, in multiply-adds
_LEAST_GAIN = 1.15  # for which it is worth rounding worse

use_winograd = RuleSet("use_winograd")


@use_winograd.rule(conv2d)
def share_products_between_outputs(op: Operation, b: Builder) -> Value | None:
    """Changes the rounding. An infinity in the image becomes NaN, in all the outputs of a block that reads it."""
    x, filter = op.operands
    if not filter.made_by(builtin.parameter) or filter.dtype != FLOAT32 or op["groups"] != 1 or x.rank != 4:
        return None
    outputs, inputs, *sizes = map(int, filter.shape)
    geometry = (op[name] for name in ("strides", "dilations", "paddings", "padding_algorithm"))
    column, row = slides(x.shape, op["data_format"], tuple(sizes), *geometry)
    is_possible = row.step == row.dilation == 1 and 1 < row.size < _PRODUCTS
    if not is_possible or min(inputs, outputs) < _FEWEST_CHANNELS or _gain(column, row, inputs, outputs) < _LEAST_GAIN:
        return None
    return _convolve(b, x, filter, column, row, op.result.tensor)


def _block_of(taps: int) -> int:
    return _PRODUCTS + 1 - taps


def _gain(column: Slide, row: Slide, inputs: int, outputs: int) -> float:
    """A small image cannot pay for more weights, nor few outputs for transforming the input."""
    height, width = (max(dims.estimate(slide.count, _TYPICAL_SIDE), 1) for slide in (column, row))
    blocks = height * math.ceil(width / _block_of(row.size))

    def products(places: int, taps: int) -> float:
        """Weights are read while the products go on, so the two costs partly hide each other."""
        return math.hypot(places, _READING_A_WEIGHT) * taps * column.size * inputs * outputs

    transforms = (
        blocks * _PRODUCTS * (column.step * inputs * _TRANSFORMING_AN_INPUT + outputs * _TRANSFORMING_AN_OUTPUT)
    )
    return products(height * width, row.size) / (products(blocks, _PRODUCTS) + transforms)


def _evaluation(coefficients: int) -> np.ndarray:
    """Gives a polynomial's values at the points."""
    return np.vstack([polynomial.polyvander(_POINTS, coefficients - 1), np.eye(coefficients)[-1]])


@functools.cache
def _transforms(taps: int) -> list[np.ndarray]:
    """For the input, the filter and the output. The filter's takes the divisions, which leaves the others exact."""
    rows = [polynomial.polyfromroots(np.delete(_POINTS, number)) for number in range(len(_POINTS))]
    scales = [*map(polynomial.polyval, _POINTS, rows), 1]
    interpolation = np.vstack([np.pad(rows, [(0, 0), (0, 1)]), polynomial.polyfromroots(_POINTS)])
    matrices = interpolation, _evaluation(taps) / np.c_[scales], _evaluation(_block_of(taps))
    return [matrix.astype(FLOAT32) for matrix in matrices]


def _convolve(b: Builder, x: Value, filter: Value, column: Slide, row: Slide, result: TensorType) -> Value:
    block = _block_of(row.size)
    blocks = dims.ceil_divide(row.count, block)
    image = "ncxy" if row.axis == 3 else "nxyc"
    output = image.replace("c", "o")
    for_input, for_filter, for_output = map(b.constant, _transforms(row.size))
    x = padded(b, x, [column, replace(row, after=row.after + blocks * block - row.count)], 0)
    x = b.cinn.windows(x, row.axis, _PRODUCTS, block, 1)
    x = b.cinn.contract(x, for_input, f"{image}k,pk->pnxyc")
    x = b.cinn.windows(x, 2, column.size, column.step, column.dilation)
    products = b.cinn.contract(x, b.cinn.contract(filter, for_filter, "ocrs,ps->pocr"), "pnxycr,pocr->pnxyo")
    y = b.cinn.contract(products, for_output, f"pnxyo,pj->{output.replace('y', 'yj')}")
    y = b.cinn.reshape(y, replaced(result.shape, row.axis, blocks * block))
    return sliced(b, y, {row.axis: (0, 1, result.shape[row.axis])})
