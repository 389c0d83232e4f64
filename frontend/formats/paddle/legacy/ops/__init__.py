"""What each legacy op means in `pd_op`, by family. The meaning is that of Paddle 2.6."""

from . import arrays, creation, detection, elementwise, images, index, linalg, nn, reduce, shape, slices
from .rule import RULES

__all__ = [
    "RULES",
    "arrays",
    "creation",
    "detection",
    "elementwise",
    "images",
    "index",
    "linalg",
    "nn",
    "reduce",
    "shape",
    "slices",
]
