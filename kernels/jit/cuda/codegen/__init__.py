"""Spells a scheduled nest as CUDA C, and decides nothing."""
