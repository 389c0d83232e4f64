"""Where ops go, and what is copied. Lowering needs neither a GPU nor CuPy."""

import subprocess
import sys

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways
from piragua.ir.core.definition import Trait
from piragua.ir.dialects.pd_op.structure.control_flow import build_if, build_while
from support import build, lowered, random


def summary(block):
    """Each kernel's name and place."""
    lines = []
    for op in (op for op in block.ops if not op.has(Trait.INTERFACE)):
        lines.append(f"{op.name.partition('.')[2]}@{op.results[0].type.place}")
    return lines


def on_gpu(function, *feeds, use_cinn=True):
    return lowered(build(function, *feeds), "gpu:0", use_cinn).block


def test_a_cpu_executor_ignores_the_places_of_ops():
    program = lowered(build(lambda b, x: x + b.print(b.full([64], 1, place="gpu:0")), [64]))
    assert summary(program.block) == ["full@cpu", "print@cpu", "jit_kernel@cpu"]


def test_a_value_is_copied_once_for_all_its_readers():
    def twice(b, x):
        y = b.full([64], 1, place="cpu")
        return x + y, x * y

    expected = ["full@cpu", "memcpy_h2d@gpu:0", "add@gpu:0", "multiply@gpu:0", "memcpy_d2h@cpu", "memcpy_d2h@cpu"]
    assert summary(on_gpu(twice, [64], use_cinn=False)) == expected


@both_ways
def test_a_scalar_marked_cpu_is_not_copied(use_cinn):
    names = summary(on_gpu(lambda b, x: x * b.full([1], 2, place="cpu"), [64], use_cinn=use_cinn))
    assert names == [*(["jit_kernel@gpu:0"] if use_cinn else ["full@gpu:0", "multiply@gpu:0"]), "memcpy_d2h@cpu"]


def test_an_op_with_no_gpu_kernel_runs_between_copies():
    names = summary(on_gpu(lambda b, x: b.exp(b.print(b.sin(x))), [64]))
    on_device = ["jit_kernel@gpu:0", "memcpy_d2h@cpu"]
    assert names == [*on_device, "print@cpu", "memcpy_h2d@gpu:0", *on_device]


def test_a_parameter_is_never_copied_by_a_run():
    def both(b, x):
        weight = b.constant(random(64))
        return x + weight, b.print(weight)

    assert [name for name in summary(on_gpu(both, [64])) if "memcpy" in name] == ["memcpy_d2h@cpu"]


@both_ways
def test_a_fed_shape_stays_on_the_host(use_cinn):
    block = on_gpu(lambda b, x, shape: b.exp(b.reshape(x, shape)), [None], ([2], "int64"), use_cinn=use_cinn)
    assert [name for name in summary(block) if "memcpy" in name] == ["memcpy_d2h@cpu"]
    assert [op.result.type.place for op in block.ops if op.name == "pd_op.data"] == ["gpu:0", "cpu"]


@both_ways
def test_a_loop_counts_on_the_host_and_copies_what_it_captures_once(use_cinn):
    def loop(b, x):
        step, first = b.print(b.full([64], 1, place="cpu")), b.full([], 0, "int64")
        return build_while(b, first < 5, [first, x], lambda i, y: [i + 1 < 5, i + 1, y + step])[1]

    block = on_gpu(loop, [64], use_cinn=use_cinn)
    (body,) = next(op for op in block.ops if op.name == "pd_op.while").regions
    assert [value.type.place for value in body.arguments] == ["cpu", "gpu:0"]
    assert [name for name in summary(body) if "cpu" not in name] == ["jit_kernel@gpu:0" if use_cinn else "add@gpu:0"]
    assert summary(block).count("memcpy_h2d@gpu:0") == 1


def test_branches_yield_on_one_place():
    def branch(b, x):
        return build_if(b, b.sum(x) > 0, lambda: [b.print(x)], lambda: [b.exp(x)])

    (op,) = (op for op in on_gpu(branch, [64]).ops if op.name == "pd_op.if")
    assert (op.input.type.place, [region.yielded[0].type.place for region in op.regions]) == ("cpu", ["gpu:0"] * 2)


def test_convolutions_and_matrix_products_fuse_with_their_padding_and_epilogues():
    def network(b, x):
        x = b.relu(b.conv2d(x, b.constant(random(8, 3, 3, 3))))
        x = b.relu(b.depthwise_conv2d(x, b.constant(random(8, 1, 3, 3)), groups=8, paddings=[1, 1]))
        return b.matmul(x, b.constant(random(14, 5)))

    names = [name.partition("@")[0] for name in summary(on_gpu(network, [None, 3, 16, 16]))]
    assert names == ["jit_kernel"] * 3 + ["memcpy_d2h"]


@pytest.mark.parametrize(
    ("rows", "dtype", "name"),
    [
        (4096, "float32", "matmul"),
        (4096, "float16", "matmul"),
        (None, "float32", "jit_kernel"),
        (4096, "int32", "jit_kernel"),
    ],
)
def test_only_large_plain_products_go_to_cublas(rows, dtype, name):
    block = on_gpu(lambda b, x, y: b.matmul(x, y), ([rows, 4096], dtype), ([4096, 4096], dtype))
    assert [each.partition("@")[0] for each in summary(block)] == [name, "memcpy_d2h"]


def test_a_kernel_program_can_be_lowered_for_another_place():
    program, x = build(lambda b, x: b.cumsum(x + b.print(b.full([64], 1, place="cpu"))), [64]), random(64)
    again = pg.Executor(pg.ir.parse(str(lowered(program, "gpu:0"))))
    assert "gpu" not in str(again.kernel_program)
    np.testing.assert_array_equal(again.run({"x0": x}), pg.Executor(program).run({"x0": x}))


def test_without_cupy_lowering_works_and_running_says_what_to_install(tmp_path):
    script = """
import sys; sys.modules["cupy"] = None
import piragua as pg
from piragua.executor.compile.pipeline import lower
from piragua.executor.targets import target_for
b = pg.ir.Builder()
b.fetch(b.exp(b.data("x", [None])), "y")
assert "__global__" in target_for("gpu:0").source_of(lower(b.program, target_for("gpu:0")))
pg.Executor(b.program, "gpu:0")
"""
    finished = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "DeviceError: running on a GPU needs CuPy" in finished.stderr
    assert '"cuda12" or "cuda13" extra' in finished.stderr
