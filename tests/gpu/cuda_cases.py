"""A program for each way in which the CUDA target maps loops to threads, at sizes that fit it well and badly."""

from typing import Any, NamedTuple

import numpy as np
from piragua.ir.core.types import SHORT_NAMES
from support import build


class Case(NamedTuple):
    function: Any
    shapes: list  # of the feeds; a name is a size that is known only at run time
    sizes: list[dict]  # for each run
    schedule: str  # a part of what `PIRAGUA_DEBUG=loops` prints
    dtype: str = "float32"

    def program(self):
        return build(self.function, *((shape, self.dtype) for shape in self.shapes))

    def feeds(self):
        """Small whole numbers, which sum to the same bits in any order."""
        for sizes in self.sizes:
            random = np.random.default_rng(list(sizes.values()))
            shapes = [[sizes.get(dim, dim) for dim in shape] for shape in self.shapes]
            yield {f"x{n}": random.integers(-9, 10, shape).astype(self.dtype) for n, shape in enumerate(shapes)}


def n(*sizes):
    return [{"n": size} for size in sizes]


def n_by_m(*pairs):
    return [{"n": first, "m": second} for first, second in pairs]


def centred(axis):
    """Shaped like softmax: two reductions in turn, each broadcast back, and the first one kept."""

    def function(b, x):
        peak = b.max(x, [axis], keepdim=True)
        return [x - b.sum(b.relu(x - peak + 2), [axis], keepdim=True), peak]

    return function


def siblings(*axes):
    return lambda b, x: [b.sum(x, axes), b.sum(x * b.abs(x), axes)]


def rotated(b, x):
    return x * b.concat([-b.slice(x, 8, 16, axes=1), b.slice(x, 0, 8, axes=1)], 1)


def looked_up(b, table, x):
    return b.gather(table, b.cast(x, "int64"), 0) + 1


def pooled(b, x):
    return b.pool2d(x, [3, 3], strides=[2, 2], paddings=[1, 1], data_format="NHWC")


def depthwise(b, x):
    taps = b.constant(np.arange(72, dtype=np.float32).reshape(8, 1, 3, 3) % 5)
    return b.conv2d(x, taps, groups=8, paddings=[1, 1])


def crossed(b, x):
    return x - b.sum(x, [0], keepdim=True) + b.max(x, [1], keepdim=True)


def backwards(b, x):
    """Its index is 6 + (-i) // 2, where the quotient of a negative number must be rounded down."""
    doubled = b.flatten(b.cinn.broadcast(b.unsqueeze(x, 2), [*x.shape, 2]), 1, 2)
    return b.flip(b.slice(doubled, 0, 13, axes=1), 1) * 2


def unravelled(b, x):
    return b.flip(b.flatten(b.transpose(b.cinn.pad(x, [1, 2], [0, 1], 7), [1, 0]), 0, 1), 0) * 2


ROWS = "along rows, in registers"


def running_share(axis):
    """Two scans in turn, and a reduction of the same row."""
    return lambda b, x: b.cumsum(b.cumsum(x, axis) % 5, axis) - b.sum(x, [axis], keepdim=True)


