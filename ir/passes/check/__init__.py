"""Passes that make a program check its compiled kernels against library kernels."""
