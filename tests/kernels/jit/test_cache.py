import contextlib
import dataclasses
import functools
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from piragua.ir.operating_system import mark_in_use
from piragua.kernels.jit import cache
from piragua.kernels.jit.cpu import processor
from piragua.kernels.jit.cpu.runtime import native_code, pool
from support import build, random, run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    pool.shared_pool()
    monkeypatch.setenv("PIRAGUA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """The number of functions in each compile that had any."""
    counts, compile_objects = [], native_code.compile_objects

    def counted(*arguments):
        if object_files := compile_objects(*arguments):
            counts.append(len(object_files))
        return object_files

    monkeypatch.setattr(native_code, "compile_objects", counted)
    return counts


def layer(seed=0, factor=2.0):
    x, w = random(70, 30), random(30, 20, seed=seed)
    result = run(lambda b, x: b.softmax(b.matmul(x, b.constant(w))) * factor, x)
    weights = np.exp(x @ w)
    np.testing.assert_allclose(result, weights / weights.sum(1, keepdims=True) * factor, rtol=1e-4)
    return result


def test_a_second_executor_compiles_nothing_even_with_other_weights(folder, compiles):
    layer(seed=0), layer(seed=1)
    assert len(compiles) == 1


def test_the_key_has_constants_by_bit_pattern_and_the_target(folder, compiles, monkeypatch):
    assert [np.signbit(layer(factor=zero)).all() for zero in (0.0, -0.0)] == [False, True]
    other = dataclasses.replace(processor.host(), vector_registers=12)
    monkeypatch.setattr(processor, "host", lambda: other)
    layer(factor=0.0)
    assert len(compiles) == 3


@pytest.mark.parametrize("damage", [lambda entry: b"", lambda entry: entry[:-9], lambda entry: entry[:-99] + b"?" * 99])
def test_a_damaged_entry_costs_one_compile(folder, compiles, damage):
    layer()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    layer(), layer()
    assert len(compiles) == 2


def branches(*factors):
    arrays = [random(size) for size in range(3, 3 + len(factors))]
    results = run(lambda b, *xs: [x * factor for x, factor in zip(xs, factors, strict=True)], *arrays)
    np.testing.assert_equal(list(results), [x * np.float32(factor) for x, factor in zip(arrays, factors, strict=True)])


def test_an_edited_program_compiles_only_the_kernels_that_are_new(folder, compiles):
    branches(2, 3, 4), branches(2, 5, 4), branches(2, 3)
    assert compiles == [3, 1]


def test_a_whole_program_is_one_entry_which_outlasts_those_of_its_kernels(folder, compiles, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_ENTRIES", 2)
    branches(2, 3, 4), branches(5, 6, 7), branches(2, 3, 4)
    assert (compiles, len(list(folder.iterdir()))) == ([3, 3], 2)


def test_a_folder_that_cannot_be_written(folder, compiles):
    folder.write_text("a file is in the way")
    layer(), layer()
    assert len(compiles) == 2


def test_the_least_recently_used_entries_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    folder.mkdir(0o700)
    (folder / "notes.txt").write_bytes(bytes(5000))
    for name in "abac":
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        cache.cached(name, lambda name=name: name.encode() * 1000)
    assert [cache.cached(name, lambda: b"gone")[:4] for name in "acb"] == [b"aaaa", b"cccc", b"gone"]
    assert (folder / "notes.txt").exists()


def test_processes_share_a_folder(folder, tmp_path):
    script = "from support import *; assert (run(lambda b, x: x * 3, np.float32([1, 2])) == [3, 6]).all()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
    children = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) for _ in range(3)]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert len(list(folder.iterdir())) == 2  # the runtime and the kernel


@pytest.mark.parametrize("is_folder", [False, True])
def test_what_others_can_write_is_not_loaded(folder, is_folder):
    cache.cached("recipe", lambda: b"planted")
    (folder if is_folder else next(folder.iterdir())).chmod(0o777)
    with pytest.warns(match="other users can write") if is_folder else contextlib.nullcontext():
        assert cache.cached("recipe", lambda: b"compiled") == b"compiled"


def test_a_killed_writers_file_goes_and_a_live_ones_stays(folder):
    folder.mkdir(0o700)
    (folder / "dead.kernels-partial").touch()
    with (folder / "live.kernels-partial").open("wb") as file:
        mark_in_use(file)
        cache.cached("recipe", bytes)
    assert [path.stem for path in folder.glob("*partial")] == ["live"]


def test_the_digest_sees_our_source_in_a_zip(tmp_path):
    root, digests = Path(cache.__file__).parents[2], set()
    folders = [root / name for name in ("executor", "frontend", "ir", "kernels", "scope")]
    for release in ("", "# another release"):
        with zipfile.ZipFile(tmp_path / "library.zip", "w") as archive:
            for path in [root / "__init__.py", *(path for folder in folders for path in folder.rglob("*.py"))]:
                archive.writestr(
                    f"piragua/{path.relative_to(root)}", path.read_text() + release * (path.stem == "tape")
                )
        script = "import sys; sys.path.insert(0, 'library.zip'); from piragua.kernels.jit import cache as c;"
        script += "assert '.zip' in c.__file__; print(c._compiler_digest())"
        digests.add(
            subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout
        )
    assert len(digests) == 2


def test_a_second_start_compiles_nothing_though_scheduling_reorders_the_kernels(folder, compiles):
    def branches(b, x):
        return [functools.reduce(lambda y, _: b.cumprod(y * depth), range(depth), x) for depth in range(2, 8)]

    for _ in range(2):
        pg.Executor(build(branches, [8]))
    assert len(compiles) == 1
