import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest
from ops.cases import CONFORMANCE, ORACLE

MOST_WORKERS = 4


@pytest.fixture(scope="module")
def fused_checks(request):
    """Starts all the selected checks in worker processes: compiling is most of their time, and uses one core."""
    cases = [item.callspec.params["case"] for item in request.session.items if "fused_checks" in item.fixturenames]
    pool = ProcessPoolExecutor(min(os.cpu_count() or 1, MOST_WORKERS), multiprocessing.get_context("spawn"))
    yield {case.name: pool.submit(case.check, use_cinn=True) for case in cases}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("case", CONFORMANCE + ORACLE, ids=str)
def test_op_by_op_answers_are_paddles(case):
    case.check(use_cinn=False)


@pytest.mark.parametrize("case", CONFORMANCE + ORACLE, ids=str)
def test_fused_answers_are_paddles(case, fused_checks):
    fused_checks[case.name].result()


def test_no_case_is_lost():
    assert len(CONFORMANCE) == 468
    assert all(list(case.runs()) for case in CONFORMANCE + ORACLE)
