"""Passes, each of which changes a program in place. `executor/compile/pipeline.py` puts them in order."""
