"""Runs a function from its syntax tree, so that every read, write, call and jump passes through our hands."""
