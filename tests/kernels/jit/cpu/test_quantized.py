"""Products of bytes and of narrow weights, against exact references."""

import dataclasses
import re
from unittest import mock

import llvmlite.binding as llvm
import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from fences import fenced
from piragua.executor.targets.cpu.target import CpuTarget
from piragua.kernels.jit.cpu import dot_products
from piragua.kernels.jit.cpu.llvm_builder import Module
from piragua.kernels.jit.cpu.processor import Processor
from processors import HOST, TARGETS
from support import build, contracted_types, feed_of, random, source_of

OTHERS = ["SSE", "AVX-512 parameters"]
NO_DOT_PRODUCTS = dataclasses.replace(HOST, vector_bytes=8)


def on(processor):
    return mock.patch("piragua.kernels.jit.cpu.processor.host", return_value=processor)


def integers(dtype, *shape, limit=255):
    """A third of them are at each end of the range."""
    low, high = max(np.iinfo(dtype).min, -limit), min(np.iinfo(dtype).max, limit)
    return np.random.default_rng(shape).integers(2 * low - high, 2 * high - low, shape).clip(low, high).astype(dtype)


def centred(b, x, zero, dtype):
    return b.cast(x, dtype) if zero is None else b.cast(x, dtype) - b.cast(zero, dtype)


def product_with(weight, zero=None):
    return lambda b, x: b.matmul(b.cast(x, "int32"), centred(b, b.constant(weight), zero and b.constant(zero), "int32"))


def assert_exact_product(dtype, weight, rows=(1, 2, 13, 0)):
    executor = pg.Executor(build(product_with(weight), ([None, len(weight)], dtype)))
    for x in (integers(dtype, count, len(weight)) for count in rows):
        expected = (x.astype(np.int64) @ weight.astype(np.int64)).astype(np.int32)
        np.testing.assert_array_equal(executor.run(feed_of(fenced(x)))[0], expected, strict=True)
    assert contracted_types(executor) == [["uint8", "int8", "int32"]]


@pytest.mark.parametrize(
    ("dtype", "weight_type", "depth", "columns", "limit"),
    [
        ("uint8", "int8", 64, 32, 255),
        ("uint8", "int8", 64, 32, 64),
        ("uint8", "int8", 37, 21, 64),
        ("int8", "int8", 2101, 300, 255),
        ("uint8", "uint8", 3, 9, 255),
        ("int8", "uint8", 130, 1, 255),
    ],
)
def test_product_with_a_weight(dtype, weight_type, depth, columns, limit):
    assert_exact_product(dtype, integers(weight_type, depth, columns, limit=limit))


@pytest.mark.parametrize("processor", [*map(TARGETS.get, OTHERS), NO_DOT_PRODUCTS], ids=[*OTHERS, "no dot products"])
def test_product_on_other_processors(processor):
    with on(processor):
        assert_exact_product("uint8", integers("int8", 37, 85, limit=64), rows=[9])


def test_one_large_weight_rules_out_saturating_sums_even_from_the_cache():
    def function(b, x):
        for _ in range(32):  # enough ops for the program to be cached
            x = x + 0
        return product_with(weight)(b, x)

    for number in (64, -64, 65, -65, -128):
        weight = np.full((8, 16), np.sign(number) * 64, np.int8)
        weight[6, 11] = number
        (actual,) = pg.Executor(build(function, ([2, 8], "uint8"))).run(feed_of(np.full((2, 8), 255, np.uint8)))
        np.testing.assert_array_equal(actual, [255 * weight.sum(0, np.int32)] * 2)


def test_a_sum_that_int32_cannot_hold():
    """One of integers wraps around. One of floats must not."""
    weight, x = np.full((70000, 8), -128, np.int8), np.full((1, 70000), 255, np.uint8)
    total = -128 * 255 * 70000
    (wrapped,) = pg.Executor(build(product_with(weight), (list(x.shape), "uint8"))).run(feed_of(x))
    assert set(wrapped.flat) == {total + 2**32}
    program = build(
        lambda b, x: b.matmul(*(b.cast(v, "float32") for v in (x, b.constant(weight)))), ([1, 70000], "uint8")
    )
    np.testing.assert_allclose(pg.Executor(program).run(feed_of(x))[0], total, 1e-6)


