"""The processors that kernels are tested for."""

import dataclasses

from piragua.kernels.jit.cpu import processor
from piragua.kernels.jit.cpu.processor import Processor

HOST = processor.host()
SSE = Processor(HOST.triple, "x86-64-v2", "", 16, 16) if HOST.is_x86 else HOST
# LLVM splits or widens vectors to suit the host, so any host can check the schedules that are made for another.
TARGETS = {
    "host": HOST,
    "SSE": SSE,
    "AVX2 parameters": dataclasses.replace(HOST, vector_bytes=32, vector_registers=16),
    "AVX-512 parameters": dataclasses.replace(HOST, vector_bytes=64, vector_registers=32),
    "NEON parameters": dataclasses.replace(HOST, vector_bytes=16, vector_registers=32),
}
