"""Several threads generate code."""

import ctypes
import os
import signal
import threading

import pytest
from piragua.ir.errors import CompilerError
from piragua.kernels.jit.cpu import processor
from piragua.kernels.jit.cpu.runtime import native_code

NUMBERS = list(range(12))


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(native_code, "usable_cores", lambda: 4)


def source(number):
    return f"define i64 @f{number}() {{ ret i64 {number} }}"


def compiled_and_called(sources=None):
    object_files = native_code.compile_objects(sources or map(source, NUMBERS), processor.host())
    code = native_code.NativeCode(object_files, [f"f{number}" for number in NUMBERS])
    return [ctypes.CFUNCTYPE(ctypes.c_int64)(code.address(f"f{number}"))() for number in NUMBERS]


def test_other_threads_work_while_the_sources_are_made_and_give_the_same_bytes(monkeypatch):
    alone = [native_code.compile_object(source(number), processor.host()) for number in NUMBERS]
    emit, has_emitted, before = native_code._emit_to_memory, threading.Event(), threading.enumerate()
    monkeypatch.setattr(native_code, "_emit_to_memory", lambda *given: has_emitted.set() or emit(*given))
    sources = (source(number) for number in NUMBERS if number < 2 or has_emitted.wait(60))
    assert native_code.compile_objects(sources, processor.host()) == alone
    assert threading.enumerate() == before


def test_the_caller_does_the_work_if_no_thread_starts(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert compiled_and_called() == NUMBERS


def test_a_failure_halfway_leaves_no_thread_behind():
    before = threading.enumerate()
    with pytest.raises(CompilerError, match="LLVM refused"):
        compiled_and_called([*map(source, NUMBERS), "define nonsense"])
    assert threading.enumerate() == before
    assert compiled_and_called() == NUMBERS


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_during_a_compile_compiles_too():
    is_over, results = threading.Event(), []

    def keep_compiling():
        while not is_over.is_set():
            results.append(compiled_and_called())

    (thread := threading.Thread(target=keep_compiling)).start()
    try:
        for _ in range(5):
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(int(compiled_and_called() != NUMBERS))
            assert os.waitpid(child, 0)[1] == 0
    finally:
        is_over.set()
        thread.join()
    assert results[-1] == NUMBERS
