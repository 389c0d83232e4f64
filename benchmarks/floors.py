"""What the machine allows. A floor takes its turns like an engine, so that it suffers the same noise.

For a model it does as many multiply-adds as the model's plain contractions have, from registers. For a formula it
copies, and moves as many bytes as the feeds and results hold. Both use every core.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from engines import THREADS
from piragua.kernels.jit.cpu import processor
from piragua.kernels.jit.cpu.runtime import native_code

CHAINS = 12  # independent sums: enough to hide the latency of two units


def on_all_cores(work):
    """`work(number)` must release the GIL."""
    pool = ThreadPoolExecutor(THREADS)

    def run():
        others = [pool.submit(work, number) for number in range(1, THREADS)]
        work(0)
        for other in others:
            other.result()

    return run


def copy(arrays):
    sources = np.ones((THREADS, sum(array.nbytes for array in arrays) // (2 * THREADS)), np.uint8)
    targets = sources.copy()
    return on_all_cores(lambda number: np.copyto(targets[number], sources[number]))


def multiply_adds(folder, feed):

    target = processor.host()
    lanes = target.vector_bytes // 4
    code = native_code.NativeCode(native_code.compile_object(str(spinning_module(lanes)), target), ["spin"])
    spin = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)(code.address("spin"))
    turns, memory = count_multiply_adds(folder, feed) // (CHAINS * lanes * THREADS), np.zeros((THREADS, 1024), "f")
    return on_all_cores(lambda number, code=code: spin(turns, memory[number].ctypes.data))


def spinning_module(lanes):
    from piragua.kernels.jit.cpu.llvm_builder import F32, I64, POINTER, Cell, Module, fma

    module = Module()
    function = module.define("spin", [I64, POINTER])
    turns, memory = function.parameters
    places = [memory.offset(number * lanes, F32) for number in range(CHAINS)]
    factor, sums = memory.load(F32, lanes), [Cell(place.load(F32, lanes)) for place in places]
    with function.loop(0, turns):
        for each in sums:
            each.set(fma(factor, factor, each.get()))
    for place, each in zip(places, sums, strict=True):
        place.store(each.get())
    return module


def count_multiply_adds(folder, feed):
    import piragua as pg
    from piragua.executor.run.feeds import Feeds
    from piragua.ir.core.types import size_of
    from piragua.ir.dialects.primitive import inner_extents
    from piragua.ir.passes.decompose.decomposition import convert_to_cinn, decompose

    program = pg.load(folder / "model.json")
    sizes = Feeds(program).sizes([feed[name].shape for name in program.feed_names])
    decompose(program)
    convert_to_cinn(program)
    contractions = program.ops_named("cinn_op.contract")
    return sum(sizes.evaluate(op.result.tensor.size * size_of(inner_extents(op))) for op in contractions)
