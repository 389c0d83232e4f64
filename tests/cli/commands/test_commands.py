"""What all commands share, and those that need a process of their own."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "piragua"]


def test_help_describes_every_command(piragua):
    listing = piragua("--help").out
    for command in ("replay", "inspect", "opt", "bench", "batch", "convert"):
        assert f"\n  {command} " in listing
        assert "--json" in piragua(f"{command} --help").out
    assert piragua("--version").out.startswith("piragua 0.")


@pytest.mark.parametrize("line", ["replay", "replay model --colour", "polish", "opt model --emit c", "batch model"])
def test_a_wrong_command_line(refused, line):
    refused(line, "Usage: piragua")


def test_a_script_loads_nothing_that_it_does_not_use(folder):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "piragua",
        "replay",
        "model",
        "--random",
        "--no-cinn",
        "--json",
    ]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(finished.stdout)["fetches"][0]["shape"] == [1, 1, 2, 2]
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "numpy" in imported
    assert imported & {"rich.console", "ray", "llvmlite.binding", "cupy", "ml_dtypes"} == set()


def test_progress_goes_to_a_terminal_and_never_into_the_output(folder):
    pty = pytest.importorskip("pty", reason="this system has no pseudo-terminals")
    ours, theirs = pty.openpty()
    command, shown = [*COMMAND, "batch", "model", ".", "results", "--no-cinn", "--json"], b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as child:
        os.close(theirs)
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
        assert json.load(child.stdout)["ran"] == 1
    assert b"Running" in shown
    assert b"1/1" in shown


def test_bench(folder):
    line = ["bench", "model", "--feed", "in.npz", "--seconds", "0", "--threads", "1", "--json"]
    environment = os.environ | {"PIRAGUA_CACHE_DIR": "own cache"}
    figures = json.loads(subprocess.run([*COMMAND, *line], capture_output=True, env=environment, check=True).stdout)
    assert (figures["threads"], figures["feeds"][0]["shape"]) == (1, [1, 1, 4, 4])
    fused, op_by_op = figures["fused"], figures["op_by_op"]
    for way in (fused, op_by_op):
        assert way["runs"] == 5
        assert list(way["seconds"].values()) == sorted(way["seconds"].values())
        assert min(way["compile_seconds"], way["cached_compile_seconds"], way["seconds"]["min"]) > 0
        assert 1e7 < way["peak_bytes"] < 1e10
    assert fused["instructions"] < op_by_op["instructions"]
    assert figures["speed_up"] == op_by_op["seconds"]["p50"] / fused["seconds"]["p50"]
    assert not (folder / "own cache").exists()


@pytest.fixture
def bench_in_this_process(monkeypatch):
    bench = sys.modules["piragua.cli.commands.bench"]
    monkeypatch.setattr(bench, "_in_fresh_process", bench._measure)
    monkeypatch.setattr(os, "environ", dict(os.environ))


def test_the_table_of_bench(piragua, bench_in_this_process):
    table = piragua("bench model --random --seconds 0")
    assert "runs timed 5 5" in table.rows
    for label in ("compile, empty cache", "compile, from the cache", "latency, p99", "peak memory", "times as fast"):
        assert label in table.out


def test_demo(piragua):
    shown = piragua("demo").out
    for expected in ("pd_op.layer_norm", "cinn_runtime.jit_kernel", "Agreement with eager mode: yes", "Speed-up"):
        assert expected in shown


def test_the_manuals_examples_run(piragua, bench_in_this_process):
    page = (Path(__file__).parents[3] / "docs" / "command-line.md").read_text()
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    assert len(lines) > 10
    Path("feeds").mkdir()
    shutil.copy("in.npz", "feeds")
    for line in lines:
        piragua(line.removeprefix("piragua "))
