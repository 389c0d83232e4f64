"""The JIT: a fusion becomes loop IR, and a target, `cpu` or `cuda`, schedules and renders that."""

from .kernel import JitKernel, Request, compile_all, distinct_requests, usual_request

__all__ = ["JitKernel", "Request", "compile_all", "distinct_requests", "usual_request"]
