"""The way to a GPU, which is CuPy."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..ir.core.locations import Location
from ..ir.core.types import CPU
from ..ir.core.weights import unmasked
from ..ir.errors import DeviceError
from ..ir.forking import no_fork

_DLPACK_CUDA = 2
_INSTALL = 'install piragua with its "cuda12" or "cuda13" extra, whichever your driver supports'


def load_cupy() -> Any:
    """The `cupy` module. Having it does not mean that there is a GPU."""
    try:
        with no_fork:
            return importlib.import_module("cupy")
    except ImportError as error:
        raise DeviceError(f"running on a GPU needs CuPy, which cannot be imported ({error}); {_INSTALL}") from None


def open_device(place: str) -> Any:
    """The `cupy.cuda.Device` of a place such as "gpu:0"."""
    cuda, number = load_cupy().cuda, int(place.partition(":")[2])
    try:
        count = cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        needs = f"an NVIDIA GPU, its driver, and CuPy for that driver: {_INSTALL}"
        raise DeviceError(f'there is no "{place}" ({error}). It needs {needs}') from None
    if number >= count:
        raise DeviceError(f'there is no "{place}": the number of GPUs that this process sees is {count}')
    return cuda.Device(number)


def current_stream(device: Any) -> Any:
    with device:
        return load_cupy().cuda.get_current_stream()


def is_foreign(given: object) -> bool:
    """Whether it is another library's array, such as a PyTorch tensor."""
    return hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray) and not is_on_device(given)


def adopted(given: Any) -> Any:
    """Another library's array as one of NumPy's or CuPy's, on the same memory. Anything else is left as it is."""
    if not is_foreign(given):
        return given
    kind, number = given.__dlpack_device__()
    if kind != _DLPACK_CUDA:
        return np.from_dlpack(given)
    with load_cupy().cuda.Device(number):
        return load_cupy().from_dlpack(given)


def is_on_device(array: object) -> bool:
    """Whoever has a CuPy array has imported CuPy, so we need not."""
    return (cupy := sys.modules.get("cupy")) is not None and isinstance(array, cupy.ndarray)


def place_of(array: Any) -> str:
    return f"gpu:{array.device.id}" if is_on_device(array) else CPU


def is_on(array: object, place: str | None) -> bool:
    """Whether it is a device's array, and on this place."""
    return is_on_device(array) and place_of(array) == place


def to_host(array: Any) -> np.ndarray:
    """Whatever is not on a device is taken as `np.asarray` takes it, if it has no mask to lose."""
    if not is_on_device(array):
        return unmasked(array)
    with array.device:
        return array.get()


def to_device(array: np.ndarray, device: Any) -> Any:
    """A finished copy, which any stream may read."""
    with working_on(device):
        return load_cupy().asarray(array, blocking=True)


@contextlib.contextmanager
def working_on(device: Any, location: Location | None = None) -> Iterator[None]:
    """Makes it the current device, and turns what CuPy raises into our own error."""
    try:
        with device:
            yield
    except ImportError as error:  # CuPy loads cuBLAS and the like when they are first called
        raise DeviceError(f"a library that CuPy needs is missing ({error}); {_INSTALL}") from error
    except Exception as error:
        if not isinstance(error, RuntimeError | MemoryError) and not type(error).__module__.startswith("cupy"):
            raise
        raise DeviceError(f"gpu:{device.id} failed: {error}" + (f"\n  in {location}" if location else "")) from error
