"""The two halves of turning floats into bytes: finding their range, and rounding them into it."""
