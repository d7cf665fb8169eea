"""Sums and means of the numeric values among an evaluator's metrics. NaN is always left out."""

from __future__ import annotations

from contextlib import suppress
from typing import Any


def safe_numeric_sum(metrics: dict[str, Any]) -> float:
    """Add up the numbers. Unlike the mean, the sum counts booleans."""
    values = (metrics or {}).values()
    return float(sum(value for value in values if isinstance(value, (int, float)) and not _is_nan(value)))


def safe_numeric_average(metrics: dict[str, Any]) -> float:
    """Return the mean of the numbers, or 0 if there are none."""
    numbers = _numeric_metrics(metrics)
    return sum(numbers.values()) / len(numbers) if numbers else 0.0


def get_fitness_score(metrics: dict[str, Any], feature_dimensions: list[str] | None = None) -> float:
    """Return `combined_score`, or else the mean of the numbers, without the features if others are left."""
    with suppress(KeyError, TypeError, ValueError):
        return float(metrics["combined_score"])
    features = feature_dimensions or ()
    others = {name: value for name, value in _numeric_metrics(metrics).items() if name not in features}
    return safe_numeric_average(others or metrics)


def _numeric_metrics(metrics: dict[str, Any]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in (metrics or {}).items()
        if isinstance(value, (int, float)) and not isinstance(value, bool) and not _is_nan(value)
    }


def _is_nan(value: float) -> bool:
    return value != value
