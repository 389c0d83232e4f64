"""A file cannot make a compiled kernel trust a false type, nor put anything of its own into generated code."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from piragua.ir.core.locations import Location
from piragua.ir.errors import FeedError, KernelError, ShapeError
from support import random, source_of

FEEDS = """
%x = data() {name = "x", shape = [n]}
%y = data() {name = "y", shape = [m]}
%i = data() {name = "i", shape = [], dtype = "int64"}
%c = data() {name = "c", shape = [], dtype = "bool"}
"""
FEED = {"x": random(3), "y": random(5), "i": 7, "c": False}


def parse(body):
    return pg.ir.parse(f"program {{ {FEEDS} {body} }}")


def kernel(body, argument="f32[n]", types=""):
    region = f"region(%a: {argument}, %j: i64[]) {{ {body} cf.yield([%b]) }}"
    return f'%r = cinn_runtime.jit_kernel([%x, %i]) {types} {region} fetch(%r) {{name = "out"}}'


LIES = {
    "a kernel's argument": (kernel("%b = exp(%a)", argument="f32[m]"), "an argument of each operand's type"),
    "a kernel's element type": (kernel("%b = exp(%a)", argument="f64[n]"), "an argument of each operand's type"),
    "a kernel's result": (kernel("%b = exp(%a)", types=": f32[m]@cpu"), r"results of .* are \(f32\[n\]\)"),
    "a kernel that reads outside": (kernel("%b = exp(%y)"), "not among its arguments"),
    "a feed's dim, bound again": ("%r = masked_select(%y, %c) binds(n)", "dim n gets a value twice"),
    "a dim bound by two ops": ("%r = masked_select(%x, %c) binds(u) %s = masked_select(%y, %c) binds(u)", "twice"),
    "a feed's dim, carried by a loop": (
        "%r = while(%c, [%x]) region(%a: f32[m]) { cf.yield([%c, %a]) }",
        "dim m gets a value twice",
    ),
    "one dim for two carried sizes": (
        "%r, %s = while(%c, [%x, %y]) region(%a: f32[u], %b: f32[u]) { cf.yield([%c, %a, %b]) }",
        "dim u gets a value twice",
    ),
    "a negative size": ("%r = while(%c, [%x]) region(%a: f32[-1]) { cf.yield([%c, %a]) }", "cannot be negative"),
    "a negative weight": ('%w = builtin.parameter() {name = "w", shape = [-4], dtype = "int8"}', "cannot be negative"),
    "an element taken for a size": ("%r = builtin.read_dims(%i) binds(u)", r"must be written \$u"),
    "a dim used before its branch ends": (
        "%r = if(%c) binds(u) region() { %z = full() {shape = [u], value = 0} cf.yield([%x]) }"
        "region() { cf.yield([%y]) }",
        "dim u is used where it has no value",
    ),
    "a feed sized by the run": (
        '%r = masked_select(%x, %c) binds(u) %z = data() {name = "z", shape = [u + 1]}',
        "dim u is used where it has no value",
    ),
    "a list for a tensor": ("%r = layer_norm(%x, [%x])", "must be one tensor"),
    "a hole in a list": ("%r = concat([%x, none]) {axis = 0}", "must be a list of tensors"),
    "a placed op without its attributes": ("%r = cast(%x)@cpu", "attribute dtype is missing"),
}


@pytest.mark.parametrize(("body", "message"), LIES.values(), ids=LIES)
def test_text_that_lies_is_refused(body, message):
    with pytest.raises(pg.Error, match=message):
        parse(body)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("%b = cinn_op.slice(%a) {starts = [0], steps = [1], shape = [m]}", FeedError),
        ("%b = cinn_op.slice(%a) {starts = [0], steps = [-1], shape = [2]}", ShapeError),
        ("%b = cinn_op.slice(%a) {starts = [0], steps = [4611686018427387904], shape = [5]}", FeedError),
        ("%b = cinn_op.reshape(%a) {shape = [m]}", FeedError),
        ("%b = cinn_op.broadcast(%a) {shape = [m]}", FeedError),
        ("%b = cinn_op.pad(%a) {before = [n - m], after = [0]}", FeedError),
        ("%b = cinn_op.windows(%a) {axes = [0], sizes = [2], steps = [1], dilations = [3]}", FeedError),
        ("%b = cinn_op.gather(%a, [%j])", KernelError),
    ],
)
def test_a_kernel_written_by_hand_stays_inside_its_operands(body, error):
    with pytest.raises(error):
        pg.Executor(parse(kernel(body))).run(FEED)


@pytest.mark.parametrize(
    ("body", "size", "message"),
    [
        ("%b = cinn_op.broadcast(%x) {shape = [$k, $k, n]}", 2**32, "bytes in a tensor"),
        ("%b = cinn_op.broadcast(%x) {shape = [0, $k, $k, n]}", 2**40, "bytes in a tensor"),
        (
            "%w = cinn_op.broadcast(%x) {shape = [$k, $k, n]} %f = cinn_op.reshape(%w) {shape = [$k*$k*n]}"
            "%b = cinn_op.slice(%f) {starts = [$k*$k*n - 2], steps = [1], shape = [2]}",
            2**31,
            "bytes in a tensor",
        ),
        ("%f = full() {shape = [n], value = $k*$k*$k // n} %b = add(%f, %x)", 2**40, "64 bits"),
    ],
)
def test_sizes_that_overflow_during_a_run(body, size, message):
    executor = pg.Executor(parse(f'%r = builtin.read_dims(%i) binds($k) {body} fetch(%b) {{name = "out"}}'))
    with pytest.raises(pg.Error, match=message):
        executor.run(FEED | {"i": size})


def test_a_run_that_needs_more_memory_than_there_is(tmp_path):
    script = """
