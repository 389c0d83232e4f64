"""Loads machine code, and replays launches of it on a thread pool."""
