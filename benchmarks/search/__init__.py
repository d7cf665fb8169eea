"""Benchmarks of the search's own choices, with no model: among engineers, and among parents."""
