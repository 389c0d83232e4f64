"""Times every tiling and split of some products, beside the one that the rule picks: `python gpu_tilings.py [OUT]`.

This is the measure by which to change `kernels/jit/cuda/products/tilings.py`. OUT gets every time, as lines of JSON.
"""

import json
import statistics
import sys
from unittest import mock

import cupy
import gpu_timing
import numpy as np
import piragua as pg
from piragua.executor.compile import pipeline
from piragua.executor.targets.gpu.target import GpuTarget
from piragua.kernels.jit.cuda.runtime import candidates
from piragua.kernels.jit.cuda.runtime.launching import card_of, load_all
from piragua.kernels.jit.cuda.schedule import tilings

PARTS = (1, 2, 3, 4, 6, 8, 12, 16, 32)
LAUNCHES = 8  # in a graph
MATRICES = [  # batches, rows, depth, columns
    *((1, 8, 2048, 1000), (1, 8, 240, 960), (1, 49, 2048, 512), (1, 49, 512, 2048), (1, 196, 1024, 256)),
    *((1, 196, 256, 1024), (1, 784, 128, 512), (1, 3136, 64, 256), (1, 3136, 256, 64), (1, 12544, 16, 64)),
    *((1, 128, 384, 384), (1, 128, 384, 1536), (1, 128, 1536, 384), (12, 128, 32, 128), (12, 128, 128, 32)),
    *((1, 102400, 32, 16), (1, 100352, 64, 256), (1, 4096, 384, 384), (1, 1000, 1000, 1000), (1, 2048, 768, 3072)),
    (1, 4096, 4096, 4096),
]
IMAGES = [  # batch, side, inputs, outputs
    *((1, 56, 64, 64), (1, 28, 128, 128), (1, 14, 256, 256), (1, 7, 512, 512), (1, 160, 96, 24)),
    *((32, 56, 64, 64), (32, 14, 256, 256)),
]


def product(dtype, batches, rows, depth, columns):
    b = pg.ir.Builder()
    b.fetch(b.matmul(b.data("x", [batches, rows, depth], dtype), b.data("w", [batches, depth, columns], dtype)), "y")
    return b.program


def convolution(dtype, batch, side, inputs, outputs):
    b = pg.ir.Builder()
    x, filter = b.data("x", [batch, side, side, inputs], dtype), b.constant(np.ones((outputs, inputs, 3, 3), dtype))
    b.fetch(b.conv2d(x, filter, paddings=[1, 1], data_format="NHWC"), "y")
    return b.program


def bindings(op, card):
    """The arguments of the rule, and the fusion as bound for each choice that is not plainly too fine."""
    variant = op.kernel.variant(op.kernel.usual_pattern)
    with mock.patch.object(candidates, "choose_tiling", wraps=tilings.choose_tiling) as rule:
        variant.bind(int, card)
    arguments = sides, stored, directions, _ = rule.call_args.args
    bound = {}
    for tiling in tilings.tilings_for(stored, card.architecture):
        tiles = sides.batches * -(-sides.rows // tiling.rows) * -(-sides.columns // tiling.columns)
        most = max(min(8 * card.multiprocessors // tiles, sides.depth // tiling.depth(stored)), 1)
        for parts in PARTS if tiling.shared_bytes(stored, directions) <= card.shared_bytes else ():
            if parts <= most or (tiling, parts) == tilings.choose_tiling(*arguments):
                with mock.patch.object(candidates, "choose_tiling", return_value=(tiling, parts)):
                    bound[tiling, parts] = variant.bind(int, card)
    return arguments, bound


def seconds(fusion, inputs, output, stream):
    scratch = cupy.empty(fusion.scratch_bytes, np.uint8)
    stream.begin_capture()
    for _ in range(LAUNCHES):
        fusion.launch([array.data.ptr for array in inputs], [output.data.ptr], scratch.data.ptr, 0, 0)
    graph, events = stream.end_capture(), [cupy.cuda.Event() for _ in range(4)]
    for event in events:
        graph.launch(stream)
        event.record(stream)
    stream.synchronize()
    return min(map(cupy.cuda.get_elapsed_time, events[:-1], events[1:])) / 1e3 / LAUNCHES


def times_of(op, bound):
    """All choices must give the same answer, which for small whole numbers is exact."""
    with cupy.cuda.Stream(non_blocking=True) as stream:
        inputs = [cupy.random.randint(-3, 4, value.shape).astype(value.dtype) for value in op.operands]
        times, first = {}, None
        for choice, fusion in bound.items():
            output = cupy.full(op.result.shape, np.nan, op.result.dtype)
            times[choice], first = seconds(fusion, inputs, output, stream), output if first is None else first
            if not (output == first).all():
                sys.exit(f"{choice} gives another answer")
    return times


def main():
    device, shares, records = cupy.cuda.Device(), [], []
    cases = [(product, sizes) for sizes in MATRICES] + [(convolution, sizes) for sizes in IMAGES]
    gpu_timing.show("microseconds", "chosen", "best", "share")
    for dtype in ("float32", "float16"):
        with mock.patch.object(GpuTarget, "keeps_whole", return_value=False):
            lowered = {sizes: pipeline.lower(make(dtype, *sizes), GpuTarget("gpu:0")) for make, sizes in cases}
        ops = {sizes: program.ops_named("cinn_runtime.jit_kernel")[0] for sizes, program in lowered.items()}
        everything = {sizes: bindings(op, card_of(device)) for sizes, op in ops.items()}
        load_all([fusion for _, bound in everything.values() for fusion in bound.values()], device)
        for sizes, (arguments, bound) in everything.items():
            times = times_of(ops[sizes], bound)
            chosen, best = times[tilings.choose_tiling(*arguments)], min(times, key=times.get)
            shares.append(times[best] / chosen)
            cells = f"{chosen * 1e6:.1f}", f"{times[best] * 1e6:.1f}", f"{shares[-1]:.0%}"
            gpu_timing.show(f"{dtype} {sizes}", *cells, f"  {best[0][1:]} in {best[1]}")
            records += [[dtype, arguments[0], *choice, time] for choice, time in times.items()]
    print(f"the rule reaches {statistics.geometric_mean(shares):.0%} of the best choice's speed, in geometric mean")
    for path in sys.argv[1:]:
        with open(path, "w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)


if __name__ == "__main__":
    main()
