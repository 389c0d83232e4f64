"""Decides how loops map to vector lanes, registers and threads."""
