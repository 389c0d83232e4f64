"""A start from the disk cache, which runs no pass."""

import os
import subprocess
import sys

import numpy as np
import piragua as pg
import pytest
from piragua.executor.compile import cache, pipeline
from piragua.executor.targets import HOST
from piragua.ir import verify
from piragua.ir.dialects.pd_op.structure.control_flow import build_while
from support import assert_matches_eager, build, random


@pytest.fixture(autouse=True)
def lowerings(tmp_path, monkeypatch):
    calls, lower = [], pipeline.lower
    monkeypatch.setenv("PIRAGUA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_FEWEST_OPS", 0)
    monkeypatch.setattr(pipeline, "lower", lambda *given, **more: calls.append(given[2]) or lower(*given, **more))
    return calls


def network(seed):
    """With weights to fold, a constant of the compiler's own, a loop, dims from data, and demands on sizes."""

    def function(b, x, other):
        filter, statistics = random(64, 64, 3, 3, seed=seed) / 24, np.abs(random(4, 64, seed=seed)) + 1
        y = b.conv2d(x, b.constant(filter), paddings=[1, 1]) * b.reshape(b.sqrt(b.constant(statistics[0])), [64, 1, 1])
        (z,) = build_while(b, b.sum(other) < 9, [other], lambda z: [b.sum(z) < 9, b.concat([z, z * z + 1], 0)])
        return y, b.reshape(b.nonzero(z), [-1]), b.reshape(other, [2, -1])

    return build(function, [1, 64, 6, None], [None])


FEED = {"x0": random(1, 64, 6, 9), "x1": np.float32([0, 1])}


def test_an_entry_serves_other_weights_and_gives_the_same_program(lowerings):
    pg.Executor(network(seed=0))
    restored = assert_matches_eager(network(seed=1), FEED, 1e-4, 1e-4)
    assert lowerings == [True, False]
    verify(restored.kernel_program)
    fresh = pipeline.lower(network(seed=1), HOST, True)
    assert str(restored.kernel_program) == str(fresh)
    np.testing.assert_equal(dict(restored.kernel_program.weights), dict(fresh.weights))
    with pytest.raises(pg.Error, match=r"do not fit(.|\n)*pd_op\.reshape at .*test_cache"):
        restored.run(FEED | {"x1": np.zeros(3)})


def test_the_key_has_the_options_and_constants_by_bit_pattern(lowerings):
    def sign_of(zero, **options):
        return np.signbit(pg.Executor(build(lambda b, x: x * zero, [1]), **options).run({"x0": [1]})[0].item())

    assert [sign_of(0.0), sign_of(-0.0), sign_of(-0.0, use_cinn=False), sign_of(0.0)] == [False, True, True, False]
    assert len(lowerings) == 3


def with_weights(function, **weights):
    program = build(lambda b: function(b, *(b.parameter(*entry) for entry in weights.items())))
    program.weights.update(weights)
    return pg.Executor(program)


def test_weights_that_were_one_array_need_not_be_in_the_next_model(lowerings):
    x, y = np.float32([1, 2]), np.float32([5, 7])
    results = [with_weights(lambda b, p, q: p - q, p=x, q=other).run()[0].tolist() for other in (x, y)]
    assert (results, len(lowerings)) == ([[0, 0], [-4, -5]], 1)


def test_an_op_that_folded_on_other_weights_fails_only_when_it_runs():
    first, second = (with_weights(lambda b, p, q: p // q, p=np.int32([6]), q=np.int32([q])) for q in (2, 0))
    assert first.run()[0] == 3
    with pytest.raises(pg.Error, match="divided by zero"):
        second.run()


def test_a_start_imports_only_what_it_needs(tmp_path):
    def long(b, x):
        for _ in range(40):
            x = b.sin(x)
        return x

    pg.save(build(long, [None]), tmp_path / "long.piragua")
    script = """
import sys, piragua as pg
pg.Executor(pg.load("long.piragua")).run({"x0": [1.0]})
names = "networkx protobuf frontend.static frontend.ops paddle.legacy compile.pipeline loops.lowering codegen".split()
names += ["simplification", "dequantization"]
print(*(name for name in names if any(module.endswith(name) for module in sys.modules)))
"""
    command = {"args": [sys.executable, "-c", script], "cwd": tmp_path, "env": os.environ, "text": True}
    cold, warm = (subprocess.check_output(**command).split() for _ in range(2))
    assert (cold, warm) == (["compile.pipeline", "loops.lowering", "codegen", "simplification", "dequantization"], [])
