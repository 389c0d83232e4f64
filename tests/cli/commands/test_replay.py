import json
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from paddle_files import EXPECTED, X
from piragua.cli.feeds import feed_types, read_feeds
from piragua.cli.report.comparison import compare
from piragua.frontend.formats.readers import load_recording
from piragua.frontend.formats.tensor_files import read_safetensors
from piragua.ir.core.definition import find_definition
from piragua.kernels.library import registry
from safetensors.numpy import save_file
from support import build


def results(path="out.npz"):
    with np.load(path) as archive:
        return dict(archive)


def save_echo(**feeds):
    """A program that fetches each feed under its own name."""
    b = pg.ir.Builder()
    for name, spec in feeds.items():
        b.fetch(b.data(name, *spec), name)
    pg.save(b.program, "echo.pir")


@pytest.mark.parametrize("options", ["", "--no-cinn --threads 1 --fetch fetch_name_0 --place cpu"])
def test_replay(piragua, options):
    finished = piragua(f"replay model --feed in.npz --out out.npz {options}")
    assert "fetch_name_0 float32 [1, 1, 2, 2] 26 252 26, 47, 211, 252" in finished.rows
    assert finished.err == ""
    np.testing.assert_array_equal(results()["fetch_name_0"], EXPECTED, strict=True)


@pytest.mark.parametrize(
    "feed", ["x=a=b.npy", "a=b.npy", "'图 片.safetensors'", "small.NPZ", "zeros.npz --feed in.npz"]
)
def test_each_form_of_feed(piragua, feed):
    np.save("a=b.npy", np.asfortranarray(X.astype(">f8")))
    save_file({"x": X}, "图 片.safetensors")
    np.savez("zeros.npz", x=X * 0)
    with open("small.NPZ", "wb") as file:
        np.savez_compressed(file, x=X)
    (fetch,) = piragua(f"replay model --feed {feed} --no-cinn --json").json["fetches"]
    assert fetch["first"] == EXPECTED.ravel().tolist()


@pytest.mark.parametrize("out", ["out.npz", "out.safetensors"])
def test_odd_names_stay_as_they_are(piragua, out):
    names = ["file", "a", "a=b", "dir/图 片", "[bold]y[/oops]", "\x1b[2J"]
    save_echo(**{name: ([1],) for name in names})
    for number in range(len(names)):
        np.save(f"{number}.npy", np.float32([number]))
    feeds = " ".join(f"--feed '{name}={number}.npy'" for number, name in enumerate(names))
    shown = piragua(f"replay echo.pir {feeds} --out {out} --no-cinn").out
    assert "[bold]y[/oops]" in shown
    assert "\\x1b[2J" in shown
    again = piragua(f"replay echo.pir --feed {out} --no-cinn --json").json["fetches"]
    assert [(fetch["name"], fetch["first"]) for fetch in again] == [(name, [n]) for n, name in enumerate(names)]


def test_bfloat16_keeps_its_values_in_every_file(piragua):
    values = np.array([1.5, -3e38, 1e-30], ml_dtypes.bfloat16)
    save_echo(x=([3], "bfloat16"))
    np.savez("raw.npz", x=values)
    piragua("replay echo.pir --feed raw.npz --out out.npz --no-cinn")
    np.testing.assert_array_equal(results()["x"], values.astype(np.float32), strict=True)
    piragua("replay echo.pir --feed out.npz --out out.safetensors --record run.piragua --no-cinn")
    np.testing.assert_array_equal(read_safetensors("out.safetensors")["x"], values, strict=True)
    assert piragua("replay run.piragua --no-cinn --json").json["matches_recording"] is True


def test_random_feeds(piragua):
    save_echo(x=(["batch", "width"],), ids=(["batch", "width"], "int64"), flag=([], "bool"), row=([None, 2], "float16"))
    piragua("replay echo.pir --random --shape x=40,50 --out out.npz --no-cinn")
    drawn = results()
    assert [array.shape for array in drawn.values()] == [(40, 50), (40, 50), (), (1, 2)]
    assert 0.9 < drawn["x"].std() < 1.1
    assert set(drawn["ids"].flat) == {0, 1}
    for seed, is_same in [(0, True), (1, False)]:
        piragua(f"replay echo.pir --shape x=40x50 --seed {seed} --out out.npz --no-cinn")
        assert np.array_equal(results()["x"], drawn["x"]) == is_same
    np.save("x.npy", np.ones((3, 4), np.float32))
    piragua("replay echo.pir --feed x=x.npy --random --out out.npz --no-cinn")
    assert (results()["x"].sum(), results()["ids"].shape) == (12, (3, 4))


