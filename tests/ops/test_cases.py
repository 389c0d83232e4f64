import numpy as np
import piragua as pg
import pytest
from ops.cases import CONFORMANCE, ORACLE


@pytest.mark.parametrize("use_cinn", [False, True], ids=["op_by_op", "fused"])
@pytest.mark.parametrize("case", CONFORMANCE + ORACLE, ids=str)
def test_answers_are_paddles(case, use_cinn, tmp_path):
    executor = pg.Executor(case.load(tmp_path), use_cinn=use_cinn)
    # Every run comes before any comparison, so that a reused output buffer shows.
    runs = [(feed, executor.run(feed)) for feed, _ in case.runs()]
    for (feed, outputs), (original, expected) in zip(runs, case.runs(), strict=True):
        case.compare(outputs, expected)
        for name, array in feed.items():
            np.testing.assert_array_equal(array, original[name], f"the run changed feed {name}")


def test_no_case_is_lost():
    assert len(CONFORMANCE) == 468
    assert all(list(case.runs()) for case in CONFORMANCE + ORACLE)
