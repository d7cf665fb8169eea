"""What evaluators import from OpenEvolve, for a Python that lacks it."""
