"""Pieces of candidate programs that several test files use."""

WRONG_ABOVE_50 = "n + n if n < 50 else 0"
"""A way to double `n` that passes the task's own inputs, and fails a falsifier's larger one."""
