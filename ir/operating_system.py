"""All that differs between Linux, macOS and Windows. No other file asks which of them it runs on."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

if sys.platform != "win32":
    import fcntl
    import resource

_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Linking(NamedTuple):
    """How machine code is made and loaded. It finds the C library's and CPython's functions in the process."""

    triple_suffix: str  # asks LLVM for another object format than the system's own
    relocation: str
    code_model: str
    uses_jit_link: bool
    yield_function: str  # `int f(void)`, which offers the core to another thread


if sys.platform == "win32":
    # llvmlite has only LLVM's older linker here. That may put sections far apart, which COFF's offsets cannot span.
    LINKING = Linking("-elf", "static", "large", uses_jit_link=False, yield_function="SwitchToThread")
    START_METHOD = "spawn"  # how `multiprocessing` starts a process that shares no memory with this one
else:
    LINKING = Linking("", "pic", "small", uses_jit_link=True, yield_function="sched_yield")
    START_METHOD = "forkserver"  # a spawned process would inherit our peak memory as its own


def register_at_fork(**handlers: Callable[[], object]) -> None:
    """Takes the keywords of `os.register_at_fork`. Windows never forks."""
    if sys.platform != "win32":
        os.register_at_fork(**handlers)


def usable_cores() -> int:
    """The cores in the affinity mask, or fewer under a container's quota: more threads would only be throttled."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return max(min([len(os.sched_getaffinity(0)), *map(math.floor, _quotas())]), 1)


def _quotas() -> Iterator[float]:
    """The quotas of this process's control group and each above it, in cgroup version 2 or 1."""
    groups = [Path("/")]
    with contextlib.suppress(OSError):
        groups += [Path(line.split(":", 2)[-1]) for line in _OWN_GROUPS.read_text().splitlines()]
    for group in {parent.relative_to("/") for own in groups for parent in (own, *own.parents)}:
        unified, legacy = _ALL_GROUPS / group, _ALL_GROUPS / "cpu" / group
        for files in ([unified / "cpu.max"], [legacy / "cpu.cfs_quota_us", legacy / "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    yield quota / period


def peak_resident_bytes() -> int:
    """The most memory that this process has held."""
    if sys.platform != "win32":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    this_process, counters = ctypes.c_void_p(-1), (ctypes.c_uint64 * 9)()  # a PROCESS_MEMORY_COUNTERS
    if not ctypes.windll.kernel32.K32GetProcessMemoryInfo(this_process, counters, ctypes.sizeof(counters)):
        raise ctypes.WinError()
    return counters[1]  # PeakWorkingSetSize


def user_cache_folder() -> Path:
    """Where this user's programs keep their caches. Raises RuntimeError if that takes a home, and there is none."""
    if chosen := os.environ.get("XDG_CACHE_HOME"):
        return Path(chosen)
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")


def is_private(path: Path, status: os.stat_result) -> bool:
    """Whether only this user and the administrator can write to the file or folder at `path`, which has `status`.

    On Windows a status names no owner. There a user's profile is private, and by default all users can write elsewhere.
    """
    if sys.platform == "win32":
        return path.resolve().is_relative_to(Path.home().resolve())
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def mark_in_use(file: IO[bytes]) -> None:
    """The mark lasts until the file is closed or this process dies. On Windows every open file has it."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX)


def remove_unused(path: Path) -> None:
    """Raises OSError if the file is marked as in use."""
    if sys.platform != "win32":
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    path.unlink()


def rename_written(file: IO[bytes], path: Path) -> None:
    """Finish writing an open file, and put it in the place of `path`."""
    file.flush()
    if sys.platform == "win32":  # which renames no open file
        file.close()
    os.replace(file.name, path)
