"""These tests run on the emulated device, or with `PIRAGUA_TEST_DEVICE=real` on CuPy and a GPU."""

import importlib
import importlib.util
import os

import emulation
import pytest

IS_REAL = os.environ.get("PIRAGUA_TEST_DEVICE") == "real"


@pytest.fixture(scope="session")
def installed_cupy():
    """Or None. Imported before any stand-in hides it: a second import would lack its submodules."""
    return importlib.import_module("cupy") if importlib.util.find_spec("cupy") else None


@pytest.fixture(scope="module")
def cupy(installed_cupy):
    if IS_REAL:
        yield importlib.import_module("cupy")
    else:
        with emulation.installed() as stand_in:
            yield stand_in


@pytest.fixture
def emulated(cupy):
    """The stand-in for `cupy`, in a test that counts its work or needs it to find a fault."""
    if IS_REAL:
        pytest.skip("this test is of the emulated device")
    yield cupy
    emulation.device.drain()
