"""Shows on a terminal how far a long compile has come, on one line that it wipes at the end."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import threading
import time
from collections.abc import Iterator

_SWITCH = "PIRAGUA_PROGRESS"
_QUIET_SECONDS, _REFRESH_SECONDS = 1.0, 0.2

_terminal_in_use = threading.Lock()  # of several compiles at once, only the first has a line
_own_line: contextvars.ContextVar[_Line | None] = contextvars.ContextVar("own_line", default=None)


class _Line(threading.Thread):
    """A thread keeps it current, since one pass may take seconds.

    It writes past `sys.stderr`, whose lock a fork could leave taken, and uses no control sequence of any one terminal.
    """

    def __init__(self, terminal: int) -> None:
        super().__init__(daemon=True)
        self.activity, self.is_over, self._terminal = "compiling", threading.Event(), terminal

    def run(self) -> None:
        start, width, pause = time.monotonic(), 0, _QUIET_SECONDS
        with contextlib.suppress(OSError):  # the terminal may be closed under us
            while not self.is_over.wait(pause):
                text = f"piragua: {self.activity}, {time.monotonic() - start:.0f} s"
                text = text[: (os.get_terminal_size(self._terminal).columns or 80) - 1]  # wrapped, it would stay
                width, pause = max(width, len(text)), _REFRESH_SECONDS
                os.write(self._terminal, f"\r{text:{width}}".encode())
            if width:
                os.write(self._terminal, f"\r{'':{width}}\r".encode())


@contextlib.contextmanager
def compile_progress() -> Iterator[None]:
    if (terminal := _terminal()) is None or not _terminal_in_use.acquire(blocking=False):
        yield
        return
    token = _own_line.set(line := _Line(terminal))
    try:
        with contextlib.suppress(RuntimeError):  # the system has no thread to give, or Python is shutting down
            line.start()
        yield
    finally:
        line.is_over.set()
        _own_line.reset(token)
        _terminal_in_use.release()
        if line.is_alive():
            line.join()


def announce(activity: str) -> None:
    """Say what this thread's compile is at."""
    if line := _own_line.get():
        line.activity = activity


@contextlib.contextmanager
def no_compile_progress() -> Iterator[None]:
    """For a caller that shows progress itself. It holds for the processes that are started meanwhile too."""
    before, os.environ[_SWITCH] = os.environ.get(_SWITCH, ""), "0"
    try:
        yield
    finally:
        os.environ[_SWITCH] = before


def _terminal() -> int | None:
    """The descriptor of standard error, if that is a terminal on which progress is wanted."""
    if os.environ.get(_SWITCH) == "0" or os.environ.get("PIRAGUA_DEBUG"):  # debugging prints lines of its own
        return None
    try:
        return sys.stderr.fileno() if sys.stderr.isatty() else None
    except (AttributeError, OSError, ValueError):  # there is none, it is no file, or it is closed
        return None
