import dataclasses
from unittest import mock

import numpy as np
import piragua as pg
import pytest
from hypothesis import given, settings
from piragua.executor import pipeline
from piragua.ir.builder import clone
from piragua.ir.dialects import cinn_op
from piragua.ir.pass_manager import run_pipeline
from piragua.kernels.jit.cpu import machine
from random_programs import programs

HOST = machine.host()
# LLVM splits or widens vectors to suit the host, so any host can check the schedules that are made for another.
TARGETS = {
    "host": HOST,
    "SSE": machine.Target("x86-64-v2", "", 16, 16) if HOST.is_x86 else HOST,
    "AVX2 parameters": dataclasses.replace(HOST, vector_bytes=32, vector_registers=16),
    "AVX-512 parameters": dataclasses.replace(HOST, vector_bytes=64, vector_registers=32),
    "NEON parameters": dataclasses.replace(HOST, vector_bytes=16, vector_registers=32),
}


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=settings().max_examples * 3 // 5)
@given(case=programs())
def test_fused_equals_eager_to_the_bit(target, case):
    expected = pg.Executor(case.program, use_cinn=False).run(case.feed)
    with mock.patch("piragua.kernels.jit.cpu.machine.host", return_value=TARGETS[target]):
        executor = pg.Executor(case.program, threads=3)
    for fused, eager in zip(executor.run(case.feed), expected, strict=True):
        np.testing.assert_array_equal(fused, eager, strict=True)


@given(programs(most_steps=5))
def test_any_primitives_compile_as_one_fusion(case):
    """Splitting a group is only for speed. A fusion that is made by hand may hold what the planner would keep apart."""
    program = clone(case.program)
    run_pipeline(program, [pipeline.CLEAN_UP, pipeline.DECOMPOSE, pipeline.GROUP])
    for group in program.ops_named("cinn_op.group"):
        group.definition = cinn_op.fusion
    expected = pg.Executor(case.program, use_cinn=False).run(case.feed)
    for fused, eager in zip(pg.Executor(program).run(case.feed), expected, strict=True):
        np.testing.assert_array_equal(fused, eager, strict=True)
