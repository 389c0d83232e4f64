"""Ops that work on each element by itself: arithmetic, logic and casts."""
