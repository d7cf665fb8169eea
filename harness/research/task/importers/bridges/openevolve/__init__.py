"""What evaluators import from OpenEvolve, for a Python that lacks it."""

from . import evaluation_result

__all__ = ["evaluation_result"]
__version__ = "0.4.1"
