"""Facts about ops that several passes, or the JIT, need."""
