"""Products and parts of matrices."""
