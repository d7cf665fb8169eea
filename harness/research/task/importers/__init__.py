"""Importers, which let a task that was written for another tool run unchanged. Start at `registry.py`."""
