"""Adapters for HTTP APIs."""
