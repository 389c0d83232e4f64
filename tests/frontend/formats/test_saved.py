import os
import stat
import subprocess
import sys

import numpy as np
import piragua as pg
import pytest
from piragua.frontend.formats.disk import writing_atomically
from piragua.frontend.formats.readers import load_recording
from piragua.frontend.formats.tensor_files import read_safetensors
from piragua.ir.core.types import SHORT_NAMES, element_type
from piragua.ir.errors import FormatError, UnsupportedError
from piragua.ir.text.versions import RELEASE
from safetensors import safe_open
from safetensors.numpy import save_file
from support import build, random

SUFFIXES = [".piragua", ".pir"]
NAMES = ["", "__metadata__", '"__metadata__"', "x", "x@feed", '图 "像"\n\\ #%0 }', "\udc80", "\0", "../up"]


def layer():
    return build(lambda b, x: b.softmax(b.matmul(x, b.parameter("w", random(4, 5)))), [None, 4])


def assert_same_arrays(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape)
        assert actual[name].tobytes() == array.tobytes()


def holding(weights):
    b = pg.ir.Builder()
    for name, array in weights.items():
        b.fetch(b.parameter(name, array), name)
    return b.program


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_saved_program_gives_the_same_bits(tmp_path, suffix):
    program, feed = layer(), {"x0": random(3, 4)}
    pg.save(program, tmp_path / f"我的 net{suffix}")
    loaded = pg.load(tmp_path / f"我的 net{suffix}")
    assert str(loaded) == str(program)
    assert not loaded.weights["w"].flags.writeable
    np.testing.assert_array_equal(pg.Executor(loaded).run(feed), pg.Executor(program).run(feed), strict=True)
    expected = {".piragua": ["我的 net.piragua"], ".pir": ["我的 net.pir", "我的 net.safetensors"]}
    assert sorted(os.listdir(tmp_path)) == expected[suffix]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_element_type_and_shape(tmp_path, suffix):
    weights = {
        f"{dtype}{shape}": (random(*shape) * 9).astype(np.int8).astype(element_type(dtype))
        for dtype in SHORT_NAMES
        for shape in [(), (0,), (2, 0, 3), (3, 5)]
    }
    pg.save(holding(weights), tmp_path / f"p{suffix}")
    assert_same_arrays(pg.load(tmp_path / f"p{suffix}").weights, weights)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_name_for_a_weight(tmp_path, suffix):
    weights = {name: np.int32([number]) for number, name in enumerate(NAMES)}
    pg.save(holding(weights), tmp_path / f"p{suffix}")
    assert_same_arrays(pg.load(tmp_path / f"p{suffix}").weights, weights)


def test_feeds_fetches_and_weights_may_share_any_name(tmp_path):
    b = pg.ir.Builder()
    weights, feeds, fetches = ({name: np.int32([role, n]) for n, name in enumerate(NAMES)} for role in range(3))
    for name in NAMES:
        b.fetch(b.data(name, [2], "int32") + b.parameter(name, weights[name]), name)
    pg.save(b.program, tmp_path / "p.piragua", feeds=feeds, fetches=fetches)
    recording = load_recording(tmp_path / "p.piragua")
    for actual, expected in [(recording.program.weights, weights), (recording.feeds, feeds), (recording[2], fetches)]:
        assert_same_arrays(actual, expected)


@pytest.mark.parametrize("seed", [0, -3, 2**80, np.int64(7)])
def test_a_recorded_run_repeats(tmp_path, seed):
    program = build(lambda b, x: x + b.uniform(x.shape), [None, 4])
    x = random(4, 6).T[::2]
    (out,) = pg.Executor(program, use_cinn=False, seed=seed).run({"x0": x})
    pg.save(program, tmp_path / "run.piragua", feeds={"x0": x.astype(">f4")}, fetches={"out": out}, seed=seed)
    loaded, feeds, fetches, loaded_seed = load_recording(tmp_path / "run.piragua")
    assert loaded_seed == seed
    assert_same_arrays(feeds, {"x0": x})
    assert_same_arrays(fetches, {"out": pg.Executor(loaded, use_cinn=False, seed=loaded_seed).run(feeds)[0]})


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nothing_is_recorded_unless_asked(tmp_path, suffix):
    pg.save(layer(), tmp_path / f"p{suffix}")
    assert load_recording(tmp_path / f"p{suffix}")[1:] == ({}, {}, None)


def test_the_same_program_gives_the_same_bytes(tmp_path):
    weights = {"".join(map(chr, [*range(0x100), 0x2028, 0x1F600])): random(3), "b": random(3)}
    program, contents = holding(weights), set()
    for _ in range(8):
        pg.save(program, tmp_path / "p.piragua", seed=1)
        contents.add((tmp_path / "p.piragua").read_bytes())
    assert len(contents) == 1
    assert_same_arrays(pg.load(tmp_path / "p.piragua").weights, weights)


def test_weights_that_are_not_contiguous(tmp_path):
    program = layer()
    program.weights["w"] = random(5, 4).T
    pg.save(program, tmp_path / "p.piragua")
    np.testing.assert_array_equal(pg.load(tmp_path / "p.piragua").weights["w"], random(5, 4).T)


