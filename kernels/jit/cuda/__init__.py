"""The GPU target: CUDA C, compiled by NVRTC."""
