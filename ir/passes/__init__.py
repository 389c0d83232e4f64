"""Passes, each of which changes a program in place. `executor/pipeline.py` puts them in order."""
