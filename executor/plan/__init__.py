"""What is worked out once for a kernel program: its instructions, their order and their memory."""
