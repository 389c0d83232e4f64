import piragua as pg
import pytest
from piragua.kernels.jit.cpu.runtime import object_layouts, pool


@pytest.mark.parametrize("word", ["ARRAY_DATA", "_LIST_LENGTH"])
def test_no_kernel_runs_on_objects_of_another_layout(word, monkeypatch):
    monkeypatch.setattr(object_layouts, word, getattr(object_layouts, word) + 1)
    with pytest.raises(pg.Error, match="cannot read the lists and arrays of cpython"):
        pool.ThreadPool()
