"""Paddle's float32 programs, retyped to float16 and to bfloat16.

What is right is the same program in float64, with the result of each op rounded to the half.
"""

import dataclasses
import itertools
import os

import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from ops.cases import CONFORMANCE, ORACLE
from ops.running import both_ways, run
from piragua.ir.core.operations import flatten, map_leaves
from piragua.ir.core.types import FLOAT32, FLOAT64, TensorType, kind_of
from support import random

HALVES = [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)]


def sample(step):
    """Of the programs of one op, in each half by turns. With PIRAGUA_TESTS_EVERY_HALF set, all programs in both."""
    if os.environ.get("PIRAGUA_TESTS_EVERY_HALF"):
        return list(itertools.product(CONFORMANCE + ORACLE, HALVES))
    cases = [case for case in CONFORMANCE if case.name.startswith("ops/")]
    return list(zip(cases[::step], itertools.cycle(HALVES)))


def retyped(program, half, dtype):
    """With `dtype` for float32, holding only numbers that `half` can."""
    b, values = pg.ir.Builder(), {}
    b.symbol_names.update(program.builder.symbol_names)
    b.program.weights.update(rounded(program.weights, half, dtype))

    def copy(op):
        settings = {name: dtype if "dtype" in name and it == "float32" else it for name, it in op.attributes.items()}
        regions = list(map(copy_region, op.regions))
        made = b.create(
            op.definition, *map_leaves(values.get, op.arguments), **settings, regions=regions, symbols=op.symbols
        )
        for old, new in zip(op.results, flatten(made), strict=True):
            is_float = isinstance(old.type, TensorType) and old.dtype == FLOAT32
            values[old] = b.cast(b.cast(new, half), dtype) if is_float and new.dtype != half else new

    def copy_region(block):
        def body(*arguments):
            values.update(zip(block.arguments, arguments, strict=True))
            for op in block.ops[:-1]:
                copy(op)
            return map(values.get, block.yielded)

        types = [value.type for value in block.arguments]
        return b.region([dataclasses.replace(t, dtype=dtype) if t.dtype == FLOAT32 else t for t in types], body)

    for op in program.block.ops:
        copy(op)
    return b.program


def rounded(arrays, half, dtype):
    with np.errstate(over="ignore"):
        return {name: x.astype(half).astype(dtype) if x.dtype == FLOAT32 else x for name, x in arrays.items()}


def check(case, half, folder, **options):
    program, (feed, answers) = case.load(folder), next(case.runs())
    expected = pg.Executor(retyped(program, half, FLOAT64), use_cinn=False).run(rounded(feed, half, FLOAT64))
    results = pg.Executor(retyped(program, half, half), **options).run(rounded(feed, half, half))
    for result, right, answer in zip(results, expected, answers, strict=True):
        assert result.dtype == (half if answer.dtype == FLOAT32 else answer.dtype)
        if kind_of(result.dtype) == "f":
            # A float32 error may tip one rounding. Where terms cancel, it is in proportion to the terms.
            unit, largest = float(ml_dtypes.finfo(half).eps), np.abs(right[np.isfinite(right)]).max(initial=0)
            np.testing.assert_allclose(result.astype(FLOAT64), right.astype(FLOAT64), unit, 1e-6 * largest)
        else:
            np.testing.assert_array_equal(result, right)


@pytest.mark.parametrize(("case", "half"), sample(16), ids=str)
def test_op_by_op(case, half, tmp_path):
    check(case, half, tmp_path, use_cinn=False)


@pytest.mark.parametrize(("case", "half"), sample(70), ids=str)
def test_fused_with_no_false_alarm(case, half, tmp_path):
    check(case, half, tmp_path, accuracy_check=True)


@both_ways
def test_norms_take_float32_scales(use_cinn):
    def norms(b, x, scale):
        return [b.layer_norm(x, scale, scale), b.batch_norm(x, scale, b.abs(scale), scale, scale, data_format="NC")]

    x, scale = random(5, 7, dtype=np.float16), random(7)
    wide = run(norms, x.astype(FLOAT32), scale, use_cinn=use_cinn)
    for result, expected in zip(run(norms, x, scale, use_cinn=use_cinn), wide, strict=True):
        np.testing.assert_array_equal(result, expected.astype(np.float16), strict=True)
