"""Winograd's F(4, 3) along an image's rows: four outputs of three taps from six products in place of twelve.

Along one axis only, it halves the work for twice the weights. Along both it would quarter the work, but take
four times the weights, twice the passes over the image, and a larger rounding error.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial import polynomial

from ... import dims
from ...builder import Builder
from ...core import Value
from ...inference import replaced
from ...types import FLOAT32, TensorType
from .. import builtin
from .slicing import sliced
from .sliding import Slide, padded

_OUTPUTS, _TAPS = 4, 3
_POINTS = np.array([0, 1, -1, 0.5, -2])  # and infinity; powers of two, so that the transforms' coefficients are exact
_FEWEST_CHANNELS = 64  # in and out; with fewer, the transforms cost what the products save


def pays(filter: Value, moves: Sequence[Slide], groups: int) -> bool:
    is_weight = filter.made_by(builtin.parameter) is not None and filter.dtype == FLOAT32
    if not is_weight or groups != 1 or len(moves) != 2 or min(map(int, filter.shape[:2])) < _FEWEST_CHANNELS:
        return False
    row = moves[-1]
    return (row.size, row.step, row.dilation) == (_TAPS, 1, 1) and not dims.at_most(row.count, _OUTPUTS)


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


def convolve(b: Builder, x: Value, filter: Value, moves: Sequence[Slide], result: TensorType) -> Value:
    """An infinity in `x` becomes NaN, in all four outputs of a block that reads it."""
    column, row = moves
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
