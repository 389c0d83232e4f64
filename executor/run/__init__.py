"""Runs a kernel program by its plan."""
