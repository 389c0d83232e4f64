"""What is in an ONNX file besides its ops, and what can be wrong with one."""

import pickle
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from onnx import helper, numpy_helper
from onnx_files import parsed, written
from piragua.ir.errors import FormatError, LimitError, UnsupportedError

WEIGHT = np.float32([1, 2, 3])
SCALED = "(float[3] x) => (y) { y = Mul(x, w) }"


def run(program, **feed):
    return pg.Executor(program, use_cinn=False).run(feed)


def with_external_weight(folder, location="weights.bin", **entries):
    model = parsed(SCALED, w=WEIGHT)
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return written(folder, model)


def test_a_model_loads_by_file_prefix_or_folder(tmp_path):
    path = written(tmp_path, parsed("(float[3] x, float[3] w) => (y) { y = Mul(x, w) }", w=WEIGHT))
    for name in (path, path.with_suffix(""), tmp_path):
        program = pg.load(name)
        assert (program.feed_names, program.fetch_names, list(program.weights)) == (["x"], ["y"], ["w"])


def test_reading_a_model_does_not_import_onnx(tmp_path):
    path = written(tmp_path, parsed("(float[3] x) => (y) { y = LayerNormalization(x, w) }", w=WEIGHT))
    script = f"""if True:
        import sys, piragua
        assert "google.protobuf" not in sys.modules
        piragua.load({str(path)!r})
        assert "onnx" not in sys.modules
        import onnx
        onnx.checker.check_tensor(onnx.load({str(path)!r}).graph.initializer[0])
    """
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_metadata_is_read_saved_and_pickled(tmp_path):
    model, metadata = parsed(SCALED, w=WEIGHT), {"character": 'a\n"漢\\', "": ""}
    helper.set_model_props(model, metadata)
    program = pg.load(written(tmp_path, model))
    assert program.metadata == pickle.loads(pickle.dumps(program)).metadata == metadata
    for name in ("saved.piragua", "saved.pir"):
        pg.save(program, tmp_path / name)
        assert pg.load(tmp_path / name).metadata == metadata
    program.metadata["count"] = 3
    with pytest.raises(pg.Error, match="dict of strings"):
        pg.save(program, tmp_path / "saved.piragua")


def test_a_file_that_was_saved_without_metadata_has_none():
    assert pg.load(Path(__file__).parents[3] / "formats" / "1" / "sample.piragua").metadata == {}


def test_sizes_of_one_name_share_a_symbol_and_placeholders_do_not(tmp_path):
    model = parsed("(float[n, a, b, c] x, float[n, d, e, f] z) => (x, z) {}")
    for declared in model.graph.input:
        _, odd, placeholder, unnamed = declared.type.tensor_type.shape.dim
        odd.dim_param, placeholder.dim_param, unnamed.dim_value = "past + 1", "?", -1
    x, z = (op.result.shape for op in pg.load(written(tmp_path, model)).feeds)
    assert [str(size) for size in x[:2]] == ["n", "past___1"]
    assert [a == b for a, b in zip(x, z, strict=True)] == [True, True, False, False]


def test_names_stay_text(tmp_path):
    model, name = parsed(SCALED, w=WEIGHT), 'a"\n*/ %s {0} \\'
    (node,), (output,) = model.graph.node, model.graph.output
    node.name = node.output[0] = output.name = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    pg.save(pg.load(written(tmp_path, model)), tmp_path / "saved.piragua")
    (y,) = pg.Executor(pg.load(tmp_path / "saved.piragua")).run({"x": WEIGHT}, [name])
    assert y.tolist() == [1, 4, 9]


WIDE_TYPES = ["bool", "uint8", "int16", "uint32", "int64", "float16", "bfloat16", "float32", "float64"]


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize("dtype", [*WIDE_TYPES, "int4", "uint2", "float8_e4m3fn", "float6_e2m3fn"])
def test_stored_tensors(tmp_path, dtype, is_raw):
    array = (np.arange(35) % 3).astype(getattr(ml_dtypes, dtype, dtype)).reshape(5, 7)
    model = parsed("() => (y) { y = Cast <to = 1> (w) }")
    listed = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.ravel())
    model.graph.initializer.append(numpy_helper.from_array(array, "w") if is_raw else listed)
    np.testing.assert_array_equal(run(pg.load(written(tmp_path, model)))[0], array.astype(np.float32), strict=True)


