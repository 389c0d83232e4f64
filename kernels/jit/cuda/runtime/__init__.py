"""Chooses kernels for the sizes of a run, compiles them with NVRTC and launches them."""
