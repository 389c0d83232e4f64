"""Times matrix products beside cuBLAS and convolutions beside cuDNN, both through PyTorch: `python gpu_products.py`.

Float32 is full float32 on both sides, with no TF32. Each result must first agree with PyTorch's.
"""

import statistics
import sys

import cupy
import gpu_timing
import piragua as pg
import torch
from piragua.ir.core.types import element_type

TARGET = 0.8  # of cuBLAS's speed, in geometric mean
MATRICES = [(128, 384, 1536), (4096, 384, 384), (3136, 1152, 128), (1000, 1000, 1000), (2048, 768, 3072), (4096,) * 3]
IMAGES = [(1, 14, 256, 3), (32, 56, 64, 3), (32, 14, 256, 3), (32, 28, 128, 1)]  # batch, side, channels, taps


def tensor(dtype, *shape):
    return torch.randn(shape, device="cuda").to(getattr(torch, dtype))


def on_host(weight):
    return weight.float().cpu().numpy().astype(element_type(str(weight.dtype).removeprefix("torch.")))


def ours(function, x, weight):
    b = pg.ir.Builder()
    b.fetch(function(b, b.data("x", x.shape, on_host(weight).dtype), b.constant(on_host(weight))), "y")
    executor, feed = pg.Executor(b.program, "gpu:0"), {"x": cupy.from_dlpack(x)}
    is_library = any(instruction.name == "pd_op.matmul" for instruction in executor.instructions)
    return lambda: executor.run(feed, return_numpy=False)[0], "cuBLAS" if is_library else "template"


def matrix_product(dtype, rows, depth, columns):
    x, weight = tensor(dtype, rows, depth), tensor(dtype, depth, columns)
    return *ours(lambda b, x, w: b.matmul(x, w), x, weight), lambda: x @ weight, 2 * rows * depth * columns


def convolution(dtype, batch, side, channels, taps):
    x, weight = tensor(dtype, batch, side, side, channels), tensor(dtype, channels, channels, taps, taps)
    planes, filter = x.permute(0, 3, 1, 2), weight.contiguous(memory_format=torch.channels_last)
    return (
        *ours(lambda b, x, w: b.conv2d(x, w, paddings=[taps // 2] * 2, data_format="NHWC"), x, weight),
        lambda: torch.nn.functional.conv2d(planes, filter, padding=taps // 2).permute(0, 2, 3, 1),
        2 * x.numel() * channels * taps**2,
    )


def share_of_peer(name, run, kind, peer, operations):
    result, expected = torch.from_dlpack(run()).float(), peer()
    error = torch.linalg.norm(result - expected) / torch.linalg.norm(expected.float())
    if not error < max(torch.finfo(expected.dtype).eps, 1e-5):
        sys.exit(f"{name} differs from PyTorch's answer by {error:.1e}")
    times = gpu_timing.race({"piragua": run, "peer": peer}, gpu_timing.device_seconds)
    share = times["peer"] / times["piragua"]
    gpu_timing.show(name, *(f"{operations / each / 1e12:.1f}" for each in times.values()), f"{share:.0%}", kind)
    return share


def main():
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    means = []
    for make, peer, cases in [(matrix_product, "cuBLAS", MATRICES), (convolution, "cuDNN", IMAGES)]:
        for dtype in ("float32", "float16", "bfloat16"):
            gpu_timing.show(f"{dtype}, TFLOP/s", "piragua", peer, "share", "runs on")
            shares = [share_of_peer("x".join(map(str, sizes)), *make(dtype, *sizes)) for sizes in cases]
            gpu_timing.show("geometric mean", "", "", f"{statistics.geometric_mean(shares):.0%}")
            means += [statistics.geometric_mean(shares)] * (peer == "cuBLAS")
    sys.exit(min(means) < TARGET)


if __name__ == "__main__":
    main()
