"""The back end for GPUs: schedules, CUDA C, and the way through NVRTC to a launch."""
