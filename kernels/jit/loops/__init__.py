"""The loop IR: its nodes, the lowering of a fusion to it, and what both targets need to know of it."""
