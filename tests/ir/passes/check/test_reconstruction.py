"""From `cinn_op` to `pd_op` and back. No two attributes are equal, so a rule that mixes two up changes the answer."""

import numpy as np
import piragua as pg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from piragua.ir.core.builder import clone
from piragua.ir.core.definition import REGISTRY
from piragua.ir.core.types import size_of
from piragua.ir.dialects.primitive import BasePrimitive
from piragua.ir.pass_manager import run_pipeline
from piragua.ir.passes.check.reconstruction import convert_to_pd
from random_programs import programs
from support import build, feed_of, lowered, stages_named


class Maker:
    def __init__(self, random):
        self.random, self.b, self.feed = random, pg.ir.Builder(), {}
        self.numbers = np.random.default_rng(random.getrandbits(32))

    def distinct(self, count, low=1):
        return self.random.sample(range(low, low + count + 2), count)

    def flag(self):
        return self.random.random() < 0.5

    def tensor(self, sizes, dtypes=("float32", "float64", "int32", "int64"), low=-3, high=4):
        """Of whole numbers, whose sums are exact in any order. Each size may be dynamic."""
        name, dtype = f"x{len(self.feed)}", self.random.choice(dtypes)
        self.feed[name] = self.numbers.integers(low, high, sizes).astype(dtype)
        return self.b.data(name, [None if self.flag() else size for size in sizes], dtype)

    def axes(self, rank, fewest=0):
        return [
            axis - rank * self.flag() for axis in self.random.sample(range(rank), self.random.randint(fewest, rank))
        ]

    def iota(self):
        return (), {"shape": self.tensor(self.distinct(3, 0)).shape, "axis": self.random.randrange(3), "dtype": "int16"}

    def reshape(self):
        x = self.tensor(self.distinct(3, 0))
        return (x,), {"shape": [x.shape[2], 1, x.shape[0] * x.shape[1]]}

    def broadcast(self):
        first, second, third = self.distinct(3, 0)
        return (self.tensor([1, third]),), {"shape": self.tensor([first, second, third]).shape}

    def slice(self):
        x = self.tensor([60, 61])
        start, other, step, back, count, more = self.distinct(6, 0)
        computed = self.tensor([step + 1]).shape[0]
        shape = self.tensor([count, more]).shape
        first = (more - 1) * (back + 1) if self.flag() else x.shape[1] - 1 - other
        return (x,), {"starts": [start, first], "steps": [computed, -back - 1], "shape": shape}

    def reverse(self):
        return (self.tensor(self.distinct(3, 0)),), {"axis": self.axes(3)}

    def windows(self):
        numbers = self.distinct(6)
        attributes = {"sizes": numbers[:2], "steps": numbers[2:4], "dilations": numbers[4:]}
        return (self.tensor([59, 2, 63]),), {"axes": self.random.sample([0, -1], 2), **attributes}

    def concat(self):
        rows, *widths = self.distinct(4, 0)
        return ([self.tensor([rows, width], ["int32"]) for width in widths],), {"axis": self.random.choice([1, -1])}

    def pad(self):
        value, *margins = self.distinct(5, 0)
        margins = self.tensor(margins).shape
        return (self.tensor(self.distinct(2, 0)),), {"before": margins[:2], "after": margins[2:], "value": value + 9}

    def gather(self):
        count = self.random.randint(1, 3)
        x, sizes = self.tensor(self.distinct(4, 2)), self.distinct(self.random.randint(0, 2), 0)
        indices = [self.tensor(sizes, ["int32", "int64"], -2, 2) for _ in range(count)]
        return (x, indices), {"axis": self.random.randint(0, 4 - count) - 4 * self.flag()}

    def scatter(self):
        (x, indices), attributes = self.gather()
        shape = self.b.cinn.gather(x, indices, **attributes).shape
        updates = self.b.cinn.reshape(self.b.cinn.iota([size_of(shape)], dtype=x.dtype), shape)
        return (x, indices, updates), attributes | {"reduce": self.random.choice(["assign", "add", "amin", "amax"])}

    def scale(self):
        scale, bias = (number + 0.1 for number in self.distinct(2, 2))
        return (self.tensor(self.distinct(2)),), {"scale": scale, "bias": bias, "bias_after_scale": self.flag()}

    def logical_right_shift(self):
        sizes = self.distinct(2)
        return (self.tensor(sizes, ["int64"], -(2**63), 2**63), self.tensor(sizes[1:], ["int64"], -70, 70)), {}

    def reduce_sum(self, dtypes=("float64", "int8", "int32")):
        return (self.tensor(self.distinct(3, 0), dtypes, -2, 3),), {"axis": self.axes(3), "keepdim": self.flag()}

    def reduce_max(self):
        return self.reduce_sum(("float32", "uint8", "int64", "bool"))

    reduce_prod, reduce_min = reduce_sum, reduce_max

    def running_sum(self):
        return (self.tensor(self.distinct(3, 0)),), {"axis": self.random.randrange(3)}

    def isclose(self):
        sizes, dtype = self.distinct(2), self.random.choice(["float32", "int32"])
        operands = self.tensor(sizes, [dtype]), self.tensor(sizes[1:], [dtype])
        return operands, {"rtol": 0.5, "atol": 1.25, "equal_nan": self.flag()}

    def pool2d(self):
        numbers, kinds = self.distinct(4), {"pooling_type": ["max", "avg"], "data_format": ["NCHW", "NHWC"]}
        attributes = {name: self.random.choice(choices) for name, choices in kinds.items()}
        return (self.tensor([2, 9, 10, 11], ["float64"]),), {
            "kernel_size": numbers[:2],
            "strides": numbers[2:],
            **attributes,
        }

    def uniform_random(self):
        dtype, shape = self.random.choice(["float16", "float32", "float64"]), self.tensor(self.distinct(2, 0)).shape
        return (self.tensor([], ["int64"]),), {"shape": shape, "min": -2.5, "max": 7, "dtype": dtype}

    def contract(self):
        sizes = dict(zip("bikZ", self.distinct(4, 0), strict=True))
        left, right, result = ("".join(self.random.sample(labels, 3)) for labels in ("bik", "bkZ", "biZ"))
        x, y = (self.tensor([sizes[label] for label in labels], ["float32"]) for labels in (left, right))
        return (x, y), {"equation": f"{left},{right}->{result}"}


