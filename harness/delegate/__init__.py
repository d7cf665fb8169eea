"""Handing one task to one route."""
