"""The reference programs again, on the device."""

import pytest
from test_reference_programs import *  # noqa: F403


@pytest.fixture
def place(cupy):
    return "gpu:0"
