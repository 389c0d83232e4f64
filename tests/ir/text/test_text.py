import pickle

import numpy as np
import piragua as pg
import pytest
from piragua.ir.dialects.pd_op.structure.control_flow import build_while
from piragua.ir.errors import FormatError
from support import build, random


def assert_round_trips(program):
    parsed = pg.ir.parse(str(program), program.weights)
    assert str(parsed) == str(program)
    return parsed


def test_a_kernel_program_parses_back_and_runs():
    def function(b, x):
        grown = build_while(b, b.full((), True, "bool"), [x], lambda y: [b.numel(y) < 20, b.concat([y, b.exp(y)], 0)])
        return b.print(b.softmax(b.matmul(grown[0], b.constant(random(4, 5)))))

    executor, feed = pg.Executor(build(function, [None, 4])), {"x0": random(2, 4)}
    again = pg.Executor(assert_round_trips(executor.kernel_program))
    np.testing.assert_allclose(again.run(feed)[0], executor.run(feed)[0], rtol=1e-6, strict=True)


def test_names_and_numbers_survive():
    b = pg.ir.Builder()
    x = b.data('图 "像"\n\\ #%0 }', [None])
    for number in (-0.0, float("inf"), -float("inf"), float("nan"), 1e-320, 0.1, 1e22):
        x = x + b.full((), number)
    b.fetch(b.full((), 2**63 - 1, "int64"), "}")
    parsed = assert_round_trips(b.program)
    assert (parsed.feed_names, parsed.fetch_names) == (b.program.feed_names, ["}"])


def test_a_deep_program_pickles_with_its_weights_and_locations():
    def chain(b, x):
        for _ in range(3000):
            x = b.abs(x)
        return x + b.constant(np.float32([1, 2]))

    program = build(chain, [2])
    copy = pickle.loads(pickle.dumps(program))
    assert [op.location for op in copy.block.ops] == [op.location for op in program.block.ops]
    np.testing.assert_array_equal(pg.Executor(copy, use_cinn=False).run({"x0": [-1, 1]})[0], [2, 3])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%1 = pd_op.exp(%9)", "line 3, column 18: %9 is not defined"),
        ("%1 = pd_op.exp(%0", "line 4, column 1: expected `\\)`, found }"),
        ("%1 = pd_op.exp(%0) : f64[n]", r"line 3: the results of pd_op.exp are \(f32\[n\]\)"),
        ("%1 = pd_op.full() {shape = [q], value = 1}", "dim q is used where it has no value"),
        ("cf.yield([%0])", "must end in its only cf.yield"),
    ],
)
def test_malformed_text(body, message):
    with pytest.raises(FormatError, match=message):
        pg.ir.parse(f'program {{\n  %0 = pd_op.data() {{name = "x", shape = [n]}}\n  {body}\n}}')
