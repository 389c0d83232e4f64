"""Times whole models on a GPU: `python gpu_models.py FOLDER ...`, on folders that `export.py` wrote.

Each model must give its recorded answers, and run as one CUDA graph. The peers are PyTorch's networks of the same
architectures, as it runs them by default, which allows TF32 in convolutions, and captured as a CUDA graph.
"""

import json
import sys
import time
from pathlib import Path

import cupy
import gpu_timing
import numpy as np
import piragua as pg
import torch
import torchvision
import transformers

TARGETS = {"resnet50": 2, "minilm": 2}  # times the speed of eager PyTorch


def minilm():
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    encoder = transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False).cuda().eval()

    def embed(ids, mask):
        kept = mask[..., None].float()
        bias = (kept.mT[:, None] - 1) * 1e4
        return torch.nn.functional.normalize((encoder(ids, bias).last_hidden_state * kept).sum(1) / kept.sum(1))

    return embed


PEERS = {
    "resnet50": lambda: torchvision.models.resnet50().cuda().eval(),
    "mobilenet_v3": lambda: torchvision.models.mobilenet_v3_large().cuda().eval(),
    "minilm": minilm,
}


def read_data(path):
    with np.load(path) as data:
        feed = {key[3:]: data[key] for key in data if key.startswith("in:")}
        return feed, [data[f"out:{number}"] for number in range(len(data) - len(feed))]


def checked_executor(folder):
    """Also returns the seconds until its first answer."""
    start, first = time.perf_counter(), None
    executor = pg.Executor(
        pg.load(folder / "model.json" if (folder / "model.json").exists() else folder / "model.piragua"), "gpu:0"
    )
    for feed, expected in map(read_data, sorted(folder.glob("data_*.npz"))):
        results, first = executor.run(feed), first or time.perf_counter() - start
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, wanted, **json.loads((folder / "case.json").read_text()))
    if others := {each.name for each in executor.instructions if not each.is_jit and not each.is_copy} - {
        "pd_op.fetch"
    }:
        print(f"{folder.name} is not one graph: it calls {', '.join(sorted(others))}")
    return executor, first


def torch_runs(network, tensors):
    network(*tensors)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        network(*tensors)
    return {"eager": lambda: network(*tensors), "graph": graph.replay}


@torch.inference_mode()
def lead_over_eager(folder, executor, first, batch):
    feed = {name: cupy.asarray(array.repeat(batch, 0)) for name, array in read_data(folder / "data_0.npz")[0].items()}
    runs = {"piragua": lambda: executor.run(feed, return_numpy=False)}
    if folder.name in PEERS:
        runs |= torch_runs(PEERS[folder.name](), list(map(torch.from_dlpack, feed.values())))
    times = gpu_timing.race(runs, gpu_timing.wall_seconds)
    lead = times.get("eager", np.nan) / times["piragua"]
    cells = [f"{times.get(name, np.nan) * 1e3:.3f}" for name in ("piragua", "eager", "graph")]
    gpu_timing.show(f"{folder.name}, batch {batch}", *cells, f"{lead:.2f}", f"{first:.1f}")
    return lead


def main():
    gpu_timing.show("ms", "piragua", "PyTorch", "as a graph", "lead", "first answer, s")
    missed = False
    for folder in map(Path, sys.argv[1:]):
        executor, first = checked_executor(folder)
        leads = [lead_over_eager(folder, executor, first, batch) for batch in (1, 32)]
        missed |= leads[0] < TARGETS.get(folder.name, 0)
    sys.exit(missed)


if __name__ == "__main__":
    main()