@pytest.mark.parametrize(("left", "right", "transposed"), [("uint8", "int8", False), ("int8", "int8", True)])
def test_product_of_two_feeds_with_zero_points_for_rows_and_columns(left, right, transposed):
    def function(b, x, y, p, q):
        y = centred(b, y, q, "int32")
        return b.matmul(centred(b, x, p, "int32"), y, transpose_y=transposed)

    def shapes(rows, depth, columns):
        order = -1 if transposed else 1
        return [2, rows, depth], [2, *[depth, columns][::order]], [rows, 1], [1, columns][::order]

    types = [left, right] * 2
    executor = pg.Executor(build(function, *zip(shapes("rows", "depth", "columns"), types, strict=True)))
    for sizes in [(1, 1, 1), (7, 5, 19), (20, 66, 32), (3, 0, 4)]:
        x, y, p, q = arrays = [integers(dtype, *shape) for dtype, shape in zip(types, shapes(*sizes), strict=True)]
        y = y.astype(np.int32) - q
        expected = (x.astype(np.int32) - p) @ (y.swapaxes(1, 2) if transposed else y)
        np.testing.assert_array_equal(executor.run(feed_of(*map(fenced, arrays)))[0], expected, strict=True)
    assert contracted_types(executor) == [[left, right, "int32"]]


@pytest.mark.parametrize(
    ("filter", "options", "zero", "has_filter_zero"),
    [
        (("int8", 24, 3, 3, 3), {"strides": [2, 1]}, np.uint8(131), False),
        (("int8", 24, 8, 3, 3), {"data_format": "NHWC"}, "fed", False),
        (("uint8", 16, 5, 2, 3), {"data_format": "NHWC", "dilations": [1, 2]}, np.int8(-128), True),
        (("int8", 32, 6, 3, 3), {"data_format": "NHWC", "groups": 2}, np.uint8(255), False),
        (("int8", 20, 1, 3, 3), {"data_format": "NHWC", "groups": 20}, np.int8(5), True),
        (("int8", 6, 1, 3, 3), {"groups": 6}, np.uint8(0), False),
        (("int8", 16, 12, 1, 1), {"data_format": "NHWC", "strides": [2, 2], "paddings": [0, 0]}, np.uint8(7), False),
    ],
)
def test_convolution(filter, options, zero, has_filter_zero):
    """A pad holds the zero point. Scales that are powers of two leave the floats exact."""
    weight, dtype = integers(*filter), "uint8" if isinstance(zero, str) else zero.dtype

    def function(b, x, fed):
        image = centred(b, x, fed if isinstance(zero, str) else b.full((), int(zero), dtype), "float32") / 4
        filter_zero = b.constant(integers(weight.dtype, len(weight), 1, 1, 1)) if has_filter_zero else None
        scales = b.constant(np.float32(2) ** integers("int8", len(weight), 1, 1, 1, limit=3))
        kernel = centred(b, b.constant(weight), filter_zero, "float32") * scales
        return b.conv2d(image, kernel, **{"paddings": [1, 2, 2, 0]} | options)

    def shaped(height, width):
        channels = weight.shape[1] * options.get("groups", 1)
        return [2, height, width, channels] if "data_format" in options else [2, channels, height, width]

    program = build(function, (shaped(None, None), dtype), ([], "uint8"))
    executor, reference = pg.Executor(program), pg.Executor(program, use_cinn=False)
    for sizes in [(1, 3), (6, 19)]:
        feed = feed_of(fenced(integers(dtype, *shaped(*sizes))), np.array(200, np.uint8))
        np.testing.assert_array_equal(executor.run(feed)[0], reference.run(feed)[0], strict=True)
    assert contracted_types(executor) == [["uint8", "int8", "int32"]]


@pytest.mark.parametrize(
    ("stored", "has_zero", "kept"),
    [("int8", False, "int8"), ("uint8", True, "int16"), ("float16", False, "float16"), ("bfloat16", False, "bfloat16")],
)
def test_a_narrow_weight_stays_narrow(stored, has_zero, kept):
    is_byte = "int" in stored
    weight = integers(stored, 300, 43) if is_byte else random(300, 43, dtype=getattr(ml_dtypes, stored, stored))
    zero, scale = integers("uint8", 43) * has_zero, random(43) if is_byte else np.float32(1)

    def function(b, x):
        wide = centred(b, b.constant(weight), b.constant(zero) if has_zero else None, "float32")
        return b.matmul(x, wide * b.constant(scale) if is_byte else wide)

    executor = pg.Executor(build(function, [None, 300]))
    for x in (random(rows, 300) for rows in (1, 8)):
        expected = x @ ((weight.astype(np.float64) - zero) * scale)
        np.testing.assert_allclose(executor.run(feed_of(x))[0], expected, 0, 1e-6 * np.abs(expected).max())
    assert [each.dtype.name for each in executor.kernel_program.weights.values() if each.size > 300] == [kept]


