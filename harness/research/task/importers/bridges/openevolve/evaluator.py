"""The other place from which evaluators import their result's class."""

from .evaluation_result import EvaluationResult

__all__ = ["EvaluationResult"]
