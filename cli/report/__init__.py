"""What the commands show, and the facts behind it."""
