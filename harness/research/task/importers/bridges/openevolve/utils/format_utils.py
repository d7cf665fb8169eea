"""Formatting metrics as a line of text."""

from __future__ import annotations

from typing import Any


def format_metrics_safe(metrics: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_format_value(value)}" for name, value in (metrics or {}).items())


def _format_value(value: object) -> str:
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return f"{value:.4f}" if is_number else str(value)
