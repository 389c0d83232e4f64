"""Passes that bring a program down to primitives."""
