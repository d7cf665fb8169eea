"""Re-exports `EvaluationResult`, which some evaluators import from here."""

from .evaluation_result import EvaluationResult

__all__ = ["EvaluationResult"]
