"""Converting whatever an evaluator returns to JSON's types."""

from __future__ import annotations

from typing import Any

_MAX_DEPTH = 20


def to_json_value(value: Any, depth: int = 0) -> Any:
    """Convert a value to None, a bool, a number, valid text, or lists and dicts of those."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if depth >= _MAX_DEPTH:
        return to_text(value)
    if isinstance(value, dict):
        return {to_text(key): to_json_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [to_json_value(item, depth + 1) for item in value]
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's arrays and numbers
        return to_json_value(value.tolist(), depth + 1)
    if hasattr(value, "__float__") and not isinstance(value, complex):
        try:
            return float(value)
        except (TypeError, ValueError):
            pass
    return to_text(value)


def to_text(value: object) -> str:
    """Return `str(value)`, with anything that cannot be encoded as UTF-8 replaced."""
    return str(value).encode(errors="replace").decode()
