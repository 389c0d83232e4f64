import pytest
from processors import TARGETS
from random_programs import for_all, programs, properties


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