def test_errors_of_a_loaded_program_name_the_line_that_made_the_op(tmp_path):
    pg.save(build(lambda b, x: b.reshape(x, [3]), [None]), tmp_path / "p.piragua")
    with pytest.raises(pg.Error, match=r"test_saved.py:\d+"):
        pg.Executor(pg.load(tmp_path / "p.piragua"), use_cinn=False).run({"x0": [1, 2]})


def test_overwriting_a_file_leaves_its_loaded_weights_alone(tmp_path):
    pg.save(holding({"w": random(100_000)}), tmp_path / "p.piragua")
    loaded = pg.load(tmp_path / "p.piragua")
    (tmp_path / "p.piragua").write_bytes(b"")
    np.testing.assert_array_equal(loaded.weights["w"], random(100_000))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("p.json", {}, "must end in .piragua or .pir"),
        ("p.pir", {"seed": 0}, "cannot record a run"),
        ("p.piragua", {"seed": 1.5}, "a seed is an integer"),
        ("p.piragua", {"seed": True}, "a seed is an integer"),
        ("p.piragua", {"feeds": {"y": [1]}}, "there is no feed 'y'; there are: x0"),
        ("p.piragua", {"feeds": {"x0": np.array([None])}}, "element type object"),
        ("p.piragua", {"feeds": {"x0": [[1], []]}}, "cannot be read as an array"),
        ("p.piragua", {"fetches": [random(1)]}, "in a dict"),
        ("absent/p.piragua", {}, "absent/p.piragua cannot be written: No such file"),
    ],
)
def test_a_refused_save_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(pg.Error, match=message):
        pg.save(layer(), tmp_path / name, **options)
    assert not os.listdir(tmp_path)


def test_text_stays_as_it_was_if_its_weights_cannot_be_written(tmp_path):
    (tmp_path / "p.pir").write_text("before")
    (tmp_path / "p.safetensors").mkdir()
    with pytest.raises(pg.Error, match=r"p\.safetensors cannot be written"):
        pg.save(layer(), tmp_path / "p.pir")
    assert (tmp_path / "p.pir").read_text() == "before"
    assert sorted(os.listdir(tmp_path)) == ["p.pir", "p.safetensors"]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "out").write_text("before")
    with pytest.raises(KeyboardInterrupt), writing_atomically(tmp_path / "out") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "before")]


def test_a_saved_file_has_the_usual_permissions_or_keeps_its_own(tmp_path):
    (tmp_path / "usual").touch()
    path = tmp_path / "p.piragua"
    pg.save(layer(), path)
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(0o640)
    (tmp_path / "link.piragua").symlink_to(path)
    pg.save(holding({}), tmp_path / "link.piragua")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert pg.load(path).fetch_names == []


def test_a_kernel_program_is_saved_as_text_for_this_release_only(tmp_path):
    executor, feed, path = pg.Executor(layer()), {"x0": random(3, 4)}, tmp_path / "kernels.pir"
    pg.save(executor.kernel_program, path)
    assert path.read_text().startswith(f'piragua "{RELEASE}"\nprogram {{')
    np.testing.assert_allclose(pg.Executor(pg.load(path)).run(feed), executor.run(feed), rtol=1e-6)
    path.write_text(path.read_text().replace(RELEASE, "0.0.1"))
    with pytest.raises(FormatError, match=r"kernels.pir: .* piragua 0.0.1 wrote"):
        pg.load(path)
    with pytest.raises(UnsupportedError, match="before compiling"):
        pg.save(executor.kernel_program, tmp_path / "kernels.piragua")


def test_a_group_made_by_hand_is_saved_as_its_ops(tmp_path):
    program = build(lambda b, x: b.cinn.group([x], regions=[b.region([x.type], lambda y: [b.abs(y)])]), [2])
    pg.save(program, tmp_path / "p.piragua")
    assert [op.name for op in pg.load(tmp_path / "p.piragua").block.ops] == ["pd_op.data", "pd_op.abs", "pd_op.fetch"]
    assert program.ops_named("cinn_op.group")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"piragua.format": "2", "piragua.program": "?"}, "format version is 2, .* up to 1; upgrade piragua"),
        ({"piragua.seed": "1e3"}, "seed is not an integer"),
        ({"piragua.program": "program {"}, "line 1, column 10"),
    ],
)
def test_other_metadata(tmp_path, changes, message):
    path = tmp_path / "p.piragua"
    pg.save(layer(), path)
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    save_file(read_safetensors(path), path, metadata | changes)
    with pytest.raises(FormatError, match=f"p.piragua: .*{message}"):
        pg.load(path)


def test_any_byte_but_zero_is_true(tmp_path):
    save_file({"flags": np.uint8([0, 1, 2, 255]).view(bool)}, tmp_path / "a.safetensors")
    assert read_safetensors(tmp_path / "a.safetensors")["flags"].view(np.uint8).tolist() == [0, 1, 1, 1]


def test_libraries_are_imported_only_for_the_files_that_need_them(tmp_path):
    pg.save(layer(), tmp_path / "plain.piragua")
    pg.save(holding({"w": np.ones(2, element_type("bfloat16"))}), tmp_path / "half.piragua")
    script = """
import sys, piragua as pg
assert "safetensors" not in sys.modules
pg.load("plain.piragua")
assert "ml_dtypes" not in sys.modules
assert pg.frontend.formats.tensor_files.read_safetensors("half.piragua")["w"].tolist() == [1, 1]
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
