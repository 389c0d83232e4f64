"""Calls of NumPy, SciPy and `math`: as constants, as our ops, or on the host."""
