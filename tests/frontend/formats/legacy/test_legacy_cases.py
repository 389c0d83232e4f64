"""Paddle 2.6's answers. `conformance.tar.xz` has every op type of its exporter's cases, and all their control flow."""

import numpy as np
import piragua as pg
import pytest
from ops.cases import read_legacy_cases
from piragua.frontend.formats.paddle.legacy.ops import RULES
from piragua.frontend.formats.paddle.schema import message_classes

CASES = read_legacy_cases()
# Fusion knows nothing of formats, so it is tried only on spellings that no other reader makes.
FUSED = {
    *("cast_0", "reduce_max_1", "round_0", "fake_quantize_dequantize_moving_average_abs_max_2"),
    *("strided_slice_5", "return_from_a_loop", "recurrent_in_reverse"),
}
# `test_legacy_ops.py` has these, for which Paddle 2.6 gives no answer.
WITHOUT_A_CASE = "assert box_clip cos_sim delete_var diag expand_as fill flatten gaussian_random_batch_size_like"
WITHOUT_A_CASE += " one_hot pad2d squeeze sync_batch_norm unsqueeze"


def named(names):
    found = [case for case in CASES if case.name.rpartition("/")[2] in names]
    assert len(found) == len(names)
    return found


@pytest.mark.parametrize("case", CASES, ids=str)
def test_op_by_op_answers_are_paddles(case):
    case.check(use_cinn=False)


@pytest.mark.parametrize("case", named(FUSED), ids=str)
def test_fused_answers_are_paddles(case):
    case.check(use_cinn=True)


def test_every_op_has_a_case():
    programs = (message_classes()["Program"].FromString(case.files["model.pdmodel"]) for case in CASES)
    tried = {op.type.decode() for program in programs for block in program.blocks for op in block.ops}
    assert RULES.keys() - tried == set(WITHOUT_A_CASE.split())


@pytest.mark.parametrize("case", named({"if_two_results_of_different_shapes", "if_without_else"}), ids=str)
def test_two_blocks_and_their_choices_make_one_branch(case, tmp_path):
    program = case.load(tmp_path)
    assert len(program.ops_named("pd_op.if")) == 1
    assert program.fetches[0].input.shape[0] == program.feeds[0].result.shape[0]


@pytest.mark.parametrize("case", named({"list_popped", "switch", "bilinear_interp_v2_0", "recurrent"}), ids=str)
def test_a_saved_copy_gives_the_same_bits(case, tmp_path):
    program = case.load(tmp_path)
    pg.save(program, tmp_path / "copy.piragua")
    executors = [pg.Executor(each, use_cinn=False) for each in (program, pg.load(tmp_path / "copy.piragua"))]
    for feed, _ in case.runs():
        np.testing.assert_equal(*(executor.run(feed) for executor in executors))
