"""What must hold for every program. Each function takes a `Case`, and raises if it does not."""

import contextlib
from unittest import mock

import numpy as np
import piragua as pg
from piragua.ir.analysis.fusability import is_fusable
from piragua.ir.core.builder import clone
from piragua.ir.core.definition import Trait
from piragua.ir.core.types import TensorType, kind_of
from piragua.ir.dialects import cinn_op
from piragua.ir.dims import Expr, Symbol, evaluate
from piragua.ir.errors import TracingError
from piragua.ir.pass_manager import run_pipeline
from piragua.ir.passes.canonicalize import cleanup
from piragua.ir.passes.fuse.outlining import outline
from piragua.ir.rewriting import rewrite
from piragua.kernels.jit.cpu import processor
from processors import TARGETS
from support import stages_named

from .elements import some_part
from .maker import seeded
from .reference import assert_explained, estimates

# Each product or selection multiplies the code of what it reads, and each view may lengthen every index. Past these
# counts a kernel can take minutes to compile, which is why the planner never makes one.
_MOST_IN_ONE_KERNEL = {Trait.CONTRACTION: 2, Trait.SELECTION: 8, Trait.VIEW: 40}
_BEFORE_COMPILING = stages_named("clean_up", "decompose", "group", "split")


def results_of(executor, feed, names=None):
    with contextlib.redirect_stdout(None):
        return seeded(executor.run, feed, names)


class Answers:
    """Of each run of a case: the eager results, and for an inexact program what rounding may make of them."""

    def __init__(self, case):
        eager = pg.Executor(case.program, use_cinn=False)
        self._case, self._eager = case, [results_of(eager, feed) for feed in case.feeds]
        self._estimates = None if case.recipe.exact else [estimates(case.program, feed) for feed in case.feeds]
        for number, results in enumerate(self._eager):
            self._check_run(number, results, "op by op")

    def check(self, executor, title):
        for number, feed in enumerate(self._case.feeds):
            self._check_run(number, results_of(executor, feed), title)

    def _check_run(self, run, results, title):
        for number, (actual, eager) in enumerate(zip(results, self._eager[run], strict=True)):
            name = f"{title}, out{number} of run {run}"
            assert (actual.shape, actual.dtype) == (eager.shape, eager.dtype), f"{name} has another type than op by op"
            if self._estimates:
                assert_explained(actual, self._estimates[run][number], name)
            elif not np.array_equal(actual, eager):
                np.testing.assert_array_equal(actual, eager, name)


def fused_equals_eager(case, target="host"):
    answers = Answers(case)
    with mock.patch.object(processor, "host", return_value=TARGETS[target]):  # a run may compile a variant
        answers.check(executor := pg.Executor(case.program, threads=3), "fused")
        if not case.recipe.exact:
            _assert_reads_no_more(case, executor)


def _assert_reads_no_more(case, executor):
    """Part of a feed is spoiled. Each result that the reference computes without that part must keep its value."""
    random = np.random.default_rng(case.recipe.parts[0])
    if not (names := [name for name, array in case.feed.items() if kind_of(array.dtype) == "f" and array.size]):
        return
    name = names[0 if random.random() < 0.7 else random.integers(len(names))]
    spoiled, part = case.feed[name].copy(), some_part(random, case.feed[name].shape)
    spoiled[part] = random.choice([-9999, 60_000, np.inf, np.nan])
    runs = [results_of(executor, feed) for feed in (case.feed | {name: spoiled}, case.feed)]
    for number, estimate in enumerate(estimates(case.program, case.feed, {name: part})):
        after, before = (run[number][np.isfinite(estimate.error)].astype(estimate.value.dtype) for run in runs)
        np.testing.assert_array_equal(after, before, f"out{number} changes with {name}[{part}], which it does not read")


def traced_equals_plain(function):
    """Of a NumPy function, rather than a `Case`."""
    plain = function.compiled()
    try:
        for call in zip(function.observed(pg.to_static(plain)), function.observed(plain), strict=True):
            for number, (actual, expected) in enumerate(zip(*call, strict=True)):
                np.testing.assert_array_equal(actual, expected, f"result {number}", strict=True)
    except TracingError as error:
        assert "depends on its layout" in str(error)  # the one refusal that these functions may meet


