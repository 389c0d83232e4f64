"""Turns LLVM IR into machine code in this process, for the host's processor or a lesser one."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import llvmlite.binding as llvm

from .....ir.errors import CompilerError
from .....ir.operating_system import LINKING
from ..processor import Processor, llvm_lock


@functools.cache
def _target_machine(processor: Processor) -> llvm.TargetMachine:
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


@contextmanager
def _llvm() -> Iterator[None]:
    with llvm_lock:
        try:
            yield
        except RuntimeError as error:
            raise CompilerError(f"LLVM refused our code: {error}") from error


def compile_object(source: str, processor: Processor, *, is_joined: bool = False) -> bytes:
    """Optimise LLVM IR and return an object file. Code that `is_joined` from several kernels has more to share."""
    with _llvm():
        machine = _target_machine(processor)
        with (
            llvm.parse_assembly(source) as module,
            machine.target_data as layout,
            llvm.create_pipeline_tuning_options() as options,
            llvm.create_pass_builder(machine, options) as builder,
        ):
            module.triple, module.data_layout = machine.triple, str(layout)
            module.verify()
            _passes(is_joined).run(module, builder)
            return machine.emit_object(module)


class NativeCode:
    """Loaded functions. Their memory is released when this object is dropped."""

    def __init__(self, object_file: bytes, names: Iterable[str]) -> None:
        with _llvm():
            builder = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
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
