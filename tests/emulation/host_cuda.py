"""Compiles CUDA C for the host, and runs its kernels there. `host_cuda.cpp` says what is checked on the way."""

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from .device import Misuse

HEADER, *RUNTIME = map(Path(__file__).with_name, ("host_cuda.h", "host_cuda.cpp", "host_cuda_matrices.cpp"))
_FLAGS = ["-std=c++17", "-shared", "-fPIC", "-pipe"]
_KERNEL_FLAGS = [
    *("-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fsanitize=signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,bounds", "-include", HEADER),
]
_KERNEL = re.compile(r'extern "C" __global__ void (?:__launch_bounds__\((\d+)(?:, \d+)?\) )?(\w+)\((.*?)\) \{')
_MOST_THREADS, _LARGEST_GRID, _LARGEST_BLOCK = 1024, (2**31 - 1, 65535, 65535), (1024, 1024, 64)


class CompileError(Exception):
    pass


class Signature(NamedTuple):
    most_threads: int
    types: list[str]


def version():
    """Tells the images of one shim from another's."""
    return zlib.crc32(b"".join(path.read_bytes() for path in (HEADER, Path(__file__))))


def signatures(source):
    return {
        name: Signature(
            int(bound or _MOST_THREADS), [each.rpartition(" ")[0] for each in arguments.split(", ") if each]
        )
        for bound, name, arguments in _KERNEL.findall(source)
    }


def _compile(source, *flags):
    if not (compiler := shutil.which("g++") or shutil.which("clang++")):
        pytest.skip("running CUDA kernels on the host needs a C++ compiler, g++ or clang++")
    with tempfile.TemporaryDirectory() as folder:
        command = [compiler, *_FLAGS, "-x", "c++", "-", *flags, "-o", f"{folder}/image.so"]
        if (done := subprocess.run(command, input=source, capture_output=True, text=True)).returncode:
            raise CompileError(done.stderr)
        return Path(folder, "image.so").read_bytes()


def _load(image, mode=ctypes.RTLD_LOCAL):
    """Calls keep the GIL, since there is one set of fibers."""
    with tempfile.NamedTemporaryFile(suffix=f"-{zlib.crc32(image)}.so") as file:
        file.write(image)
        file.flush()
        return ctypes.PyDLL(file.name, mode)


@functools.cache
def _launcher():
    image = _compile("".join(path.read_text() for path in RUNTIME), "-O1", "-U_FORTIFY_SOURCE", "-lstdc++")
    launch = _load(image, ctypes.RTLD_GLOBAL).host_cuda_launch
    launch.argtypes, launch.restype = [*[ctypes.c_void_p] * 4, ctypes.c_int, ctypes.c_int], ctypes.c_char_p
    return launch


def compile_image(source, definitions=()):
    """A shared library, in which each kernel has an entry that takes its arguments as an array of words."""
    entries = [
        f'extern "C" __attribute__((visibility("default"))) void enter_{name}(const long long* words) {{'
        "declare_shared_memory();"
        f"{name}({', '.join(f'({type})words[{number}]' for number, type in enumerate(signature.types))}); }}"
        for name, signature in signatures(source).items()
    ]
    return _compile("\n".join([source, *entries]), *_KERNEL_FLAGS, *definitions, "-lm")


class Kernel:
    def __init__(self, entry, signature):
        self._entry, self.signature = entry, signature

    def check_launch(self, grid, block):
        sizes, limits = (*grid, *block), (*_LARGEST_GRID, *_LARGEST_BLOCK)
        fits = all(1 <= size <= limit for size, limit in zip(sizes, limits, strict=True))
        if not fits or np.prod(block) > self.signature.most_threads:
            raise Misuse(f"a grid of {grid} blocks of {block} threads is beyond the kernel's limits")

    def run(self, grid, block, words, regions, shared_bytes):
        """Each of `regions` is the start and stop of memory that it may read, and whether it may write there."""
        arrays = np.array(words, np.int64), np.array([grid, block], np.uint32), np.array(regions, np.uint64)
        if fault := _launcher()(self._entry, *(array.ctypes.data for array in arrays), len(regions), shared_bytes):
            raise Misuse(fault.decode())


def load_kernels(image, signatures):
    _launcher()
    library = _load(image)
    return {name: Kernel(library[f"enter_{name}"], signature) for name, signature in signatures.items()}