@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered:RuntimeWarning")
def test_a_quantization_gives_the_bits_of_its_ops():
    def function(b, x, fed):
        results = []
        for dtype, zero, low, high in [
            ("uint8", 0, 0, 255),
            ("uint8", 131, 0, 255),
            ("int8", -3, -128, 127),
            ("int8", fed, -8, 7),
        ]:
            whole = b.rint(x) + (b.cast(fed, "float32") if zero is fed else zero) if zero else b.rint(x)
            results += [byte := b.cast(b.clip(whole, low, high), dtype), b.cast(byte, "float32")]
        return results

    specials = [np.nan, np.inf, -np.inf, -0.0, -1e-30, 2.0**31, -(2.0**31), 2.0**22 + 0.5, 3e38]
    halves = np.arange(-300, 300, 0.5, np.float32)
    x = np.concatenate([specials, halves, np.nextafter(halves, 999), np.nextafter(halves, -999)], dtype=np.float32)
    program, feed = build(function, [None], ([], "int8")), feed_of(x, np.array(5, np.int8))
    for fused, eager in zip(
        pg.Executor(program).run(feed), pg.Executor(program, use_cinn=False).run(feed), strict=True
    ):
        assert fused.tobytes() == eager.tobytes()


def test_the_accuracy_check_allows_for_scales_that_leave_a_short_sum():
    def function(b, x, y):
        x, y = (b.cast(v, "float32") * b.constant(random(*s)) / 127 for v, s in [(x, [200, 1]), (y, [1, 150])])
        return b.matmul(x, y)

    executor = pg.Executor(build(function, ([200, 1], "uint8"), ([1, 150], "int8")), accuracy_check=True)
    assert executor.run(feed_of(integers("uint8", 200, 1), integers("int8", 1, 150)))[0].shape == (200, 150)


@pytest.mark.parametrize(
    ("triple", "features", "vector_bytes", "limit", "instruction"),
    [
        ("x86_64-linux-gnu", "+avx512f,+avx512bw,+avx512vnni", 64, 255, r"vpdpbusd.*zmm"),
        ("x86_64-linux-gnu", "+avx2,+avxvnni", 32, 255, r"vpdpbusd.*ymm"),
        ("x86_64-linux-gnu", "+avx512f,+avx512bw", 64, 255, r"vpmaddwd.*zmm"),
        ("x86_64-linux-gnu", "+avx512f,+avx512bw", 64, 64, r"vpmaddubsw.*zmm"),
        ("x86_64-linux-gnu", "+avx2", 32, 64, r"vpmaddubsw.*ymm"),
        ("aarch64-linux-gnu", "+dotprod,+i8mm", 16, 255, r"\busdot"),
        ("aarch64-linux-gnu", "+dotprod", 16, 255, r"\bsdot"),
    ],
)
def test_each_processor_gets_its_dot_product(triple, features, vector_bytes, limit, instruction):
    """The code is made, and not run."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    with (
        on(Processor(triple, "", features, vector_bytes, 16)),
        mock.patch.object(CpuTarget, "compile", side_effect=list),
    ):
        source = source_of(build(product_with(integers("int8", 8, 16, limit=limit)), ([2, 8], "uint8")), "cpu")
    machine = llvm.Target.from_triple(triple).create_target_machine(features=features)
    assert re.search(instruction, machine.emit_assembly(llvm.parse_assembly(source)))


def in_plain_instructions(source, dot, extensions):
    """The source, with a function in place of the dot product's intrinsic."""
    name, total, count = dot.intrinsics[0], f"<{dot.lanes} x i32>", 4 * dot.lanes
    narrow, wide = f"<{count} x i8>", f"<{count} x i32>"
    lines = [f"%w{n} = {extension} {narrow} %b{n} to {wide}" for n, extension in enumerate(extensions)]
    lines.append(f"%products = mul {wide} %w0, %w1")
    for n in range(4):
        picks = ", ".join(f"i32 {lane}" for lane in range(n, count, 4))
        lines += [f"%p{n} = shufflevector {wide} %products, {wide} poison, {total} <{picks}>"]
        lines += [f"%t{n + 1} = add {total} %t{n}, %p{n}"]
    body = "\n".join([*lines, f"ret {total} %t4"])
    function = f"define private {total} @plain({total} %t0, {narrow} %b0, {narrow} %b1) {{\n{body}\n}}"
    return re.sub(f"declare .*@llvm.{name}.*", lambda _: function, source).replace(f"@llvm.{name}", "@plain")


@pytest.mark.parametrize(
    ("feature", "extensions"),
    [("avx512vnni", ["zext", "sext"]), ("i8mm", ["zext", "sext"]), ("dotprod", ["sext", "sext"])],
)
def test_dot_products_that_the_host_may_lack_in_emulation(feature, extensions):
    dot = next(each for each in (*dot_products._X86, *dot_products._ARM) if each.feature == feature)
    table, source_of_module, sources = [dot._replace(feature="")], Module.__str__, []

    def emulating(module):
        sources.append(in_plain_instructions(source_of_module(module), dot, extensions))
        return sources[-1]

    processor = dataclasses.replace(HOST, vector_bytes=4 * dot.lanes, compiler=f"emulating {feature}")
    tables = mock.patch.multiple(dot_products, _X86=table, _ARM=table)
    with on(processor), tables, mock.patch.object(Module, "__str__", emulating):
        assert_exact_product("uint8", integers("int8", 23, 21), rows=[3])
    assert any("@plain" in source for source in sources)
