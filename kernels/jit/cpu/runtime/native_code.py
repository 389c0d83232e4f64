"""Turns LLVM IR into machine code in this process, for the host's processor or a lesser one."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import queue
import threading
import weakref
from collections.abc import Iterable, Iterator

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from .....ir.errors import CompilerError
from .....ir.forking import cached_property
from .....ir.operating_system import LINKING, register_at_fork, usable_cores
from ...cache import cached
from .. import processor as processors
from ..llvm_builder import Module
from ..processor import Processor, llvm_lock

# LLVM lets threads generate code side by side, if each has a context and a target machine to itself. llvmlite puts one
# lock around all its calls, so this is the function inside that wrapper.
_emit_to_memory = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn
# A thread that generates code holds one of these, and has its target machines. Python cannot keep more of them busy.
_SEATS = [threading.RLock() for _ in range(4)]


def _before_fork() -> None:
    """This runs before the fork takes `llvm_lock`, whose holder never waits for a seat."""
    for seat in _SEATS:
        seat.acquire()


def _after_fork() -> None:
    for seat in _SEATS:
        with contextlib.suppress(RuntimeError):  # the fork began before this module was loaded
            seat.release()


register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


@functools.cache
def _target_machine(processor: Processor, seat: int | None) -> llvm.TargetMachine:
    """The one with no seat is for whoever holds `llvm_lock`."""
    architecture = llvm.Target.from_triple(processor.triple)
    return architecture.create_target_machine(
        processor.cpu, processor.features, opt=2, reloc=LINKING.relocation, codemodel=LINKING.code_model
    )


@functools.cache
def _passes(is_joined: bool) -> llvm.ModulePassManager:
    """The renderer has shared, hoisted and unrolled. LLVM's usual pipeline would only double the compile time."""
    passes = llvm.create_new_module_pass_manager()  # made once, since llvmlite never frees one
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    if is_joined:
        passes.add_instruction_combine_pass()
        passes.add_new_gvn_pass()
        passes.add_jump_threading_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    return passes


@contextlib.contextmanager
def _llvm() -> Iterator[None]:
    with llvm_lock:
        try:
            yield
        except RuntimeError as error:
            raise CompilerError(f"LLVM refused our code: {error}") from error


def compile_object(source: str, processor: Processor, *, is_joined: bool = False) -> bytes:
    """Optimise LLVM IR and return an object file. Code that `is_joined` from several kernels has more to share."""
    return compile_objects([source], processor, is_joined=is_joined)[0]


def compile_objects(sources: Iterable[str], processor: Processor, *, is_joined: bool = False) -> list[bytes]:
    """An object file for each source. Other threads work on the earlier ones while `sources` makes the next."""
    jobs: list[_Job] = []
    with contextlib.ExitStack() as resources, _Workers(processor) as workers:
        for source in sources:
            jobs.append(job := _Job())
            resources.callback(job.close)
            job.prepare(source, processor, is_joined)
            workers.add(job)
        workers.finish()
        return [job.object_file() for job in jobs]


class _Job:
    """One module, in a context of its own. Another thread does only `emit`: each call of LLVM costs it the GIL."""

    def __init__(self) -> None:
        self._owned, self._buffer = contextlib.ExitStack(), None
        self._in_use, self._is_closed = threading.Lock(), False  # an interrupt may close it at any moment

    def prepare(self, source: str, processor: Processor, is_joined: bool) -> None:
        with _llvm():
            machine, own = _target_machine(processor, None), self._owned.enter_context
            self._error = own(ffi.OutputString())
            self._module = module = own(llvm.parse_assembly(source, own(llvm.create_context())))
            with (
                machine.target_data as layout,
                llvm.create_pipeline_tuning_options() as options,
                llvm.create_pass_builder(machine, options) as builder,
            ):
                module.triple, module.data_layout = machine.triple, str(layout)
                module.verify()
                _passes(is_joined).run(module, builder)

    def emit(self, machine: llvm.TargetMachine) -> None:
        with self._in_use:
            if not self._is_closed:
                self._buffer = _emit_to_memory(machine, self._module, True, self._error)

    def object_file(self) -> bytes:
        with _llvm():
            if not self._buffer:
                raise RuntimeError(str(self._error))
            start, size = ffi.lib.LLVMPY_GetBufferStart(self._buffer), ffi.lib.LLVMPY_GetBufferSize(self._buffer)
            return ctypes.string_at(start, size)

    def close(self) -> None:
        with self._in_use, llvm_lock, self._owned:
            self._is_closed = True
            if self._buffer:
                ffi.lib.LLVMPY_DisposeMemoryBuffer(self._buffer)


class _Workers:
    """Threads that last for one compile. A lone job starts none, and the caller does what they leave."""

    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._pending: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> _Workers:
        return self

    def __exit__(self, *error: object) -> None:
        for _ in self._left_over():
            pass
        self._stop()

    @cached_property
    def _most(self) -> int:
        """One for each core, the caller's too, since they often wait for the GIL."""
        return min(cores, len(_SEATS)) if (cores := usable_cores()) > 1 else 0

    def add(self, job: _Job) -> None:
        self._pending.put(job)
        if self._pending.qsize() > 1 and (seat := len(self._threads)) < self._most:
            with _llvm():
                machine = _target_machine(self._processor, seat)
            with contextlib.suppress(RuntimeError):  # the system has no thread to give, or Python is shutting down
                (thread := threading.Thread(target=self._work, args=(seat, machine))).start()
                self._threads.append(thread)

    def finish(self) -> None:
        for job in self._left_over():
            with _llvm():
                job.emit(_target_machine(self._processor, None))
        self._stop()

    def _work(self, seat: int, machine: llvm.TargetMachine) -> None:
        while job := self._pending.get():
            with _SEATS[seat]:
                job.emit(machine)
        self._pending.put(None)  # for the next thread

    def _left_over(self) -> Iterator[_Job]:
        with contextlib.suppress(queue.Empty):
            while job := self._pending.get_nowait():
                yield job

    def _stop(self) -> None:
        self._pending.put(None)
        for thread in self._threads:
            thread.join()


class NativeCode:
    """Loaded functions. Their memory is released when this object is dropped."""

    def __init__(self, object_files: bytes | Iterable[bytes], names: Iterable[str]) -> None:
        with _llvm():
            builder = llvm.JITLibraryBuilder().add_current_process()
            for object_file in [object_files] if isinstance(object_files, bytes) else object_files:
                builder.add_object_img(object_file)
            for name in names:
                builder.export_symbol(name)
            # A linker never forgets a library, so each has its own. Both end with this object, the library first.
            linker = llvm.create_lljit_compiler(use_jit_link=LINKING.uses_jit_link)
            self._library = builder.link(linker, "piragua")
        weakref.finalize(self, _unload, self._library, linker).atexit = False

    def address(self, name: str) -> int:
        return self._library[name]


def _unload(library: llvm.ResourceTracker, linker: llvm.LLJIT) -> None:
    with llvm_lock:
        library.close()
        linker.close()


def load_module(module: Module, *, is_joined: bool = False) -> NativeCode:
    """For the host, and through the disk cache."""
    source, host = str(module), processors.host()
    object_file = cached(f"{host}\n{source}", lambda: compile_object(source, host, is_joined=is_joined))
    return NativeCode(object_file, module.functions)
