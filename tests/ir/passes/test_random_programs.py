import pytest
from random_programs import for_all, programs, properties


@pytest.mark.parametrize("exact", [True, False])
def test_each_pass_keeps_the_meaning_and_leaves_valid_ir(exact):
    for_all(programs(5, exact=exact), properties.each_pass_keeps_the_meaning, examples=8)


def test_simplifying_keeps_the_meaning():
    for_all(programs(5), properties.simplifying_keeps_the_meaning, examples=120)


def test_text_round_trips_at_every_stage():
    for_all(programs(5, exact=False, mixed_places=True), properties.text_round_trips, examples=6)


def test_inferred_shapes_are_real():
    for_all(programs(exact=False), properties.inferred_shapes_are_real, examples=20)