def test_a_recording_is_repeated_and_compared(piragua):
    pg.save(build(lambda b, x: b.exp(x) + b.uniform([4, 3]), [4, 3]), "noisy.pir")
    piragua("replay noisy.pir --random --seed 7 --record run.piragua --out out.npz")
    program, feeds, fetches, seed = load_recording("run.piragua")
    assert (seed, fetches["out"].tolist()) == (7, results()["out"].tolist())
    assert "identical" in piragua("replay run.piragua").out
    assert piragua("replay run.piragua --no-cinn --json").json["matches_recording"] is True
    for another_run in ("--seed 8", "--random"):
        assert piragua(f"replay run.piragua {another_run} --json").json["matches_recording"] is None

    fetches["out"][2, 1] += 0.25
    pg.save(program, "run.piragua", feeds=feeds, fetches=fetches, seed=seed)
    assert "DIFFERS in 1 of 12 elements: at [2, 1]" in piragua("replay run.piragua", status=1).out
    assert "close: within 2.5e-01" in piragua("replay run.piragua --atol 0.3").out


@pytest.mark.parametrize(
    ("actual", "recorded", "matches"),
    [
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 1.0001]), True),
        (np.float32([np.nan, 1]), np.float32([1, 1]), False),
        (np.float32([3e38]), np.float32([np.inf]), False),
        (np.float32([1e-9]), np.float32([2e-9]), False),
        (np.float32([-1e9, 0.1]), np.float32([-1e9, 0.2]), False),
        (np.array(2**62), np.array(2**62 + 1), False),
        (np.array([True]), np.array([False]), False),
        (np.float32([1]), np.float32([[1]]), False),
        (np.float32([1]), np.float64([1]), False),
        (np.float32([]), np.float32([]), True),
    ],
)
def test_what_counts_as_a_match(actual, recorded, matches):
    assert compare(actual, recorded, None, None).matches is matches


def test_check(piragua, monkeypatch):
    pg.save(build(lambda b, x: b.exp(x) + 1, [5]), "p.pir")
    assert "Checked 1 fused kernel: all agree" in piragua("replay p.pir --random --check").out
    monkeypatch.setitem(registry.KERNELS, find_definition("pd_op.exp"), lambda xp, x: xp.exp(x) + 1)
    assert "is wrong in 5 of 5 elements" in piragua("replay p.pir --random --check --out out.npz", status=1).err
    assert not Path("out.npz").exists()


def test_profile_and_trace(piragua):
    pg.save(build(lambda b, x: b.argsort(b.exp(x) + 1)[0], [100]), "p.pir")
    rows = piragua("replay p.pir --random --profile --trace trace.json --json").json["profile"]
    assert {(row["kind"], row["ops"], row["calls"]) for row in rows} == {
        ("fused", "exp, add", 1),
        ("library", "argsort", 1),
    }
    assert rows[0]["seconds"] >= rows[1]["seconds"]
    assert len(json.loads(Path("trace.json").read_text())["traceEvents"]) == 2
    assert "in 2 instructions" in piragua("replay p.pir --random --profile").out


