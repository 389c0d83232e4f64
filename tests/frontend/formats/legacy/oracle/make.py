"""Makes `oracle.tar.xz`: Paddle 2.6's answers for the legacy ops and control flow that no conformance case has.

Run it with a Python that has `paddlepaddle==2.6.2`: python tests/frontend/formats/legacy/oracle/make.py
"""

import functools
import inspect
import io
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

import numpy as np
import paddle
from paddle.base.proto import framework_pb2

sys.path.append(str(Path(__file__).parents[4] / "ops" / "oracle"))  # for its way of declaring feeds
import control_flow
from single_ops import OPS


def save_op(type, makers, outputs, attributes, generator, prefix):
    """An op is appended as it is, since Paddle 2.6 runs many that its functions no longer write."""
    program, feeds, variables, inputs = paddle.static.Program(), {}, [], {}
    with paddle.static.program_guard(program):
        for slot, entry in makers.items():
            for number, make in enumerate(entry if isinstance(entry, list) else [entry]):
                feed, name = make(generator), f"{slot}_{number}"
                variables.append(paddle.static.data(name, feed.declared_shape, feed.array.dtype.name))
                inputs.setdefault(slot, []).append(variables[-1])
                feeds[name] = feed.array
        results = {}
        for number, slot in enumerate(outputs.split()):  # one that starts with a dash is not fetched
            results.setdefault(slot.lstrip("-"), []).append(
                program.global_block().create_var(name=f"result_{number}", dtype="float32")
            )
        program.global_block().append_op(type=type, inputs=inputs, outputs=results, attrs=attributes)
        fetches = [f"result_{number}" for number, slot in enumerate(outputs.split()) if slot[0] != "-"]
        paddle.static.io.prepend_feed_ops(program, list(feeds))
        paddle.static.io.append_fetch_ops(program, fetches)
    prefix.with_suffix(".pdmodel").write_bytes(program.desc.serialize_to_string())
    return [feeds]


def save_function(function, runs, prefix):
    names = function.__code__.co_varnames[: len(runs[0])]
    specs = [
        paddle.static.InputSpec([-1, *array.shape[1:]] if array.ndim else [], array.dtype.name, name)
        for name, array in zip(names, runs[0], strict=True)
    ]
    with paddle.base.dygraph.guard():
        paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), str(prefix))
    return [dict(zip(names, arrays, strict=True)) for arrays in runs]


def save_recurrence(is_reversed, prefix):
    """Paddle 2.6 still runs the `recurrent` op, but has no function that writes one."""
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        x, start = paddle.static.data("x", [-1, 2, 3]), paddle.static.data("start", [2, 3])
        step = program._create_block()
        row, before = (step.create_var(name=name, shape=[2, 3], dtype="float32") for name in ("x", "before"))
        state = paddle.tanh(row + before)
        doubled = state * 2
        program._rollback()
        outer = program.global_block()
        outputs = {
            "outputs": [outer.create_var(name=doubled.name, shape=[-1, 2, 3], dtype="float32")],
            "step_scopes": [outer.create_var(type=paddle.base.core.VarDesc.VarType.STEP_SCOPES)],
        }
        links = {"has_states": True, "ex_states": [before.name], "states": [state.name], "sub_block": step}
        inputs = {"inputs": [x], "initial_states": [start], "parameters": []}
        outer.append_op(type="recurrent", inputs=inputs, outputs=outputs, attrs=links | {"reverse": is_reversed})
        paddle.static.io.prepend_feed_ops(program, ["x", "start"])
        paddle.static.io.append_fetch_ops(program, [doubled.name])
    prefix.with_suffix(".pdmodel").write_bytes(program.desc.serialize_to_string())
    rows = np.random.default_rng(0).normal(size=(5, 2, 3)).astype("float32")
    return [{"x": rows[1:], "start": rows[0]}]


def forget_source_paths(path):
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for attribute in (each for block in program.blocks for op in block.ops for each in op.attrs):
        if attribute.name == "op_callstack":
            attribute.strings[:] = [""]
    path.write_bytes(program.SerializeToString())


def files_of(save):
    with tempfile.TemporaryDirectory() as folder, paddle.utils.unique_name.guard():
        prefix, executor = Path(folder, "model"), paddle.static.Executor(paddle.CPUPlace())
        runs = save(prefix)
        forget_source_paths(prefix.with_suffix(".pdmodel"))
        for number, feeds in enumerate(runs):
            with paddle.static.scope_guard(paddle.static.Scope()):
                program, names, fetches = paddle.static.load_inference_model(str(prefix), executor)
                copies = {name: feeds[name].copy() for name in names}
                outputs = executor.run(program, feed=copies, fetch_list=fetches, return_numpy=False)
            arrays = {f"out:{index}": np.array(output) for index, output in enumerate(outputs)}
            np.savez(Path(folder, f"data_{number}"), **{f"in:{name}": feeds[name] for name in names}, **arrays)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir()) if path.suffix != ".info"}


def savers():
    for name, op in OPS.items():
        generator = np.random.default_rng(zlib.crc32(name.encode()))
        yield name, functools.partial(save_op, *op, generator)
    for name, is_reversed in [("recurrent", False), ("recurrent_in_reverse", True)]:
        yield name, functools.partial(save_recurrence, is_reversed)
    for name, function in inspect.getmembers(control_flow, inspect.isfunction):
        yield name, functools.partial(save_function, function, control_flow.RUNS)


def main():
    paddle.enable_static()
    with tarfile.open(Path(__file__).parents[1] / "oracle.tar.xz", "w:xz") as archive:
        for case, save in savers():
            print(case, flush=True)
            for name, content in files_of(save).items():
                member = tarfile.TarInfo(f"oracle/{case}/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
