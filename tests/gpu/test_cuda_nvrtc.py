"""The real NVRTC, which needs no GPU, accepts our source."""

import re

import numpy as np
import piragua as pg
import pytest
from gpu.cuda_cases import CASES, PRODUCTS, casts, every_function
from gpu.test_cuda_attention import masked_program
from piragua.ir.errors import CompilerError, DeviceError
from piragua.kernels.jit.cuda import backend
from piragua.kernels.jit.cuda.runtime.nvrtc import compile_source
from piragua.kernels.jit.cuda.schedule.tilings import tilings_for
from piragua.kernels.jit.variants import distinct_requests, usual_request
from support import build, lowered

UNKNOWN_CARD = 999  # for which NVRTC gives PTX


@pytest.fixture
def nvrtc():
    nvrtc = pytest.importorskip("cupy", reason="NVRTC is reached through CuPy, which is not installed").cuda.nvrtc
    try:
        nvrtc.getVersion()
    except RuntimeError as error:
        pytest.skip(f"NVRTC is not installed: {error}")
    return nvrtc


def source_of(*programs):
    programs = [lowered(program, "gpu:0") for program in programs]
    fusions = [op for program in programs for op in program.ops_named("cinn_runtime.jit_kernel")]
    return backend.source_file(distinct_requests(list(map(usual_request, fusions))))


@pytest.fixture(scope="module")
def source():
    functions = [every_function(dtype)[0] for dtype in ("bool", "uint8", "int64", "float32", "float64")]
    return source_of(*(case.program() for case in CASES.values()), *functions, casts())


@pytest.mark.parametrize(("architecture", "is_wide"), [(80, True), (90, False)])
def test_every_schedule_and_function_compiles(nvrtc, source, architecture, is_wide):
    cubin = compile_source(source, architecture, is_wide=is_wide)
    assert cubin.startswith(b"\x7fELF")
    names = set(re.findall(r"kernel\d+", source))
    assert len(names) > len(CASES) and names == set(map(bytes.decode, re.findall(rb"\.text\.(kernel\d+)\0", cubin)))


def product_source(case, tiling):
    """The best kernel of the last product in a case."""
    kernels = lowered(case.program(), "gpu:0").ops_named("cinn_runtime.jit_kernel")[-1].kernel.variant(()).nests[0]
    candidates = (alternatives[0] for alternatives in kernels.every_launch(80))
    return next(each for each in candidates if tiling in (None, each.schedule.tiling)).file.source


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize(
    ("name", "tiling"),
    [
        (name, tiling)
        for name, dtype in [("convolution", "float32"), ("convolution of halves", "float16")]
        for tiling in tilings_for(np.dtype(dtype), 80)
    ],
)
def test_no_tiling_spills_registers(nvrtc, name, tiling, architecture):
    program = nvrtc.createProgram(product_source(PRODUCTS[name], tiling), "product.cu", (), ())
    nvrtc.compileProgram(program, ("--fmad=false", "-DINDEX=int", f"-arch=sm_{architecture}", "--ptxas-options=-v"))
    assert "0 bytes stack frame, 0 bytes spill stores" in re.findall(
        r"\d+ bytes stack.*?stores", nvrtc.getProgramLog(program)
    )


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("convolution of halves", "mma.sync.aligned.m16n8k16.row.col.f32.f16"),
        ("bfloat16", "mma.sync.aligned.m16n8k16.row.col.f32.bf16"),
        ("unsigned bytes", "mma.sync.aligned.m16n8k32.row.col.s32.u8"),
        ("convolution", "fma.rn.f32"),
    ],
)
def test_narrow_types_use_tensor_cores_and_float32_does_not(nvrtc, name, instruction):
    ptx = compile_source(product_source(PRODUCTS[name], None), UNKNOWN_CARD, is_wide=False).decode()
    assert instruction in ptx and "cp.async.cg" in ptx and ("mma." in ptx) == ("mma." in instruction)


def test_a_product_compiles_for_a_card_without_asynchronous_copies(nvrtc):
    assert compile_source(product_source(PRODUCTS["float64"], None), 75, is_wide=True).startswith(b"\x7fELF")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_row_moves_in_16_bytes_and_keeps_its_denormals(nvrtc, dtype):
    source = source_of(build(lambda b, x: x * b.sum(x, [1], keepdim=True) + x, ([None, 1024], dtype)))
    ptx = compile_source(source, UNKNOWN_CARD, is_wide=False).decode()
    accesses = re.findall(r"(?:ld|st)\.(?:global|local)(?:\.v(\d))?\.\D(\d+)", ptx)
    assert {int(count or 1) * int(bits) for count, bits in accesses} == {128}
    assert "shfl.sync" in ptx and ".ftz" not in ptx and "fma." not in ptx


def test_what_nvrtc_refuses_is_a_compiler_error(nvrtc):
    with pytest.raises(CompilerError, match=r'identifier "missing" is undefined'):
        compile_source("__global__ void kernel() { missing(); }", 80, is_wide=False)


def test_a_card_that_is_too_old_is_named(nvrtc):
    with pytest.raises(DeviceError, match="not sm_20"):
        compile_source("", 20, is_wide=False)


def test_equal_functions_are_written_once_and_no_name_of_a_program_is():
    def program(name, size):
        b = pg.ir.Builder()
        b.fetch(b.relu(b.data(name, [size, 8])), f"{name}_out")
        return b.program

    source = source_of(program("first_feed", "rows"), program("second_feed", "batch"))
    assert source.count("__global__") == 1
    assert not re.search(r"_feed|rows|batch|#include", source)


@pytest.mark.parametrize(("side", "architecture"), [(64, 80), (128, 90)])
def test_attention_spills_no_registers(nvrtc, side, architecture):
    source = source_of(masked_program(side, side))
    head, *kernels = source.split('extern "C" __global__')
    (kernel,) = (each for each in kernels if "attend<" in each)
    program = nvrtc.createProgram(f'{head}extern "C" __global__{kernel}', "attention.cu", (), ())
    nvrtc.compileProgram(program, ("--fmad=false", "-DINDEX=int", f"-arch=sm_{architecture}", "--ptxas-options=-v"))
    assert (
        re.findall(r"\d+ bytes stack.*?stores", nvrtc.getProgramLog(program))[0]
        == "0 bytes stack frame, 0 bytes spill stores"
    )