def test_json_survives_prints_and_values_that_json_lacks(piragua):
    pg.save(build(lambda b, x: [b.print(b.full([2], 1) / b.full([2], 0), message="hello"), x], [0]), "p.pir")
    finished = piragua("replay p.pir --random --no-cinn --json")
    assert [(fetch["max"], fetch["first"]) for fetch in finished.json["fetches"]] == [("inf", ["inf"] * 2), (None, [])]
    assert finished.err.count("hello") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model", "feed 'x' is missing; the program takes x: f32[x_0, 1, 4, 4]. Give --feed FILE, or --random"),
        ("nowhere.json", "nowhere.json: No such file"),
        ("model --feed in.npz --fetch y", "no fetch 'y'; there are: fetch_name_0"),
        ("model --feed nowhere.npz", "nowhere.npz: No such file"),
        ("model --feed model", "model: Is a directory"),
        ("model --feed model/inference.json", "not a whole .npz"),
        ("model --feed cut.npz", "cut.npz: this is not a whole .npz"),
        ("model --feed x=cut.npy", "cut.npy: this is not a whole .npy"),
        ("model --feed x=in.npz", "in.npz: this is a zip archive"),
        ("model --feed y=cut.npy", "there is no such file, and no such feed"),
        ("model --feed objects.npz", "objects.npz: it holds pickled objects"),
        ("model --feed objects.npy", "objects.npy: it holds pickled objects"),
        ("model --feed pickle.npy", "pickle.npy: this is a Python pickle"),
        ("model --feed pointer.npz", "pointer.npz: this is a Git LFS pointer"),
        ("model --feed unnamed.npz", "there is no feed 'arr_0'"),
        ("model --feed text.npy", "its elements are <U1"),
        ("echo.pir --feed text.npy", "does not say which feed"),
        ("echo.pir --random", "choose its sizes with --shape a=1,N"),
        ("echo.pir --shape 1,2", "say which feed"),
        ("model --shape x=1,-1,4,4", "sizes are whole numbers"),
        ("model --shape y=1", "there is no such feed"),
        ("model --shape x=1,4", "but has shape [1, 4]"),
        ("model --shape x=999999999999999999,1,4,4", "too large"),
        ("model --feed in.npz --shape x=1,1,4,4", "both --feed and --shape"),
        ("model --random --place tpu", "a place is"),
        ("model --random --threads 0", "threads must be"),
        ("model --random --check", "--no-cinn"),
        ("model --random --record run.zip", "must end in .piragua"),
        ("model --random --trace nowhere/trace.json", "nowhere is not a folder"),
        ("model --random --record folder.piragua", "folder.piragua cannot be written"),
    ],
)
def test_bad_input(refused, line, message):
    save_echo(a=([None, None],), b=([1],))
    np.savez("objects.npz", x=np.array([{}]))
    np.save("objects.npy", np.array([{}]))
    np.savez("unnamed.npz", X)
    np.save("text.npy", np.full((1, 1, 4, 4), "a"))
    np.save("whole.npy", X)
    Path("cut.npy").write_bytes(Path("whole.npy").read_bytes()[:-9])
    Path("cut.npz").write_bytes(Path("in.npz").read_bytes()[:-40])
    Path("pickle.npy").write_bytes(pickle.dumps(X))
    Path("pointer.npz").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("folder.piragua").mkdir()
    refused(f"replay {line} --out out.npz --no-cinn", message)


@pytest.mark.parametrize("name", ["whole.npy", "whole.npz"])
def test_a_damaged_feed_file_gives_only_our_own_errors(folder, name):
    np.save("whole.npy", X)
    np.savez_compressed("whole.npz", x=X)
    content, types, refusals = Path(name).read_bytes(), feed_types(pg.load("model")), 0
    for position in range(len(content)):
        for damaged in (content[:position], content[:position] + b"\xff" + content[position + 1 :]):
            Path(name).write_bytes(damaged)
            try:
                read_feeds(Path(name), types)
            except pg.Error as error:
                refusals += name in str(error)
    assert refusals > len(content)


def test_a_feed_of_the_wrong_shape_is_refused_before_it_is_inflated(piragua, monkeypatch):
    np.savez_compressed("large.npz", x=np.zeros(1 << 20, np.float32))
    monkeypatch.delattr(np.lib.format, "read_array")
    assert "but has shape [1048576]" in piragua("replay model --feed large.npz", status=2).err


def test_a_whole_feed_that_memory_cannot_hold_is_not_called_damaged(piragua, monkeypatch):
    np.savez("whole.npz", x=X)
    monkeypatch.setattr(np.lib.format, "read_array", lambda file: bytearray(1 << 60))
    assert "not enough memory" in piragua("replay model --feed whole.npz", status=2).err


def test_complex_results_are_drawn_and_shown_whole(piragua):
    save_echo(z=([2], "complex64"))
    shown = piragua("replay echo.pir --random --out out.npz --json")
    (fetch,), drawn = json.loads(shown.out)["fetches"], results()["z"]
    assert drawn.imag.all()
    assert (fetch["min"], fetch["max"]) == (None, None)
    np.testing.assert_allclose(list(map(complex, fetch["first"])), drawn, 1e-5)
    assert fetch["first"][0] in piragua("replay echo.pir --random").out


@pytest.mark.parametrize(("imaginary", "agrees"), [(2.0001, True), (3, False), (np.nan, False)])
def test_a_recording_is_compared_in_its_imaginary_parts_too(imaginary, agrees):
    actual, recorded = np.array([complex(1, imaginary)], np.complex64), np.array([1 + 2j], np.complex64)
    assert compare(actual, recorded, None, None)[0] is agrees
