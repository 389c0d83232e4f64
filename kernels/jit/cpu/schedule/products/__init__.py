"""The schedule of a contraction: its register tile, its packed operands, bundles of bytes and Winograd's transform."""