import resource, piragua as pg
b = pg.ir.Builder()
b.fetch(b.cinn.broadcast(b.data("x", [1]), [1 << 40]), "out")
executor = pg.Executor(b.program)
resource.setrlimit(resource.RLIMIT_AS, (1 << 38, 1 << 38))
executor.run({"x": [1]})
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path).stderr
    assert "KernelError: there is not enough memory" in errors


def test_a_fusion_too_long_to_compile():
    with pytest.raises(pg.Error, match="too long a chain"):
        pg.Executor(parse(kernel("%b = abs(%a)" + "%b = sin(%b)" * 1000)))


def test_a_proof_with_too_many_cases_is_given_up():
    sizes = " + ".join(f"max(n + {number}, {number + 2}*m)" for number in range(20))
    assert parse(f"%r = full() {{value = 0, shape = [{sizes} - 1000*m]}}").block.ops[-1].constraints


@pytest.mark.parametrize("place", ["cpu", "gpu:0"])
def test_no_name_reaches_generated_code(place):
    def source(name, rows, columns):
        b = pg.ir.Builder()
        with b.at(Location(name, name, name)):
            x, weight = b.data(name, [rows, columns, 4]), b.parameter(name, random(4, 4))
            b.fetch(b.softmax(b.matmul(x, weight) + b.cast(b.numel(x), "float32")), name)
        return source_of(pg.ir.parse(str(b.program), b.program.weights), place)

    marked = source('MARK"\n}\ndefine void @MARK() { */ MARK(); /* %s {0} \\', "MARKrows", "MARKcolumns")
    assert len(marked) > 1000
    assert not re.search("MARK", marked, re.IGNORECASE)


@pytest.mark.parametrize("names", [("p1", "p0"), ("i0", "i1"), ("max", "region"), ("d1", "d0"), ("e5", "from")])
def test_a_dim_may_have_a_name_that_we_use_too(names):
    b, x = pg.ir.Builder(), random(3, 5)
    b.fetch(b.sum(b.transpose(b.data("x", names), [1, 0]), 1), "out")
    np.testing.assert_allclose(pg.Executor(pg.ir.parse(str(b.program))).run({"x": x})[0], x.sum(0), rtol=1e-5)


def test_a_dim_cannot_be_named_as_a_value():
    with pytest.raises(ShapeError, match="names no value"):
        pg.ir.Builder().data("x", ["inf"])


def test_damaged_files_fail_only_with_our_errors(tmp_path):
    script = Path(__file__).parents[2] / "fuzz_readers.py"
    fuzzer = subprocess.run([sys.executable, script, "--files", "300"], capture_output=True, text=True, cwd=tmp_path)
    assert fuzzer.returncode == 0, fuzzer.stdout + fuzzer.stderr
    for sign in ("refused at load", "ran op by op", "ran fused", "300 files, 0 faults"):
        assert sign in fuzzer.stdout
