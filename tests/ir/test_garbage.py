import gc

import pytest
from piragua.ir.garbage import few_collections


@pytest.fixture(autouse=True)
def restored():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize(("given", "inside"), [(700, 1_000_000), (0, 0), (10**7, 10**7)])
def test_the_threshold_is_only_ever_raised_and_comes_back_after_an_error(given, inside):
    gc.set_threshold(given)
    with pytest.raises(ZeroDivisionError), few_collections():
        with few_collections():
            pass
        assert gc.get_threshold()[0] == inside
        raise ZeroDivisionError
    assert gc.get_threshold()[0] == given


def test_a_setting_that_is_made_meanwhile_stays():
    with few_collections():
        gc.set_threshold(123)
    assert gc.get_threshold()[0] == 123
