"""Passes that gather primitives into kernels."""
