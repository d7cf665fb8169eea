"""A research run: task, evaluation, the search loop and promotion."""
