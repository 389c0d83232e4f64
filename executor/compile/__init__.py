"""Turns a user's program into a kernel program."""