def test_a_sparse_weight(tmp_path):
    model = parsed(SCALED)
    values, indices = numpy_helper.from_array(np.float32([5, 7]), "w"), numpy_helper.from_array(np.int64([0, 2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [3]))
    assert run(pg.load(written(tmp_path, model)), x=WEIGHT)[0].tolist() == [5, 0, 21]


def test_external_weights(tmp_path):
    (tmp_path / "weights.bin").write_bytes(b"abcd" + WEIGHT.tobytes())
    assert run(pg.load(with_external_weight(tmp_path, offset=4, length=12)), x=WEIGHT)[0].tolist() == [1, 4, 9]


def test_a_download_cache_may_link_both_files_into_one_folder(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    (blobs / "0123").write_bytes(WEIGHT.tobytes())
    (snapshot / "weights.bin").symlink_to(blobs / "0123")
    (snapshot / "model.onnx").symlink_to(with_external_weight(blobs))
    assert pg.load(snapshot).weights["w"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("location", ["../private.bin", "sub/../../private.bin", "link.bin", "{}/private.bin"])
def test_weights_are_never_read_from_outside_the_folder(tmp_path, location):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "private.bin").write_bytes(WEIGHT.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "private.bin")
    with pytest.raises(FormatError, match="outside the model's folder"):
        pg.load(with_external_weight(folder, location.format(tmp_path)))


@pytest.mark.parametrize(
    ("content", "entries", "message"),
    [
        (None, {}, "not beside it"),
        (bytes(8), {}, "truncated or another model's"),
        (bytes(16), {"length": 16}, r"has 16 bytes, where float32\[3\] needs 12"),
        (bytes(16), {"offset": -4}, "must be whole numbers"),
        (b"version https://git-lfs.github.com/spec/v1\n", {}, "weights.bin is a Git LFS pointer"),
    ],
)
def test_external_weights_that_are_wrong(tmp_path, content, entries, message):
    if content:
        (tmp_path / "weights.bin").write_bytes(content)
    with pytest.raises(FormatError, match=message):
        pg.load(with_external_weight(tmp_path, **entries))


def test_a_truncated_file_and_a_pointer_are_named_as_such(tmp_path):
    whole = (path := written(tmp_path, parsed(SCALED, w=WEIGHT))).read_bytes()
    for length in range(1, whole.index(b"\x42\x04\x0a\x00")):  # up to its opsets, which come last
        path.write_bytes(whole[:length])
        with pytest.raises(FormatError, match="truncated"):
            pg.load(path)
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(FormatError, match="Git LFS pointer"):
        pg.load(path)


def test_all_missing_ops_are_listed_at_once(tmp_path):
    graph = """(float[1] x, bool c) => (y) {
        a = StringNormalizer(x)
        b = own.f(a)
        y = If(c) <then_branch = t () => (r) { r = ai.onnx.ml.Scaler(b) }, else_branch = e () => (r) { r = own.G(b) }>
    }"""
    function = '<domain: "own", opset_import: ["": 21]> f (x) => (y) { y = own.G(x) }'
    listing = r"StringNormalizer \(x1\), ai.onnx.ml.Scaler \(x1\), own.G \(x2\)$"
    with pytest.raises(UnsupportedError, match=f"uses ops that piragua lacks: {listing}"):
        pg.load(written(tmp_path, parsed(graph, functions=function)))


@pytest.mark.parametrize(
    ("graph", "opset", "message"),
    [
        ("(float[1] x) => (y) { y = Relu(x) }", 6, "opset 6; piragua reads 7 to"),
        ("(float[1] x) => (y) { y = Relu(x) }", 99, "opset 99"),
        ("(float[] x) => (y) { y = Relu(x) }", 21, "input 'x' states no rank"),
        ("(seq(float[1]) x) => (y) { y = SequenceLength(x) }", 21, "input 'x' is a sequence"),
        ("(float[1] x) => (y) { y = Relu(z) }", 21, "'z' is read before anything defines it"),
        ("(float[1] x) => (y) { y = Relu(z) z = Relu(y) }", 21, "'z' is read before anything defines it"),
        (
            "(float[1] x) => (y) { y = Relu <leak = 1> (x) }",
            21,
            "attribute 'leak' is not supported\n  in onnx.Relu at op 0",
        ),
        ("(float[1] x, int64[1] a) => (y) { y = Unsqueeze(x, a) }", 21, "the axes must be constant"),
        ("(float[1] x) => (y) { q = Cast <to = 22> (x) y = Abs(q) }", 21, "cannot take elements of type int4"),
        ("(float[1] x) => (y) { y = Attention(x) }", 23, "input size 1"),
    ],
)
def test_refusals(tmp_path, graph, opset, message):
    with pytest.raises(pg.Error, match=message):
        pg.load(written(tmp_path, parsed(graph, opset)))


def test_a_function_that_calls_itself_meets_a_limit(tmp_path):
    function = '<domain: "own", opset_import: ["own": 1]> f (x) => (y) { y = own.f(x) }'
    with pytest.raises(LimitError, match="one inside another"):
        pg.load(written(tmp_path, parsed("(float[1] x) => (y) { y = own.f(x) }", functions=function)))


def test_functions_that_multiply_their_calls_meet_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("piragua.frontend.formats.onnx.translation.NODES", pg.ir.core.limits.Limit(500, "nodes"))
    header = '<domain: "own", opset_import: ["": 21, "own": 1]>'
    doubling = [f"{header} f{n} (x) => (y) {{ t = own.f{n + 1}(x) y = own.f{n + 1}(t) }}" for n in range(30)]
    functions = " ".join([*doubling, f"{header} f30 (x) => (y) {{ y = Identity(x) }}"])
    with pytest.raises(LimitError, match="500 nodes"):
        pg.load(written(tmp_path, parsed("(float[1] x) => (y) { y = own.f0(x) }", functions=functions)))


def test_damaged_files_fail_only_with_our_errors(tmp_path):
    command = [sys.executable, Path(__file__).parents[3] / "fuzz_readers.py", "--form", "onnx", "--files", "80"]
    fuzzer = subprocess.run([*command, "--compiled", "0"], capture_output=True, text=True, cwd=tmp_path)
    assert fuzzer.returncode == 0, fuzzer.stdout + fuzzer.stderr
    for sign in ("refused at load", "ran op by op", "80 files, 0 faults"):
        assert sign in fuzzer.stdout
