"""OpenEvolve's helpers that an evaluator can use without a model or a database."""

from .format_utils import format_metrics_safe
from .metrics_utils import safe_numeric_average, safe_numeric_sum

__all__ = ["format_metrics_safe", "safe_numeric_average", "safe_numeric_sum"]
