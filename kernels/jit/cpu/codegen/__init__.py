"""Spells a scheduled nest as LLVM IR, and decides nothing."""
