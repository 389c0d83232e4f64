"""The pass that decides where each op runs, and copies tensors there."""