def cinn_ops(program):
    return [op for op in program.block.walk() if op.name.startswith("cinn_op.")]


def in_pd_ops(program):
    converted = clone(program)
    convert_to_pd(converted)
    assert not cinn_ops(converted)
    return converted


def assert_same_answers(program, other, feed):
    answers = (pg.Executor(each, use_cinn=False, seed=0).run(feed) for each in (program, other))
    for expected, actual in zip(*answers, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


PRIMITIVES = [name for name, op in REGISTRY.items() if name.startswith("cinn_op.") and isinstance(op, BasePrimitive)]
ONE_TO_ONE = ["reshape", "broadcast", "reverse", "concat", "scale", "reduce_sum", "reduce_prod", "isclose"]


@pytest.mark.parametrize("name", [name.removeprefix("cinn_op.") for name in PRIMITIVES])
@settings(max_examples=settings().max_examples // 12)
@given(random=st.randoms(use_true_random=True))
def test_every_primitive_round_trips(name, random):
    maker = Maker(random)
    operands, attributes = getattr(maker, name)()
    result = maker.b.create(f"cinn_op.{name}", *operands, **attributes)
    maker.b.fetch(result, "out")

    program = in_pd_ops(maker.b.program)
    assert program.ops_named("pd_op.fetch")[0].input.type == result.type
    assert_same_answers(maker.b.program, program, maker.feed)

    run_pipeline(program, stages_named("decompose"))
    assert_same_answers(maker.b.program, program, maker.feed)
    if name in ONE_TO_ONE:
        assert result.producer.attributes in [op.attributes for op in program.ops_named(f"cinn_op.{name}")]


@settings(max_examples=settings().max_examples // 8)
@given(case=programs())
def test_whole_programs_keep_their_answers(case):
    decomposed = clone(case.program)
    run_pipeline(decomposed, stages_named("decompose"))
    assert_same_answers(case.program, in_pd_ops(decomposed), case.feed)


def test_a_size_from_the_data_may_be_zero():
    def regroup(b, x, end):
        rows = b.slice(x, [0], end, [0])
        return b.cinn.reshape(rows, [3, rows.shape[0]])

    program = build(regroup, [4, 3], ([1], "int64"))
    for end in (0, 2, -1):
        assert_same_answers(program, in_pd_ops(program), feed_of(np.ones((4, 3), np.float32), np.int64([end])))


def test_the_bodies_of_kernels_stay():
    program = lowered(build(lambda b, x: b.softmax(x), [None, 5]))
    before = str(program)
    convert_to_pd(program)
    assert str(program) == before
