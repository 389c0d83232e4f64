"""Runs a scenario as plain Python and under `to_static`, and requires the same outcome."""

import copy
import dataclasses

import numpy as np
import piragua as pg


def assert_same(actual, expected):
    assert type(actual) is type(expected), f"{actual!r} is not {expected!r}"
    if dataclasses.is_dataclass(expected):
        assert_same(vars(actual), vars(expected))
    elif isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.number | float):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-12, strict=True)
    else:
        assert actual == expected


def check_scenario(scenario):
    """A scenario takes the decorator, and returns all that it has observed."""
    assert_same(scenario(lambda function: pg.to_static(function, use_cinn=False)), scenario(lambda function: function))


def check_calls(function, calls, use_cinn=False):
    """Each call's result must agree, and so must what it leaves in its arguments."""
    static = pg.to_static(function, use_cinn=use_cinn)
    for arguments in calls:
        ours, plain = copy.deepcopy(arguments), copy.deepcopy(arguments)
        assert_same((static(*ours), ours), (function(*plain), plain))
    return static
