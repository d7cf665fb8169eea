"""Sums and means of the numbers among some metrics."""

from __future__ import annotations

from contextlib import suppress
from typing import Any


def safe_numeric_sum(metrics: dict[str, Any]) -> float:
    """Unlike the mean, it counts flags."""
    return float(sum(v for v in (metrics or {}).values() if isinstance(v, (int, float)) and v == v))


def safe_numeric_average(metrics: dict[str, Any]) -> float:
    numbers = _numbers(metrics)
    return sum(numbers.values()) / len(numbers) if numbers else 0.0


def get_fitness_score(metrics: dict[str, Any], feature_dimensions: list[str] | None = None) -> float:
    with suppress(KeyError, TypeError, ValueError):
        return float(metrics["combined_score"])
    others = {name: v for name, v in _numbers(metrics).items() if name not in (feature_dimensions or ())}
    return safe_numeric_average(others or metrics)


def _numbers(metrics: dict[str, Any]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in (metrics or {}).items()
        if isinstance(value, (int, float)) and not isinstance(value, bool) and value == value
    }
