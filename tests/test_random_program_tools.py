"""The property tests are only as good as their generator, their judge and their reports."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from piragua.ir.core.types import SHORT_NAMES
from random_programs import for_all, make_case, programs
from random_programs.cases import replay
from random_programs.errors import RULES
from random_programs.reference import assert_explained, estimates
from random_programs.registry import DRAWABLE, STEPS
from support import build, feed_of
from support import random as normal


@pytest.fixture(scope="module")
def cases():
    return [make_case(random.Random(seed), exact=False, mixed_places=True) for seed in range(150)]


def test_the_programs_are_varied(cases):
    ops = [op for case in cases for op in case.program.block.walk()]
    sizes = {array.size for case in cases for feed in case.feeds for array in feed.values()}
    assert {result.dtype.name for op in ops for result in op.results} >= SHORT_NAMES.keys() - {
        "complex64",
        "complex128",
    }
    assert len({op.name.partition(".")[2] for op in ops} & RULES.keys()) > 0.6 * len(RULES)
    assert {op["place"] for op in ops if op.name == "pd_op.full"} == {None, "cpu"}
    assert {0, 1} < sizes and max(sizes) > 50_000
    assert sum(len({feed["x0"].shape for feed in case.feeds}) > 1 for case in cases) > 15


def test_every_op_can_be_drawn():
    """By the registry's own steps, or else by those of its family."""
    missing = set(DRAWABLE)

    def draw(count, step=None):
        for seed in range(count):
            case = make_case(random.Random(seed), 1 if step else 6, exact=seed % 2, step=step)
            missing.difference_update(op.name for op in case.program.block.walk())
            yield

    for name, step in STEPS.items():
        any(name not in missing for _ in draw(100, step))
    any(not missing for _ in draw(3000))
    assert not missing


def test_a_recipe_gives_its_program_again(cases):
    for case in cases[:40]:
        assert repr(replay(case.recipe)) == repr(case)


def test_most_elements_are_judged_closely():
    """In the programs whose ops all have rules. It takes many for a steady share."""
    cases = [make_case(random.Random(seed), exact=False, mixed_places=True) for seed in range(600)]
    ruled = [case for case in cases if STEPS.keys().isdisjoint(op.name for op in case.program.block.walk())]
    results = [each for case in ruled for each in estimates(case.program, case.feed) if each.value.size]
    assert np.mean([np.mean(each.error <= 1e-4 * (1 + each.size)) for each in results]) > 0.85


MISTAKES = {
    "one ULP after ops that IEEE 754 decides": (lambda b, x: x * x + x, lambda y: np.nextafter(y, np.inf)),
    "the sign of zero": (lambda b, x: x * 0, abs),
    "ten ULPs after exp": (lambda b, x: b.exp(x), lambda y: y + 10 * np.spacing(y)),
    "a softmax that is off in the fifth digit": (lambda b, x: b.softmax(x), lambda y: y * 1.00002),
    "a product rounded to float16": (lambda b, x: b.matmul(x, x), lambda y: y.astype("f2").astype("f4")),
    "a number for NaN": (lambda b, x: b.sum(b.log(x), 0), np.nan_to_num),
    "an op with no rule that is off in the fourth digit": (lambda b, x: b.mish(x), lambda y: y * 1.001),
    "a comparison after a sum": (lambda b, x: b.sum(x, 0) > 0, np.logical_not),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_rounding_does_not_explain(name):
    function, mistake = MISTAKES[name]
    program, feed = build(function, [20, 20]), feed_of(normal(20, 20))
    (result,), (estimate,) = pg.Executor(program, use_cinn=False).run(feed), estimates(program, feed)
    assert_explained(result, estimate, name)
    with pytest.raises(AssertionError, match="is wrong in"):
        assert_explained(mistake(result), estimate, name)


def test_a_comparison_within_rounding_may_go_either_way():
    program = build(lambda b, x: b.sum(x, 1) > 0, [2, 3])
    (estimate,) = estimates(program, feed_of(np.float32([[1e8, 1, -1e8], [1, 1, -1]])))
    assert estimate.error.tolist() == [np.inf, 0]


def test_a_failure_is_reduced_and_printed_as_text():
    def has_no_flip(case):
        assert not case.program.ops_named("pd_op.flip")

    with pytest.raises(AssertionError, match="# run 0, feed x0") as failure:
        for_all(programs(12), has_no_flip, examples=100)
    program = pg.ir.parse(str(failure.value).partition("\n")[2])
    assert [op.name for op in program.block.ops] == ["pd_op.data", "pd_op.flip", "pd_op.fetch"]


# Workers import the main module again, and so get this check too. It writes to a feed.
STRAY_WRITE = """
import ctypes, sys
import fuzz
fuzz.properties.fused_equals_eager = lambda case, target: ctypes.memset(case.feed["x0"].ctypes.data, 0, 1)
fuzz.reduced = lambda case, fails: case
if __name__ == "__main__":
    sys.exit(fuzz.main())
"""


def test_the_long_run_names_a_program_that_crashes(tmp_path):
    script = tmp_path / "stray.py"
    script.write_text(f"import sys; sys.path.append({str(Path(__file__).parent)!r}){STRAY_WRITE}")
    options = ["--seed", "3", "--programs", "1", "--jobs", "1", "--out", tmp_path]
    run = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert run.returncode == 1, run.stderr
    assert all(part in run.stdout for part in ("--first 0", "pd_op.fetch", "crashed", "1 of 1 programs run, 1 failed"))
    assert pg.load(tmp_path / "3-0" / "run0.piragua").fetch_names[0] == "out0"
