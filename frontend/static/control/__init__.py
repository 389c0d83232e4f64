"""Turns a branch or a loop on traced values into the control flow of the IR."""
