"""The schedule of a contraction: its register tile, its packed operands, and the bundles of a sum of bytes."""
