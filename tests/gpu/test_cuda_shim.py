"""The host runs CUDA's threads as a GPU may, and finds the faults that a GPU would punish."""

import functools

import numpy as np
import pytest
from emulation import Misuse, host_cuda_api
from piragua.kernels.jit.cuda.library import compile_source
from piragua.kernels.jit.cuda.prelude import PRELUDE

_REVERSAL = "__shared__ int cells[64]; cells[t] = t; BARRIER store<1>(x, t, {{cells[63 - t]}});"
FAULTS = {
    "same barrier": "if (t < 40) __syncthreads();",
    "same shuffle": "if (t < 40) store<1>(x, t, {{__shfl_xor_sync(0xffffffffu, t, 1)}});",
    "misaligned": "load<4>(x, 2);",
    "read out of bounds": "load<1>(x, t - 1);",
    "write out of bounds": "store<1>(x, t + 1, {{0}});",
    "array is out of bounds": "__shared__ int cells[32]; cells[t] = 0;",
    "multiplication overflows": "store<1>(x, t, {{t * 100000000}});",
    "is by zero": "store<1>(x, t, {{1 / t}});",
}
BODIES = [_REVERSAL.replace("BARRIER", "__syncthreads();"), _REVERSAL.replace("BARRIER", ""), *FAULTS.values()]
SOURCE = PRELUDE + "".join(
    f'extern "C" __global__ void __launch_bounds__(64) kernel{number}(int* x) {{ const int t = threadIdx.x; {body} }}\n'
    for number, body in enumerate(BODIES)
)


@functools.cache
def module(cupy):
    module = cupy.cuda.Module()
    module.load(compile_source(SOURCE, 80, is_wide=False))
    return module


@pytest.fixture
def launch(emulated, monkeypatch):
    x = emulated.zeros(64, np.int32)
    monkeypatch.setitem(host_cuda_api.sizes, x.data.ptr, x.nbytes)

    def launch(number, grid=(1,), block=(64,), args=(x.data.ptr,)):
        module(emulated).get_function(f"kernel{number}")(grid, block, args)
        return x.get().tolist()

    return launch


def test_a_missing_barrier_shows(launch):
    assert launch(0) == list(range(64))[::-1] != launch(1)


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_found(launch, fault):
    with pytest.raises(Misuse, match=fault):
        launch(BODIES.index(FAULTS[fault]))


@pytest.mark.parametrize(
    "wrong", [{"grid": (0,)}, {"grid": (1, 65536)}, {"block": (65,)}, {"args": ()}, {"args": (1.0,)}]
)
def test_bad_launches_are_refused(launch, wrong):
    with pytest.raises(Misuse):
        launch(0, **wrong)
