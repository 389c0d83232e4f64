"""Runs a folder of feed files, in this process or on Ray."""
