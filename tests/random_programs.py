"""A Hypothesis strategy for whole programs, with their feeds.

Elements are small whole numbers and the ops keep them exact, so whatever order a kernel adds in, fused and eager
results must be equal to the bit. That leaves no tolerance for a wrong index to hide in.
"""

import contextlib
from dataclasses import dataclass

import numpy as np
import piragua as pg
from hypothesis import strategies as st
from piragua.ir.dims import Symbol, evaluate
from piragua.ir.errors import ShapeError

SIZES = [2, 3, 1, 4, 5, 7, 8, 9, 12, 16, 17, 24, 31, 33, 40, 64, 130, 700, 20000, 0]
MOST_ELEMENTS = 300_000
MODULUS = 7


@dataclass
class Case:
    program: pg.Program
    feed: dict

    def __repr__(self):
        return f"{self.program}\nfeeds: { {name: array.shape for name, array in self.feed.items()} }"


class Maker:
    def __init__(self, random):
        self.random, self.b = random, pg.ir.Builder()
        self.dtype = self.pick(["float32", "float32", "float32", "float64", "int32", "int64"])
        self.symbols, self.feed, self.values = {}, {}, []

    def pick(self, options):
        return self.random.choice(list(options))

    def number(self, low, high):
        return self.random.randint(low, high)

    def flag(self):
        return self.random.choice([False, True])

    def actual(self, shape):
        return [evaluate(dim, dict(self.symbols)) for dim in shape]

    def elements(self, sizes, low=-3, high=4, dtype=None):
        return (
            np.random.default_rng([len(self.b.block.ops), *sizes])
            .integers(low, high, sizes)
            .astype(dtype or self.dtype)
        )

    def tensor(self, sizes, **bounds):
        """A new feed or parameter. A feed's dims are fixed or new symbols, so nothing proves that they fit others."""
        if np.prod(sizes, dtype=float) > MOST_ELEMENTS:
            raise ShapeError("too large")
        array, name = self.elements(sizes, **bounds), f"x{len(self.b.block.ops)}"
        if self.feed and self.number(0, 2) == 0:
            return self.b.parameter(name, array)
        shape = [f"{name}_{axis}" if self.number(0, 2) == 0 else size for axis, size in enumerate(sizes)]
        self.symbols |= {Symbol(dim): size for dim, size in zip(shape, sizes, strict=True) if isinstance(dim, str)}
        self.feed[name] = array
        return self.b.data(name, shape, array.dtype)

    def partner(self, x):
        """Something that broadcasts against `x`."""
        sizes = self.actual(x.shape)
        alike = [value for value in self.values if self.actual(value.shape) == sizes]
        if self.flag():
            return self.pick(alike)
        return self.tensor([1 if self.number(0, 3) == 0 else size for size in sizes][self.number(0, x.rank) :])

    def small(self, x):
        """Back to a few units, so that sums and products stay exact."""
        return x % MODULUS - 3 if x.dtype.kind != "f" else x - self.b.floor(x / 8) * 8 - 4

    def axis(self, x):
        if not x.rank:
            raise ShapeError("no axis")
        return self.number(0, x.rank - 1)

    def binary(self, x):
        name = self.pick(["add", "subtract", "maximum", "minimum", "multiply"])
        return self.small(self.b.create(name, x, self.partner(x)))

    def unary(self, x):
        return self.pick([self.b.relu, self.b.abs, lambda x: -x, lambda x: self.b.where(x > 0, x, self.partner(x))])(x)

    def costly(self, x):
        if x.dtype.kind != "f":
            return x // self.pick([2, -3])
        return self.b.rint(self.b.tanh(x) * 3.3)

    def reduce(self, x):
        axes = sorted({self.axis(x) for _ in range(self.number(1, 2))})
        name = self.pick(["sum", "max", "min"]) if 0 not in self.actual(x.shape) else "sum"
        keepdim = self.flag()
        total = self.small(self.b.cast(self.b.create(name, x, axes, keepdim=keepdim), x.dtype))
        return self.small(x - total) if keepdim and self.flag() else total

    def transpose(self, x):
        return self.b.transpose(x, self.random.sample(range(x.rank), x.rank))

    def reshape(self, x):
        axis = self.axis(x)
        if axis + 1 < x.rank and self.flag():
            return self.b.flatten(x, axis, axis + 1)
        size = self.actual(x.shape)[axis]
        factor = self.pick([factor for factor in (2, 3, 4, 8, 1) if size % factor == 0])
        pair = [x.shape[axis] // factor, factor][:: self.pick([1, -1])]
        return self.b.cinn.reshape(x, [*x.shape[:axis], *pair, *x.shape[axis + 1 :]])

    def slice(self, x):
        bounds = self.pick([0, 1, -2, 3, 8]), self.pick([2**31 - 1, -1, 5, 16])
        return self.b.strided_slice(x, *bounds, self.pick([1, 1, 2, 3]), axes=self.axis(x))

    def flip(self, x):
        return self.b.flip(x, self.axis(x))

    def concat(self, x):
        axis, sizes = self.axis(x), self.actual(x.shape)
        sizes[axis] = self.pick(SIZES[:12])
        return self.b.concat([self.pick([x, -x, self.tensor(sizes)]), x, *[x] * self.number(0, 1)], axis)

    def pad(self, x):
        before, after = ([self.pick([0, 0, 1, 2]) for _ in x.shape] for _ in range(2))
        return self.b.cinn.pad(x, before, after, self.pick([0, 2]))

    def gather(self, x):
        axis = self.axis(x)
        if not (size := self.actual(x.shape)[axis]):
            raise ShapeError("nothing to gather")
        return self.b.gather(x, self.tensor([self.pick(SIZES[:14])], low=-size, high=size, dtype="int64"), axis)

    def expand(self, x):
        axis = self.number(0, x.rank)
        return self.b.cinn.broadcast(
            self.b.unsqueeze(x, axis), [*x.shape[:axis], self.pick(SIZES[:9]), *x.shape[axis:]]
        )

    def matmul(self, x):
        if x.rank < 2:
            raise ShapeError("no matrix")
        *batch, rows, columns = self.actual(x.shape)
        transposed = self.flag(), self.flag()
        matrix = [rows if transposed[0] else columns, self.pick(SIZES[:17])][:: -1 if transposed[1] else 1]
        return self.small(self.b.matmul(x, self.tensor([*batch[self.number(0, len(batch)) :], *matrix]), *transposed))

    def image(self, x):
        if x.rank != 4 or x.dtype.kind != "f" or min(self.actual(x.shape)[1:]) < 1:
            raise ShapeError("no image")
        window = {"strides": [self.number(1, 2)] * 2, "paddings": [1, 1], "data_format": self.pick(["NCHW", "NHWC"])}
        if self.number(0, 3) == 0:
            return self.b.pool2d(x, [3, 3], **window)
        channels = self.actual(x.shape)[1 if window["data_format"] == "NCHW" else 3]
        groups = self.pick([groups for groups in (1, 2, channels) if channels % groups == 0])
        taps, outputs = [self.pick([1, 3]), self.pick([1, 2, 3])], self.pick([1, 1, 5, 8, 20])
        if channels * outputs > 4000:
            raise ShapeError("too large")
        filter = self.b.constant(self.elements([groups * outputs, channels // groups, *taps]))
        return self.small(self.b.conv2d(x, filter, groups=groups, **window))

    STEPS = (
        binary,
        reduce,
        unary,
        costly,
        transpose,
        reshape,
        slice,
        flip,
        concat,
        pad,
        gather,
        expand,
        matmul,
        image,
        image,
    )

    def grow(self):
        x = self.values[-1] if self.number(0, 3) else self.pick(self.values)
        with contextlib.suppress(ShapeError):
            value = self.pick(self.STEPS)(self, x)
            if value.rank <= 5 and np.prod(self.actual(value.shape), dtype=float) <= MOST_ELEMENTS:
                self.values.append(value)


def programs(most_steps=8):
    return st.randoms(use_true_random=True).map(lambda random: make_case(random, most_steps))


def make_case(random, most_steps):
    maker = Maker(random)
    sizes = []
    for _ in range(maker.pick([2, 4, 3, 1, 4, 0])):
        sizes.append(maker.pick([size for size in SIZES if size * np.prod(np.maximum(sizes, 1)) <= MOST_ELEMENTS / 2]))
    maker.values.append(maker.tensor(random.sample(sizes, len(sizes))))
    for _ in range(maker.number(2, most_steps)):
        maker.grow()
    for number, value in enumerate([maker.values[-1], *(maker.pick(maker.values) for _ in range(maker.number(0, 2)))]):
        maker.b.fetch(value, f"out{number}")
    return Case(maker.b.program, maker.feed)
