"""Turns LLVM IR into machine code in this process, for the host's processor or a lesser one."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import llvmlite
import llvmlite.binding as llvm
from llvmlite.binding import ffi

from .....ir.errors import CompilerError
from .....ir.forking import no_fork

# llvmlite holds this around each call, also those that free code. We hold it for whole compiles, and across a fork.
llvm_lock = ffi.lib._lock


def _before_fork() -> None:
    """In the order in which a thread that is importing llvmlite takes the two."""
    no_fork.acquire()
    llvm_lock.__enter__()


def _after_fork() -> None:
    llvm_lock.__exit__(None, None, None)
    no_fork.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


@dataclass(frozen=True)
class Target:
    """The processor that code is made for."""

    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int
    compiler: str = llvmlite.__version__  # so that whatever is keyed on a target is keyed on this too

    @property
    def is_x86(self) -> bool:
        return llvm.get_process_triple().startswith("x86_64")

    @property
    def converts_float16(self) -> bool:
        return not self.is_x86 or "+f16c" in self.features.split(",")


@functools.cache
def host() -> Target:
    _initialize()
    features = llvm.get_host_cpu_features()
    if features.get("avx512f"):
        vector_bytes, registers = 64, 32
    elif features.get("avx2"):
        vector_bytes, registers = 32, 16
    else:
        vector_bytes, registers = 16, 16 if features.get("sse2") else 32
    return Target(llvm.get_host_cpu_name(), features.flatten(), vector_bytes, registers)


@functools.cache
def _initialize() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()


@functools.cache
def _target_machine(target: Target) -> llvm.TargetMachine:
    _initialize()
    architecture = llvm.Target.from_triple(llvm.get_process_triple())
    return architecture.create_target_machine(target.cpu, target.features, opt=2, reloc="pic", codemodel="small")


@functools.cache
def _passes() -> llvm.ModulePassManager:
    """The renderer has shared, hoisted and unrolled. LLVM's usual pipeline would only double the compile time."""
    passes = llvm.create_new_module_pass_manager()  # which llvmlite never frees
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    return passes


@contextmanager
def _llvm() -> Iterator[None]:
    with llvm_lock:
        try:
            yield
        except RuntimeError as error:
            raise CompilerError(f"LLVM refused our code: {error}") from error


def compile_object(source: str, target: Target) -> bytes:
    """Optimise LLVM IR and return an object file."""
    with _llvm():
        machine = _target_machine(target)
        with llvm.parse_assembly(source) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            _passes().run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
            return machine.emit_object(module)


class NativeCode:
    """Loaded functions. Their memory is released when this object is dropped."""

    def __init__(self, object_file: bytes, names: Iterable[str]) -> None:
        with _llvm():
            builder = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
            for name in names:
                builder.export_symbol(name)
            # A linker never forgets a library, so each has its own. Both end with this object, the library first.
            linker = llvm.create_lljit_compiler(use_jit_link=True)
            self._library = builder.link(linker, "piragua")
        weakref.finalize(self, _unload, self._library, linker).atexit = False

    def address(self, name: str) -> int:
        return self._library[name]


def _unload(library: llvm.ResourceTracker, linker: llvm.LLJIT) -> None:
    library.close()
    linker.close()