CASES = {
    "scan along rows": Case(running_share(1), [["n", "m"]], n_by_m((3, 1), (70, 8), (2, 2_500), (5, 1_301)), "along"),
    "scan down columns": Case(running_share(0), [["n", "m"]], n_by_m((1, 3), (300, 8), (77, 131)), "across", "int64"),
    "scan of one row": Case(lambda b, x: b.cumsum(x * 2, exclusive=True, reverse=True), [[999]], n(0), "along"),
    "elements": Case(lambda b, x, y: x * y + 1, [["n"], ["n"]], n(0, 1, 4, 1023, 1024, 5001), "by 4"),
    "broadcast": Case(lambda b, x, y: x + y, [["n", "m"], ["m"]], n_by_m((3, 8), (70, 7), (5, 0)), "by 4"),
    "bytes": Case(lambda b, x: b.where(x > 0, x, x * x), [["n", 48]], n(1, 99), "by 16", "int8"),
    "halves": Case(lambda b, x: x * 3 + 1, [["n", 24]], n(1, 99), "by 8", "float16"),
    "branches": Case(rotated, [["n", 16]], n(1, 100), "by 4"),
    "gather": Case(looked_up, [[10, 12], ["n"]], n(0, 1, 100), "by 4"),
    "negative indices": Case(backwards, [["n", 7]], n(3), "teams of 1"),
    "division of indices": Case(unravelled, [["n", "m"]], n_by_m((5, 3), (0, 4), (30, 41)), "teams of 1"),
    "indices as numbers": Case(lambda b, x: b.minimum(b.cinn.iota(x.shape), x), [["n"]], n(7, 8), "by 2", "int64"),
    "windows": Case(pooled, [["n", 9, 7, 8]], n(1, 3), "teams of 1 across"),
    "contraction": Case(depthwise, [["n", 8, 6, 7]], n(1, 3), "teams of 1 across"),
    "row for a thread": Case(centred(1), [["n", 3]], n(0, 1, 700), f"teams of 1 {ROWS}"),
    "row for part of a warp": Case(centred(1), [["n", 24]], n(1, 33), f"teams of 16 {ROWS}", "float64"),
    "row for a warp": Case(centred(1), [["n", 500]], n(1, 9), f"teams of 32 {ROWS}"),
    "row for some warps": Case(centred(1), [["n", 1001]], n(1, 5), f"teams of 64 {ROWS}"),
    "row for a large block": Case(centred(1), [["n", 9000]], n(2), f"teams of 1024 {ROWS}"),
    "rows of halves": Case(lambda b, x: x - b.sum(x, [1], keepdim=True), [["n", 16]], n(1, 70), "by 8", "bfloat16"),
    "rows of any length": Case(
        centred(1),
        [["n", "m"]],
        n_by_m((3, 1), (300, 5), (9, 64), (2, 1001), (0, 7), (2, 16388), (1, 20001)),
        "any size along",
    ),
    "columns": Case(siblings(0), [["n", 40]], n(0, 1, 7, 1023, 1024, 3001), "any size across"),
    "few columns": Case(centred(0), [["n", 3]], n(1, 100, 5000), "any size across", "int64"),
    "short columns": Case(centred(1), [["n", 5, 12]], n(1, 50), "teams of 1 across"),
    "channels": Case(siblings(0, 2), [["n", 3, 20]], n(0, 2, 1000), "any size along"),
    "whole tensor": Case(lambda b, x: b.sum(x), [["n"]], n(0, 1, 1000, 16388, 50_001), "part"),
    "booleans": Case(lambda b, x: [b.any(x > 8, [1]), b.all(x > -9, [1])], [["n", 20]], n(40), ROWS, "int16"),
    "rows and columns": Case(crossed, [[67, 70]], [{}], "any size across"),
    "transpose": Case(
        lambda b, x: b.transpose(x, [0, 2, 1]) * 2, [[2, "n", "m"]], n_by_m((32, 64), (33, 70), (1, 5)), "tiles"
    ),
}


def whole(b, like, *shape):
    """A weight of small whole numbers."""
    return b.constant(np.random.default_rng(shape).integers(-2, 3, shape).astype(like.dtype))


def layer(b, x, addend):
    return b.relu(b.matmul(x, whole(b, x, 40, 24)) + whole(b, x, 24)) + addend


def convolutions(b, x):
    """The first reads an image of three planes, and the second the channels-last result of the first."""
    x = b.relu(b.conv2d(x, whole(b, x, 32, 3, 3, 3), strides=[2, 2], paddings=[1, 1]))
    return b.conv2d(b.sign(x - 9), whole(b, x, 12, 32, 3, 2), paddings=[1, 2], dilations=[1, 2]) + 1


def grouped(b, x):
    return b.conv2d(x, whole(b, x, 16, 4, 3, 3), groups=2, paddings=[1, 1], data_format="NHWC")


def upsampled(b, x):
    return b.relu(b.conv2d_transpose(x, whole(b, x, 8, 12, 4, 4), strides=[2, 2], paddings=[1, 1]))


def heads(b, x):
    split = b.transpose(b.reshape(x, [0, 0, 2, 8]), [0, 2, 1, 3])
    mixed = b.matmul(b.sign(b.matmul(split, split, False, True)), split)
    return b.reshape(b.transpose(mixed, [0, 2, 1, 3]), [0, 0, 16])


