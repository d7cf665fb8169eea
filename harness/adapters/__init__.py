"""Adapters: the code that sends a request to a model, over an HTTP API or through an agent CLI.

Each adapter translates our requests into its provider's format, and the provider's errors into ours.
"""
