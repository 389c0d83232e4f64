"""The files of a legacy model: how they are found, and what is said when they are not what they should be."""

import json
import struct

import numpy as np
import paddle_files
import piragua as pg
import pytest
from legacy_files import op, pooling, program, variable, write_legacy
from paddle_files import EXPECTED, WEIGHTS, X, weights_file
from piragua.ir.errors import FormatError, UnsupportedError
from support import source_of

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n"


def answer(path):
    return pg.Executor(pg.load(path), use_cinn=False).run({"x": X})[0]


@pytest.mark.parametrize(
    ("name", "weights_name", "ways"),
    [
        ("v4.0.pdmodel", "v4.0.pdiparams", ["v4.0", "v4.0.pdiparams"]),
        ("__model__", "__params__", ["__params__"]),
        ("model", "params", ["params"]),
        ("__model__", None, []),
        ("net.pdmodel", None, ["net"]),
    ],
)
def test_each_layout_loads_by_file_prefix_or_folder(tmp_path, name, weights_name, ways):
    write_legacy(tmp_path, name, weights_name)
    (tmp_path / "config.json").write_text("{}")
    for way in [name, "", *ways]:
        np.testing.assert_array_equal(answer(tmp_path / way), EXPECTED)


def test_paddle_3s_program_is_preferred_to_a_legacy_one_beside_it(tmp_path):
    write_legacy(tmp_path)
    assert pg.load(tmp_path).fetch_names == ["out"]
    paddle_files.write_model(tmp_path)
    assert pg.load(tmp_path).fetch_names == pg.load(tmp_path / "inference").fetch_names == ["fetch_name_0"]


def test_feeds_and_fetches_keep_their_names_and_order(tmp_path):
    (tmp_path / "__model__").write_bytes(program([variable("b"), variable("a")], [], ["a", "b", "a"]))
    loaded = pg.load(tmp_path)
    assert (loaded.feed_names, loaded.fetch_names) == (["b", "a"], ["a", "b", "a_2"])
    assert pg.Executor(loaded, use_cinn=False).run({"a": 1, "b": 2}) == [1, 2, 1]


def test_sequence_offsets_of_a_weight_are_passed_over(tmp_path):
    path = write_legacy(tmp_path)
    path.with_suffix(".pdiparams").write_bytes(struct.pack("<IQQQQ", 0, 1, 16, 0, 2) + weights_file()[12:])
    np.testing.assert_array_equal(answer(path), EXPECTED)


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".pdmodel", b"", "the file is empty"),
        (".pdmodel", pooling()[:100], "truncated or damaged"),
        (".pdmodel", LFS, "this is a Git LFS pointer"),
        (".pdmodel", json.dumps(paddle_files.document()).encode(), "not a Paddle program"),
        (".pdmodel", program([variable("x")], [], []), "saved for training"),
        (".pdmodel", program([variable("x")] * 2, [], ["x"]), "more than one feed named 'x'"),
        (".pdmodel", pooling().replace(b"pooled", b"poo\xffed"), "a name is not UTF-8"),
        (".pdiparams", None, "inference.pdiparams is not beside it"),
        (".pdiparams", LFS, "inference.pdiparams is a Git LFS pointer"),
        (".pdiparams", weights_file()[:-3], "ends inside parameter w_2: it is truncated"),
        (".pdiparams", weights_file() * 2, "it is another model's"),
        (".pdiparams", weights_file(WEIGHTS | {"w_2": X}), r"another model's: w_2 is \[1, 1, 4, 4\] there, and \[2\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, suffix, content, message):
    file = write_legacy(tmp_path).with_suffix(suffix)
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(FormatError, match=f"inference.pdmodel: .*{message}"):
        pg.load(tmp_path)


def test_a_missing_file_of_one_weight_is_named(tmp_path):
    write_legacy(tmp_path, "__model__", None).with_name("w_2").unlink()
    with pytest.raises(FormatError, match="a file for each parameter, but w_2 is not beside it"):
        pg.load(tmp_path)


@pytest.mark.parametrize("name", ["../w_2", "{folder}/w_2", "..\\w_2", "w\0", "w" * 300])
def test_a_weight_is_never_read_from_outside_the_folder(tmp_path, name):
    write_legacy(tmp_path, "__model__", None)
    weights = dict(zip([name.format(folder=tmp_path), "w_10"], WEIGHTS.values(), strict=True))
    with pytest.raises(FormatError, match="does not name a file inside the model's folder"):
        pg.load(write_legacy(tmp_path / "inner", "__model__", None, weights=weights))


def test_state_that_outlives_a_run_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="keeps state from run to run, in variable w_2"):
        pg.load(write_legacy(tmp_path, more_ops=[op("increment", "w_2", "w_2")]))


def test_names_stay_text(tmp_path):
    name = '"}\n%0 = evil() */ #include <evil> \\'
    (tmp_path / "model.pdmodel").write_bytes(
        program([variable(name, [-1])], [op("relu", name, f"{name}!")], [f"{name}!"])
    )
    pg.save(pg.load(tmp_path), tmp_path / "copy.pir")
    loaded = pg.load(tmp_path / "copy.pir")
    assert (loaded.feed_names, loaded.fetch_names) == ([name], [f"{name}!"])
    assert not any("evil" in source_of(loaded, place) for place in ("cpu", "gpu:0"))
