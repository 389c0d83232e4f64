"""Ops that rearrange elements by fixed rules, and compute nothing."""