def side_by_side(b, x):
    return b.concat([b.matmul(x, whole(b, x, 16, size)) for size in (10, 16)], 1)


def of_bytes(b, x):
    return b.matmul(b.cast(x, "int32"), b.cast(whole(b, x, 64, 32), "int32")) // 3


def product(b, x, y):
    return b.matmul(x, y)


PLAIN, TENSOR = "product on plain cores", "product on tensor cores"
PRODUCTS = {
    "ragged": Case(product, [["n", "m"], ["m", 12]], n_by_m((1, 1), (33, 70), (5, 0), (0, 4), (9, 8)), PLAIN),
    "epilogue": Case(layer, [[2, "n", 40], [2, "n", 24]], n(1, 21), PLAIN),
    "convolution": Case(convolutions, [[2, 3, "n", "m"]], n_by_m((9, 7)), PLAIN),
    "convolution of halves": Case(convolutions, [[1, 3, 9, 7]], [{}], TENSOR, "float16"),
    "groups": Case(grouped, [["n", 5, 4, 8]], n(2), PLAIN),
    "transposed convolution": Case(upsampled, [[1, 8, 3, 5]], [{}], PLAIN),
    "attention": Case(heads, [[2, "n", 16]], n(8, 11), PLAIN),
    "parts of a concat": Case(side_by_side, [["n", 16]], n(9), PLAIN),
    "bfloat16": Case(layer, [["n", 40], ["n", 24]], n(17), TENSOR, "bfloat16"),
    "halves of odd sizes": Case(product, [[9, 13], [13, 11]], [{}], TENSOR, "float16"),
    "unsigned bytes": Case(of_bytes, [["n", 64]], n(19), TENSOR, "uint8"),
    "float64": Case(layer, [["n", 40], ["n", 24]], n(17), PLAIN, "float64"),
    "int64": Case(product, [[9, 13], [13, 11]], [{}], PLAIN, "int64"),
    "int16, which wraps": Case(lambda b, x, y: b.matmul(x * 999, y), [[9, 16], [16, 8]], [{}], PLAIN, "int16"),
    "a vector": Case(product, [[1, "m"], ["m", 40]], n_by_m((0, 300)), "teams"),
}


REAL_TYPES = [name for name in SHORT_NAMES if not name.startswith("complex")]
ODD = 1297  # elements, which therefore go one to a thread: the shortest code
_BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"]
_ROUNDINGS = ["abs", "floor", "ceil", "trunc", "rint"]
_OF_ANY_TYPE = [
    *("add", "multiply", "maximum", "minimum", "logical_and", "logical_or", "logical_xor", "logical_not"),
    *("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"),
]
_OF_NUMBERS = ["subtract", "divide", "floor_divide", "remainder", *_ROUNDINGS]
_MATHS = ["exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos", "tan", "atan"]
_UNARY = {"bitwise_not", "logical_not", "sqrt", *_ROUNDINGS, *_MATHS}


def every_function(dtype):
    """A program of two vectors, then the names of its results that are exact, and of those that are not."""
    kind = np.dtype(dtype).kind
    own = {"b": _BITWISE, "f": [*_OF_NUMBERS, "sqrt"]}.get(kind, [*_OF_NUMBERS, *_BITWISE, "elementwise_pow"])
    exact, rounded = [*_OF_ANY_TYPE, *own], [*_MATHS, "elementwise_pow", "atan2"] if kind == "f" else []

    def result(b, name, x, y):
        if kind in "iu" and name in ("divide", "floor_divide", "remainder"):
            y = b.where(b.equal(y, y - y), y + 5, y)
        return b.create(name, x) if name in _UNARY else b.create(name, x, y)

    program = build(lambda b, x, y: [result(b, name, x, y) for name in exact + rounded], *[([ODD], dtype)] * 2)
    return program, exact, rounded


def casts():
    def function(b, *feeds):
        return [b.cast(x, name) for x in feeds for name in REAL_TYPES if name != x.dtype.name]

    return build(function, *(([ODD], name) for name in REAL_TYPES))
