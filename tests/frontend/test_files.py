import json

import numpy as np
import piragua as pg
import pytest
from paddle_files import EXPECTED, WEIGHTS, X, document, op, weights_file, write_model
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
        (".json", LFS_POINTER, "Git LFS pointer"),
        (".json", b'{"base_code": ', "not JSON"),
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


def test_a_legacy_model_is_named_as_such(tmp_path):
    (tmp_path / "inference.pdmodel").write_bytes(b"\n\x00")
    with pytest.raises(FormatError, match="legacy format"):
        pg.load(tmp_path)
