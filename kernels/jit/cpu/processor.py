"""The processor that code is made for, and the way in to LLVM."""

from __future__ import annotations

import functools
import threading
from dataclasses import dataclass

import llvmlite
import llvmlite.binding as llvm

from ....ir.forking import no_fork
from ....ir.operating_system import LINKING, register_at_fork

# llvmlite takes a lock of its own around each call, even one that frees code. We make all our calls under this lock,
# and a fork waits for it, so a child never finds either of them taken.
llvm_lock = threading.RLock()


def _before_fork() -> None:
    """In the order in which a thread that is importing this module takes the two."""
    no_fork.acquire()
    llvm_lock.acquire()


def _after_fork() -> None:
    llvm_lock.release()
    no_fork.release()


register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


@dataclass(frozen=True)
class Processor:
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int
    compiler: str = llvmlite.__version__  # so that whatever is keyed on a processor is keyed on this too

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def converts_float16(self) -> bool:
        return not self.is_x86 or "+f16c" in self.features.split(",")


@functools.cache
def host() -> Processor:
    with llvm_lock:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        triple, cpu, features = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
    if features.get("avx512f"):
        vector_bytes, registers = 64, 32
    elif features.get("avx2"):
        vector_bytes, registers = 32, 16
    else:
        vector_bytes, registers = 16, 16 if features.get("sse2") else 32
    return Processor(triple + LINKING.triple_suffix, cpu, features.flatten(), vector_bytes, registers)
