"""A stand-in for the parts of ShinkaEvolve that evaluators import, for a Python that lacks the package.

Module paths, public names and parameters must match ShinkaEvolve's own.
"""

__version__ = "0.0.7"
