import contextlib
import os
import select
import threading
from unittest import mock

import piragua as pg
import pytest
from piragua.cli.report import output
from piragua.executor.compile import pipeline
from piragua.ir import progress
from support import build

pty = pytest.importorskip("pty", reason="this system has no pseudo-terminals")


@pytest.fixture(autouse=True)
def every_compile_is_long(monkeypatch):
    monkeypatch.delenv("PIRAGUA_DEBUG")
    monkeypatch.setenv("PIRAGUA_PROGRESS", "")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.01)


@contextlib.contextmanager
def standard_error(connect=pty.openpty):
    """Yields a function that gives all that was written so far, once that holds some text."""
    (ours, theirs), shown = connect(), bytearray()

    def read(until=b""):
        while select.select([ours], [], [], 0 if until in shown else 60)[0]:
            shown.extend(os.read(ours, 4096))
        return shown.decode()

    with open(ours, "rb"), open(theirs, "w") as file, contextlib.redirect_stderr(file):
        yield read


def compile_with(monkeypatch, meanwhile):
    """Calls `meanwhile` from the pass that compiles the kernels."""
    monkeypatch.setattr(pipeline, "compile_fusions", lambda program, compile_all: meanwhile())
    pg.Executor(build(lambda b, x: x, [2]))


@pytest.mark.parametrize("fails", [False, True])
def test_a_long_compile_shows_its_stage_and_leaves_nothing(monkeypatch, fails):
    def wait_to_be_shown():
        read(until=b"stage 5")
        if fails:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with standard_error() as read:
        with pytest.raises(KeyboardInterrupt) if fails else contextlib.nullcontext():
            compile_with(monkeypatch, wait_to_be_shown)
        *lines, wiped, rest = read(until=b" " * 40 + b"\r").split("\r")
    assert any(line.startswith("piragua: compiling, stage 5 of 6 (compile), ") for line in lines)
    assert (wiped, rest, threading.active_count()) == (" " * max(map(len, lines)), "", threads)
    assert "\n" not in "".join(lines)


def test_a_compile_goes_on_if_no_thread_can_start(monkeypatch):
    monkeypatch.setattr(progress._Line, "start", mock.Mock(side_effect=RuntimeError))
    with standard_error():
        assert pg.Executor(build(lambda b, x: x, [1])).run({"x0": [3]})[0] == 3
    progress._Line.start.assert_called_once()


def test_a_short_compile_shows_nothing(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    with standard_error() as read:
        compile_with(monkeypatch, lambda: None)
        assert read() == ""


@pytest.mark.parametrize(
    ("connect", "variables", "around", "expected"),
    [
        (pty.openpty, {}, contextlib.nullcontext, 1),
        (os.pipe, {}, contextlib.nullcontext, 0),
        (pty.openpty, {"PIRAGUA_PROGRESS": "0"}, contextlib.nullcontext, 0),
        (pty.openpty, {"PIRAGUA_DEBUG": "time"}, contextlib.nullcontext, 0),
        (pty.openpty, {}, lambda: output.progress("Compiling"), 0),
        (pty.openpty, {}, progress.compile_progress, 1),
        (pty.openpty, {}, lambda: contextlib.redirect_stderr(None), 0),
    ],
)
def test_a_terminal_has_at_most_one_line_and_nothing_else_has_any(monkeypatch, connect, variables, around, expected):
    lines = []
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with standard_error(connect), around():
        compile_with(monkeypatch, lambda: lines.extend(t for t in threading.enumerate() if type(t) is progress._Line))
    assert len(lines) == expected
