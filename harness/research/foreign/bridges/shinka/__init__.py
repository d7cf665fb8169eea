"""What evaluators import from ShinkaEvolve, for a Python that lacks it."""
