"""Kernels: `library` runs one op on an array module, and `jit` compiles a fusion of ops."""
