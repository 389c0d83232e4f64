"""Reads and writes programs and tensors in files."""