def any_primitives_compile_as_one_fusion(case):
    """Splitting a group is only for speed. A fusion that is made by hand may hold what the planner would keep apart."""
    program = clone(case.program)
    run_pipeline(program, _BEFORE_COMPILING[:-1])
    for group in program.ops_named("cinn_op.group"):
        if all(sum(op.has(trait) for op in group.walk()) <= most for trait, most in _MOST_IN_ONE_KERNEL.items()):
            group.definition = cinn_op.fusion
    Answers(case).check(pg.Executor(program), "as one fusion")


def each_primitive_compiles_as_a_kernel(case):
    """Then every value is stored, which gives the schedule and the memory plan the most to do."""
    program = clone(case.program)
    run_pipeline(program, _BEFORE_COMPILING[:2])
    alone = {op for op in program.block.walk() if is_fusable(op) and not op.has(Trait.GENERATOR)}

    def in_a_fusion(op, b):
        outline(b, cinn_op.fusion, [op], op.results, values := {})
        return values[op.result]

    rewrite(program, lambda op: [in_a_fusion] if op in alone else [])
    Answers(case).check(pg.Executor(program, threads=3), "one kernel for each primitive")


def simplifying_keeps_the_meaning(case):
    """All of the first two stages at once. With nothing to compile, this can afford many programs."""
    program = clone(case.program)
    run_pipeline(program, _BEFORE_COMPILING[:2])
    Answers(case).check(pg.Executor(program, use_cinn=False), "decomposed and simplified")


def _after_each_pass(case):
    """The program's text and the program, whenever a pass has changed it."""
    program, text = clone(case.program), None
    for apply in (lambda _: None, *(apply for stage in _BEFORE_COMPILING for apply in stage.passes)):
        apply(program)
        if text != (text := str(program)):
            yield f"after {getattr(apply, 'func', apply).__name__}", program


def each_pass_keeps_the_meaning(case):
    answers = Answers(case)
    for title, program in _after_each_pass(case):
        pg.ir.verify(program)
        answers.check(pg.Executor(program, use_cinn=False), title)


def text_round_trips(case):
    """At every stage. The last text must also run."""
    for title, program in _after_each_pass(case):
        assert str(pg.ir.parse(str(program), program.weights)) == str(program), title
    lowered = pg.Executor(case.program).kernel_program
    parsed = pg.ir.parse(str(lowered), lowered.weights)
    assert str(parsed) == str(lowered), "as a kernel program"
    Answers(case).check(pg.Executor(parsed), "parsed from its kernel program")


def inferred_shapes_are_real(case):
    """For every value of the program, before and after it is decomposed; and so are the contents that it claims."""
    decomposed = clone(case.program)
    run_pipeline(decomposed, _BEFORE_COMPILING[:2])
    for program in (clone(case.program), decomposed):
        values = [value for op in program.block.ops for value in op.results if isinstance(value.type, TensorType)]
        names = [f"value{number}" for number in range(len(values))]
        for value, name in zip(values, names, strict=True):
            program.builder.fetch(value, name)
        with mock.patch.object(cleanup, "write_out_known_integers", return_value=None):  # which trusts the contents
            executor = pg.Executor(program, use_cinn=False)
        for feed in case.feeds:
            _assert_have_their_types(values, results_of(executor, feed, names))


def _assert_have_their_types(values, arrays):
    symbols = {}
    for value, array in zip(values, arrays, strict=True):
        for dim, size in zip(value.shape, array.shape, strict=True):
            if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                symbols.setdefault(dim.atom, size)
        for element, number in zip(() if value.contents is None else value.contents.flat, array.flat, strict=False):
            if isinstance(element, Expr) and isinstance(element.atom, Symbol):
                symbols.setdefault(element.atom, int(number))
        inferred = tuple(evaluate(dim, symbols) for dim in value.shape)
        assert (inferred, value.dtype) == (array.shape, array.dtype), f"{value} is {array.dtype}{list(array.shape)}"
        if value.contents is not None:
            contents = np.array([evaluate(element, symbols) for element in value.contents.flat]).astype(value.dtype)
            np.testing.assert_array_equal(array.ravel().astype(float), contents.astype(float), f"contents of {value}")
