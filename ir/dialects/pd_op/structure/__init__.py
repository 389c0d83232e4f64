"""Ops that give a program its structure: feeds and fetches, control flow, lists of tensors, checks."""
