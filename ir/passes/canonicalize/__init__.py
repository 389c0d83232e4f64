"""Passes that remove needless work and change no result."""
