"""What evaluators import from ShinkaEvolve, for a Python that lacks it."""

__version__ = "0.0.7"
