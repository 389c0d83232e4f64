"""The ways in: eager ops, `to_static`, Paddle's models and our own saved programs."""
