"""Random programs for Hypothesis."""

import random

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from .cases import make_case
from .reducer import reduced


def programs(most_steps=8, *, exact=True, mixed_places=False, fewest_ops=0):
    """Hypothesis draws only a seed: its own choices favour small programs and near copies, which waste a short run.

    With `mixed_places`, most `full` ops ask for the CPU, wherever the program runs.
    """
    options = {"most_steps": most_steps, "exact": exact, "mixed_places": mixed_places, "fewest_ops": fewest_ops}
    return st.binary(min_size=11, max_size=11).map(lambda key: make_case(random.Random(key), **options))


def for_all(strategy, check, *arguments, examples):
    """Asserts `check(case, *arguments)`, and reports a failure with its program reduced.

    `examples` is the number in the quick profile. Each check, with each of its arguments, sees other programs.
    """
    failed = []

    def error_of(case):
        try:
            check(case, *arguments)
        except Exception as error:
            return error
        return None

    @settings(max_examples=examples * settings().max_examples // 100, phases=[Phase.generate], database=None)
    @given(strategy)
    def search(case):
        if not failed and (error := error_of(case)):
            failed.extend([case, error])

    (seed(repr([check.__name__, examples, arguments]))(search) if settings().derandomize else search)()
    if failed:
        case, error = failed
        case = reduced(case, lambda other: type(error_of(other)) is type(error))
        raise AssertionError(f"{check.__name__} fails for\n{case}") from error_of(case) or error
