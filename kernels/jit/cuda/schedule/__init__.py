"""Decides how loops map to launches, blocks and threads."""
