"""Makes `oracle.tar.xz`: Paddle's answers for the ops and attribute values that no conformance case has.

Run it with a Python that has `paddlepaddle==3.3.1`: python tests/ops/oracle/make.py
"""

import importlib
import io
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import paddle
from declaration import CASES

SUITES = ("detection", "images", "layers", "matrices", "models", "numbers", "positions", "signals", "statistics")


def build(function, feeds, folder):
    """Save the program, and return its outputs."""
    program, executor = paddle.static.Program(), paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.program_guard(program):
        inputs = [paddle.static.data(name, feed.declared_shape, feed.array.dtype.name) for name, feed in feeds.items()]
        outputs = paddle.utils.flatten(function(*inputs))
        paddle.static.save_inference_model(str(folder / "model"), inputs, outputs, executor, program=program)
    program, names, fetches = paddle.static.load_inference_model(str(folder / "model"), executor)
    arrays = {name: feeds[name].array.copy() for name in names}
    return executor.run(program, feed=arrays, fetch_list=fetches, return_numpy=False)


def export(layer_class, feeds, folder):
    """Save a model as `paddle.jit.save` does, and return the outputs of the layer itself."""
    specs = [paddle.static.InputSpec(feed.declared_shape, feed.array.dtype.name, name) for name, feed in feeds.items()]
    with paddle.base.dygraph.guard():
        paddle.seed(0)
        layer = layer_class()
        layer.eval()
        outputs = paddle.utils.flatten(layer(*(paddle.to_tensor(feed.array) for feed in feeds.values())))
        paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), str(folder / "model"))
    return outputs


def files_of(function, feeds):
    with tempfile.TemporaryDirectory() as name:
        outputs = (export if isinstance(function, type) else build)(function, feeds, Path(name))
        saved = {path.name: path.read_bytes() for path in sorted(Path(name).iterdir()) if path.suffix != ".info"}
    data, arrays = io.BytesIO(), {f"in:{name}": feed.array for name, feed in feeds.items()}
    np.savez(data, **arrays, **{f"out:{index}": np.array(output) for index, output in enumerate(outputs)})
    return saved | {"data_0.npz": data.getvalue()}


def main():
    paddle.enable_static()
    for suite in SUITES:
        importlib.import_module(f"suites.{suite}")
    with tarfile.open(Path(__file__).parents[1] / "oracle.tar.xz", "w:xz") as archive:
        for case, (function, feeds) in CASES.items():
            print(case, flush=True)
            for name, content in files_of(function, feeds).items():
                member = tarfile.TarInfo(f"oracle/{case}/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
