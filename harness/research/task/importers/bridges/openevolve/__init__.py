"""A stand-in for the parts of OpenEvolve that evaluators import, for a Python that lacks the package.

Module paths, public names and parameters must match OpenEvolve's own.
"""

from . import evaluation_result

__all__ = ["evaluation_result"]
__version__ = "0.4.1"
