"""ShinkaEvolve's helpers that an evaluator can use without a model or a database."""

from .general import load_results, parse_time_to_seconds

__all__ = ["load_results", "parse_time_to_seconds"]
