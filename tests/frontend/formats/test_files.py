import json
import pickle

import numpy as np
import piragua as pg
import pytest
from paddle_files import (
    EXPECTED,
    WEIGHTS,
    X,
    document,
    document_of,
    fetch,
    op,
    parameter,
    tensor,
    weights_file,
    write_model,
)
from piragua.ir.errors import FormatError, UnsupportedError

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


def assert_runs(path, use_cinn=False):
    np.testing.assert_array_equal(pg.Executor(pg.load(path), use_cinn=use_cinn).run({"x": X})[0], EXPECTED, strict=True)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_each_format_version(tmp_path, version):
    assert_runs(write_model(tmp_path, version=version), use_cinn=True)


@pytest.mark.parametrize("name", ["", "inference", "inference.json", "inference.pdiparams"])
def test_each_way_to_name_a_model(tmp_path, name):
    folder = write_model(tmp_path / "我的 model v1.0").parent
    (folder / "config.json").write_text("{}")
    assert_runs(str(folder / name))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_again_by_an_editor(tmp_path, encoding):
    path = write_model(tmp_path)
    path.write_text(json.dumps(document(), indent=2, sort_keys=True), encoding=encoding, newline="\r\n")
    assert_runs(path)


def test_pir_text_saved_on_windows(tmp_path):
    text = 'program {\n %x = pd_op.data() {name = "x", shape = [2]}  # a remark\n pd_op.fetch(%x) {name = "y"}\n}\n'
    (tmp_path / "P.PIR").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert pg.load(tmp_path / "P.PIR").fetch_names == ["y"]


def test_one_error_lists_every_missing_op(tmp_path):
    path = write_model(tmp_path, more_ops=[op("warp", [7], 9), op("warp", [9], 10), op("teleport", [7], 11)])
    with pytest.raises(UnsupportedError, match=r"lacks: pd_op.teleport \(x1\), pd_op.warp \(x2\)"):
        pg.load(path)


