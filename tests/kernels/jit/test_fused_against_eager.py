import random

import pytest
from processors import TARGETS
from random_programs import for_all, programs, properties
from random_programs.numpy_functions import make_function


@pytest.mark.parametrize("target", TARGETS)
def test_fused_equals_eager_to_the_bit(target):
    for_all(programs(5), properties.fused_equals_eager, target, examples=20)


@pytest.mark.parametrize("target", TARGETS)
def test_fused_equals_eager_but_for_rounding(target):
    for_all(programs(5, exact=False), properties.fused_equals_eager, target, examples=14)


def test_any_primitives_compile_as_one_fusion():
    for_all(programs(5), properties.any_primitives_compile_as_one_fusion, examples=10)


def test_each_primitive_compiles_as_a_kernel():
    for_all(programs(5), properties.each_primitive_compiles_as_a_kernel, examples=15)


@pytest.mark.parametrize("exact", [True, False])
def test_long_programs(exact):
    for_all(programs(1, exact=exact, fewest_ops=30), properties.fused_equals_eager, examples=4)


@pytest.mark.parametrize("seed", range(8))
def test_numpy_functions_under_to_static(seed):
    properties.traced_equals_plain(make_function(random.Random(seed), 12))
