import weakref

import numpy as np
import pytest
from piragua.ir.core.weights import Weights
from piragua.kernels.jit.cpu.runtime.packing import Packing

WEIGHT = np.arange(1, 106, dtype=np.int8).reshape(3, 5, 7)
PACKINGS = {  # each with whether it takes the original's place
    "in order": (Packing(0, 0, 4, 0, (3, 5, 7), (35, 7, 1)), True),
    "transposed, in batches": (Packing(0, 0, 2, 1, (3, 7, 5), (35, 1, 7)), True),
    "reversed": (Packing(0, 70, 4, 0, (3, 5, 7), (-35, 7, 1)), True),
    "in bundles": (Packing(0, 0, 4, 0, (3, 5, 7), (35, 7, 1), 4, 2), True),
    "a part": (Packing(0, 0, 4, 0, (2, 5, 7), (35, 7, 1)), False),
    "with repeats": (Packing(0, 0, 4, 0, (3, 5, 7), (0, 7, 1)), False),
    "with overlaps": (Packing(0, 0, 4, 0, (3, 5, 7), (30, 7, 1)), False),
    "mostly padding": (Packing(0, 0, 16, 0, (3, 5, 7), (35, 7, 1)), False),
}


@pytest.mark.parametrize("name", PACKINGS)
def test_a_weight_keeps_its_values_when_it_is_packed(name):
    (packing, is_let_go), weights = PACKINGS[name], Weights({"w": WEIGHT})
    original = weakref.ref(weights["w"].base)
    packing.shared(weights.data["w"])
    assert (original() is None) == is_let_go
    np.testing.assert_array_equal(weights["w"], WEIGHT, strict=True)


def test_a_lane_holds_a_bundle_of_consecutive_elements():
    packed = Packing(0, 0, 2, 0, (3, 2), (2, 1), 2, 1).apply(np.int8([[1, 2], [3, 4], [5, 6]]))
    assert packed.ravel().tolist() == [1, 3, 2, 4, 5, 0, 6, 0]


def test_the_last_panel_is_filled_out_with_zeros():
    for _ in range(4):
        np.full(80, 7, np.int8)  # the memory that comes next is not blank
        packed = Packing(0, 0, 4, 0, (2, 5), (5, 1)).apply(np.ones((2, 5), np.int8))
        assert packed[1].tolist() == [[1, 0, 0, 0]] * 2
