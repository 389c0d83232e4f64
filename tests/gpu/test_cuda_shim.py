"""The host runs CUDA's threads as a GPU may, and finds the faults that a GPU would punish."""

import functools

import numpy as np
import pytest
from emulation import Misuse, host_cuda_api
from piragua.kernels.jit.cuda.codegen.prelude import PRELUDE
from piragua.kernels.jit.cuda.codegen.template import TEMPLATE
from piragua.kernels.jit.cuda.runtime.nvrtc import compile_source

_CELLS = "__shared__ int cells[64];"
_WRITE, _READ = "store<1>(cells, t, {{t}});", "store<1>(x, t, load<1>(cells, 63 - t));"
_COPY = "int* cells = (int*)dynamic_shared(); start_copy<1>(cells + t, x, t, true); cp_async_commit();"
FAULTS = {
    "same barrier": "if (t < 40) __syncthreads();",
    "same shuffle": "if (t < 40) store<1>(x, t, {{__shfl_xor_sync(0xffffffffu, t, 1)}});",
    "misaligned": "load<4>(x, 2);",
    "read out of bounds": "load<1>(x, t - 1);",
    "write out of bounds": "store<1>(x, t + 1, {{0}});",
    "array is out of bounds": "__shared__ int cells[32]; cells[t] = 0;",
    "multiplication overflows": "store<1>(x, t, {{t * 100000000}});",
    "is by zero": "store<1>(x, t, {{1 / t}});",
    "race with another thread's write": f"{_CELLS} {_WRITE} if (t == 1) load<1>(cells, 0);",
    "race with another thread's read": f"{_CELLS} {_WRITE} __syncthreads(); load<1>(cells, t + 1 & 63); {_WRITE}",
    "nothing wrote": f"{_CELLS} {_READ}",
    "may not have arrived": f"{_COPY} cp_async_wait<1>(); __syncthreads(); {_READ}",
    "another thread's write": f"{_COPY} cp_async_wait<0>(); if (t == 1) load<1>(cells, 0);",
    "shared memory is out of bounds": "store<1>((int*)dynamic_shared(), t + 1, {{0}});",
    "same shuffle or matrix": "u32 fragment[4]; if (t < 20) ldmatrix<false>(fragment, dynamic_shared());",
}
BODIES = [
    f"{_CELLS} {_WRITE} __syncthreads(); {_READ}",
    f"{_COPY} cp_async_wait<0>(); __syncthreads(); {_READ}",
    *FAULTS.values(),
]
_KERNEL = 'extern "C" __global__ void __launch_bounds__(64) kernel{}(int* x) {{ const int t = threadIdx.x; {} }}\n'
SOURCE = PRELUDE + TEMPLATE + "".join(_KERNEL.format(*each) for each in enumerate(BODIES))


@functools.cache
def module(cupy):
    module = cupy.cuda.Module()
    module.load(compile_source(SOURCE, 80, is_wide=False))
    return module


@pytest.fixture
def launch(emulated, monkeypatch):
    x = emulated.zeros(64, np.int32)
    monkeypatch.setitem(host_cuda_api.sizes, x.data.ptr, x.nbytes)

    def launch(number, grid=(1,), block=(64,), args=(x.data.ptr,), shared_bytes=256):
        module(emulated).get_function(f"kernel{number}")(grid, block, args, shared_bytes)
        return x.get().tolist()

    return launch


def test_a_barrier_orders_stores_and_copies_that_have_arrived(launch):
    assert launch(0) == list(range(64))[::-1]
    assert launch(1) == list(range(64))


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_found(launch, fault):
    with pytest.raises(Misuse, match=fault):
        launch(BODIES.index(FAULTS[fault]))


@pytest.mark.parametrize(
    "wrong",
    [{"grid": (0,)}, {"grid": (1, 65536)}, {"block": (65,)}, {"args": ()}, {"args": (1.0,)}, {"shared_bytes": 1 << 16}],
)
def test_bad_launches_are_refused(launch, wrong):
    with pytest.raises(Misuse):
        launch(0, **wrong)
