import piragua as pg
import pytest


def test_reads_go_up_and_writes_stay():
    parent = pg.Scope()
    child = parent.new_scope()
    parent["shared"], parent["hidden"], child["hidden"] = 1, 2, 3
    assert (dict(child), dict(parent)) == ({"hidden": 3, "shared": 1}, {"shared": 1, "hidden": 2})
    del child["hidden"]
    assert child["hidden"] == 2


def test_an_unknown_name_lists_the_known_ones():
    scope = pg.Scope()
    scope["out@fetch"] = 1
    assert "out" not in scope
    with pytest.raises(pg.Error, match=r"^there is no variable 'out'; there are: out@fetch"):
        scope["out"]
