"""The structure of a program, and the builder that makes it."""