def test_an_attribute_of_an_unknown_kind_is_refused_by_name(tmp_path):
    with pytest.raises(UnsupportedError, match=r"axis is of kind 9\.a_strange"):
        pg.load(write_model(tmp_path, more_ops=[op("softmax", [7], 9, axis=("9.a_strange", 0))]))


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".pdiparams", None, "inference.pdiparams is not beside it"),
        (".pdiparams", weights_file()[:-1], "ends inside parameter w_2"),
        (".pdiparams", b"", "ends before parameter w_10"),
        (".pdiparams", weights_file() * 2, "has more than the program's 2 parameters"),
        (".pdiparams", weights_file(WEIGHTS | {"w_2": np.float32([1])}), "another model's: w_2"),
        (".pdiparams", LFS_POINTER, "Git LFS pointer"),
        (".pdiparams", pickle.dumps(WEIGHTS), "inference.pdiparams is a Python pickle"),
        (".json", b"", "the file is empty"),
        (".json", b"<!DOCTYPE html>", "a web page"),
        (".json", b'{\n"\xe9"}', "line 2 is not UTF-8"),
        (".json", LFS_POINTER, "Git LFS pointer"),
        (".json", b'{"base_code": ', "not JSON, or is truncated"),
        (".json", b"[1, 2]", "not a Paddle program"),
        (".json", json.dumps(document(version=5)).encode(), "format version is 5"),
        (".json", json.dumps(document() | {"program": {}}).encode(), "malformed"),
        (".json", json.dumps(document(more_ops=[op("exp", [99], 9)])).encode(), "value 99 is not defined"),
        (".json", json.dumps(document(more_ops=[op("exp", [float("inf")], 9)])).encode(), "malformed"),
        (".json", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_model_names_the_file_and_the_cause(tmp_path, suffix, content, message):
    path = write_model(tmp_path)
    path.with_suffix(suffix).unlink() if content is None else path.with_suffix(suffix).write_bytes(content)
    with pytest.raises(FormatError, match=f"inference.json: .*{message}"):
        pg.load(path)


@pytest.mark.parametrize(
    ("more_ops", "message"),
    [
        ([op("fetch", [7], 9, name=("0.a_i32", 1), col=("0.a_i32", 1))], "lacks its attribute name"),
        ([fetch(0)], "must be one tensor"),
        ([op("split", [7], 9) | {"#": "0.split"}], "must be a list of tensors"),
        (
            [op("", [7], 9) | {"#": "0.combine"}, op("", [9], 10, index=("0.a_i32", -1)) | {"#": "0.slice"}],
            "out of range",
        ),
        (document()["program"]["regions"][0]["blocks"][0]["ops"][2:3], "more than one feed named 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ops_that_paddle_would_not_write(tmp_path, more_ops, message):
    with pytest.raises(FormatError, match=f"inference.json: .*{message}"):
        pg.load(write_model(tmp_path, more_ops=more_ops))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("net.pdparams", "training weights"),
        ("net.ONNX", "an ONNX model"),
        ("net.pdiparams", "no .json or .pdmodel of the same name"),
        ("net.tar", "unpack it"),
    ],
)
@pytest.mark.parametrize("by_folder", [False, True])
def test_a_file_of_another_kind_is_named_as_such(tmp_path, name, message, by_folder):
    (tmp_path / name).write_bytes(b"\n\x00")
    with pytest.raises(FormatError, match=f"{name}: this is .*{message}"):
        pg.load(tmp_path if by_folder else tmp_path / name)


def test_a_folder_must_hold_one_program(tmp_path):
    with pytest.raises(FormatError, match="holds no program"):
        pg.load(tmp_path)
    for name in ("a", "b", "._a"):  # macOS leaves the last kind on disks that are not its own
        (tmp_path / f"{name}.pir").write_text("program {}")
    with pytest.raises(FormatError, match=r"name one: a.pir, b.pir$"):
        pg.load(tmp_path)


@pytest.mark.parametrize("name", ["net.v2", "net.v2.pir", "net.v2.safetensors", ""])
def test_each_way_to_name_saved_text(tmp_path, name):
    (tmp_path / "saved").mkdir()
    pg.save(pg.load(write_model(tmp_path)), tmp_path / "saved" / "net.v2.pir")
    assert_runs(tmp_path / "saved" / name)


def test_text_that_powershell_redirected(tmp_path):
    pg.save(program := pg.load(write_model(tmp_path)), tmp_path / "net.pir")
    (tmp_path / "net.pir").write_text(str(program), encoding="utf-16", newline="\r\n")
    assert_runs(tmp_path / "net.pir")


@pytest.mark.parametrize(
    ("damaged", "change", "message"),
    [
        ("net.piragua", lambda content: content[:-1], "this is truncated"),
        ("net.piragua", lambda content: b"", "this is truncated"),
        ("net.piragua", lambda content: LFS_POINTER, "Git LFS pointer"),
        ("net.piragua", lambda content: pickle.dumps(WEIGHTS), "a Python pickle"),
        (
            "net.piragua",
            lambda content: content.replace(b"piragua.format", b"another.format"),
            "arrays, and no program",
        ),
        ("net.safetensors", lambda content: None, "2 parameters, but net.safetensors is not beside it"),
        ("net.safetensors", lambda content: content[:-1], "net.safetensors is truncated"),
        ("net.safetensors", lambda content: LFS_POINTER, "net.safetensors is a Git LFS pointer"),
        ("net.safetensors", lambda content: content.replace(b"w_2", b"w_3"), "lacks parameter 'w_2'"),
        ("net.safetensors", lambda content: content.replace(b"[2,1]", b"[1,2]"), r"'w_10' is float32\[1, 2\] in"),
        ("net.pir", lambda content: content.replace(b"pd_op.add", b"pd_op.sub"), "line 8, column 8: there is no op"),
        ("net.pir", lambda content: content.replace(b"(%5, %0)", b"(%5; %0)"), "line 8, column 20: expected `\\)`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_saved_program_names_the_file_and_the_cause(tmp_path, damaged, change, message):
    path = tmp_path / damaged.replace(".safetensors", ".pir")
    pg.save(pg.load(write_model(tmp_path)), path)
    content = change((tmp_path / damaged).read_bytes())
    (tmp_path / damaged).unlink() if content is None else (tmp_path / damaged).write_bytes(content)
    with pytest.raises(pg.Error, match=f"{path.name}: .*{message}"):
        pg.load(path)


@pytest.mark.parametrize("path", [None, b"net.pir", "a\0b", "a" * 5000])
def test_what_is_no_path(path):
    with pytest.raises(pg.Error):
        pg.load(path)


def load_ops(folder, ops, weights):
    (folder / "net.json").write_text(json.dumps(document_of(ops)))
    (folder / "net.pdiparams").write_bytes(weights)
    return pg.load(folder)


def test_bfloat16_weights_as_paddle_writes_them(tmp_path):
    written = bytes.fromhex("0000000000000000000000000000000006000000081610021003c03f00c04040803e1550e040")
    cast = op("cast", [1], 2, dtype=("1.a_dtype", "float32"))
    program = load_ops(tmp_path, [parameter("w", 1, [2, 3], "bf16"), cast, fetch(2)], written)
    assert pg.Executor(program).run()[0].tolist() == [[1.5, -2, 3], [0.25, 149 * 2**26, 7]]


def test_a_parameter_that_is_named_twice_is_stored_once(tmp_path):
    flags = np.uint8([0, 2]).view(bool)
    ops = [parameter("w", 1, [2], "bool"), parameter("w", 2, [2], "bool"), fetch(2)]
    assert load_ops(tmp_path, ops, weights_file({"w": flags})).weights["w"].view(np.uint8).tolist() == [0, 1]


@pytest.mark.parametrize(("saved", "place"), [([0, 0], None), ([1, 0], "cpu"), ([2, 1], "gpu:1"), ([3, 0], "cpu")])
def test_the_place_of_a_full(tmp_path, saved, place):
    full = op("full", [], 1, shape=("1.a_intarray", [1]), value=("0.a_f64", 1.0), place=("1.a_place", [*saved, ""]))
    assert load_ops(tmp_path, [full], b"").block.ops[0]["place"] == place


def loaded(folder, ops, weights=None):
    (folder / "model.json").write_text(json.dumps(document_of(ops)))
    (folder / "model.pdiparams").write_bytes(weights_file(weights or {}))
    return pg.Executor(pg.load(folder / "model.json"))


def feed_op(name, result, dtype="float32"):
    return op("data", [], result, name=("0.a_str", name), shape=("1.a_intarray", [2]), dtype=("1.a_dtype", dtype))


IN_PLACE = {  # each with its result and the three feeds, as they are afterwards
    "where_": (op("where_", [1, 2, 3], 4), [[1, 20], [True, False], [1, 20], [10, 20]]),
    "add_": (op("add_", [2, 3], 4), [[11, 22], [True, False], [11, 22], [10, 20]]),
    "assign_out_": (op("assign_out_", [2, 3], 4), [[1, 2], [True, False], [1, 2], [1, 2]]),
    "full_": (
        op("full_", [3], 4, shape=("1.a_intarray", [2]), value=("0.a_f64", 7), dtype=("1.a_dtype", "float32")),
        [[7, 7], [True, False], [1, 2], [7, 7]],
    ),
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_op_in_place_overwrites_the_operand_that_paddle_names(tmp_path, name):
    writing, expected = IN_PLACE[name]
    ops = [
        feed_op("c", 1, "bool"),
        feed_op("x", 2),
        feed_op("y", 3),
        writing,
        *(fetch(n, f"o{n}") for n in (4, 1, 2, 3)),
    ]
    results = loaded(tmp_path, ops).run({"c": [True, False], "x": [1, 2], "y": [10, 20]})
    assert [result.tolist() for result in results] == expected


def test_a_recurrent_layer_in_place_leaves_its_input(tmp_path):
    shapes = {"x": (2, 1, 1), "state": (1, 1, 1), "w0": (1, 1), "w1": (1, 1), "w2": (1,), "w3": (1,)}
    ops = [parameter(name, number, shape) for number, (name, shape) in enumerate(shapes.items(), 1)]
    ops += [op("combine", operands, result) | {"#": "0.combine"} for operands, result in [([2], 7), ([3, 4, 5, 6], 8)]]
    ops += [op("rnn_", [1, 7, 8, 0, 0], 9, hidden_size=("0.a_i32", 1)), fetch(1, "x"), fetch(9, "y")]
    x, y = loaded(tmp_path, ops, {name: np.ones(shape, np.float32) for name, shape in shapes.items()}).run()
    assert x.ravel().tolist() == [1, 1] and y[0, 0, 0] == pytest.approx(np.tanh(4))


def test_a_persistable_feed_is_a_weight(tmp_path):
    mark = {"N": "persistable", "AT": {"#": "0.a_array", "D": [{"#": "0.a_bool", "D": True}]}}
    stored = feed_op("a", 1) | {"OA": [mark], "O": [{"%": 1, "TT": tensor([2])}]}
    ops = [stored, feed_op("x", 2), parameter("z", 3, [2]), op("multiply", [1, 2], 4), op("add", [4, 3], 5), fetch(5)]
    executor = loaded(tmp_path, ops, {"a": np.float32([3, 4]), "z": np.float32([7, 7])})
    assert executor.run({"x": [1, 2]})[0].tolist() == [10, 15]


def test_quantizers_of_paddle_3(tmp_path):
    """The steps are an eighth of the scale, and a tie goes to the even one."""
    settings = {"quant_axis": ("0.a_i32", -1), "qmax": ("0.a_i32", 8), "round_type": ("0.a_i32", 0)}
    ops = [
        op("data", [], 1, name=("0.a_str", "x"), shape=("1.a_intarray", [-1]), dtype=("1.a_dtype", "float32")),
        op("full", [], 2, shape=("1.a_intarray", [1]), value=("0.a_f64", 16.0)),
        op("quantize_linear", [1, 2, 0, 0, 0], 3, **settings),
        op("dequantize_linear", [3, 2, 0, 0, 0], 4, **settings),
        op("fake_quantize_abs_max", [4], 5, bit_length=("0.a_i32", 3)),
    ]
    ops += [fetch(4, "restored"), fetch(5, "levels")]
    (tmp_path / "model.json").write_text(json.dumps(document_of(ops)))
    restored, levels = pg.Executor(pg.load(tmp_path), use_cinn=False).run({"x": [-99, -3, 1, 5, 99]})
    assert (restored.tolist(), levels.tolist()) == ([-18, -4, 0, 4, 16], [-3, -1, 0, 1, 3])
